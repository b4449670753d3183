// Through the C entries, as an application calls them.
#include <limits>
#include <string>
#include <vector>

#include "sample_library.h"
#include "support.h"

namespace {

using sl::Role;
constexpr sl::Formula n = sl::size(0), m = sl::size(1);

// [[1, 0, 2], [0, 3, 0]] times (1, 10, 100).
struct Product {
  sl_status run() {
    return sample_spmv(&context, indptr.get(), col.get(), val.get(), x.get(), y.get());
  }
  void check_refused(std::string_view message, sl_status status = SL_CONTRACT_ERROR) {
    CHECK(run() == status && context.status == status);
    CHECK_TEXT(context.message, message);
    CHECK(ys[0] == -1 && ys[1] == -1);
  }

  int32_t indptrs[3] = {0, 2, 3}, cols[3] = {0, 2, 1};
  double vals[3] = {1, 2, 3}, xs[3] = {1, 10, 100}, ys[2] = {-1, -1};
  View indptr{indptrs, SL_I32, {3}}, col{cols, SL_I32, {3}}, val{vals, SL_F64, {3}};
  View x{xs, SL_F64, {3}}, y{ys, SL_F64, {2}};
  sl_context context = sl_make_context();
};

template <class Change>
void check_refused(Change change, std::string_view message) {
  Product product;
  change(product);
  product.check_refused(message);
}

// Empty after a success.
std::string outcome(const sl::Kernel& kernel, std::initializer_list<const void*> arguments,
                    std::initializer_list<sl::GivenSize> sizes = {}) {
  sl_context context = sl_make_context();
  const sl_status status = sl::call(&context, kernel, arguments, sizes);
  CHECK(status == (context.message[0] ? SL_CONTRACT_ERROR : SL_OK));
  return context.message;
}

TEST(a_success_clears_the_last_failure) {
  Product p;
  p.x.array.dtype = SL_F32;
  p.check_refused("spmv: x must have dtype float64, not float32");
  const View reversed(p.xs + 2, SL_F64, {3}, {-1});
  p.x.array = reversed.array;
  CHECK(p.run() == SL_OK && p.context.status == SL_OK && !p.context.message[0]);
  CHECK(p.ys[0] == 102 && p.ys[1] == 30);
}

TEST(malformed_arrays_are_refused) {
  check_refused([](Product& p) { p.col.array.dtype = 99; },
                "spmv: col must have dtype int32 or int64, not an unsupported type");
  check_refused([](Product& p) { p.x.array.rank = -1; }, "spmv: x must have 1 axis, not -1");
  check_refused([](Product& p) { p.x.array.shape = nullptr; }, "spmv: x has a null shape");
  check_refused([](Product& p) { p.x.array.data = nullptr; },
                "spmv: x has shape (3,), but null data");
  check_refused([](Product& p) { p.x.array.struct_size = 0; },
                "spmv: x has struct_size 0; make it with sl_make_array");
  check_refused([](Product& p) { p.x.array.data = reinterpret_cast<char*>(p.xs) + 4; },
                "spmv: x is misaligned: float64 needs an address that is a multiple of 8");
  static constexpr int64_t kLowest = INT64_MIN, kMinusOne = -1;
  check_refused([](Product& p) { p.x.array.strides = &kLowest; },
                "spmv: x is too large to address, with shape (3,) and strides "
                "(-9223372036854775808,)");
  check_refused([](Product& p) { p.x.array.shape = &kMinusOne; },
                "spmv: x has shape (-1,): axis 0 of In[f64, m] cannot have a negative length");
  Product p;
  CHECK(sample_spmv(&p.context, nullptr, nullptr, nullptr, nullptr, nullptr) == SL_CONTRACT_ERROR);
  CHECK_TEXT(p.context.message, "spmv: indptr is null");
}

TEST(a_wrong_shape_names_both_arguments) {
  check_refused([](Product& p) { p.y.array.shape = p.x.array.shape; },
                "spmv: y has shape (3,): axis 0 of Out[f64, n] must have length 2 "
                "(n = 2 from indptr)");
}

TEST(bad_indices_are_named) {
  const std::string offsets = "spmv: indptr is declared In[Offsets[nnz], n + 1], but indptr";
  const std::string nnz = " (nnz = 3 from col)";
  check_refused([](Product& p) { p.indptrs[0] = 1; }, offsets + "[0] = 1 is not 0" + nnz);
  check_refused([](Product& p) { p.indptrs[2] = 1; },
                offsets + "[2] = 1 is less than indptr[1] = 2" + nnz);
  check_refused([](Product& p) { p.indptrs[2] = 4; }, offsets + "[2] = 4 is more than 3" + nnz);
  check_refused([](Product& p) { p.cols[1] = 3; },
                "spmv: col is declared In[Index[m], nnz], but col[1] = 3 is outside range(3) "
                "(m = 3 from x)");
}

TEST(only_a_written_array_must_be_apart) {
  check_refused([](Product& p) { p.y.array.data = p.val.array.data = p.xs; },
                "spmv: y is written, but overlaps val and overlaps x; pass a copy of one, and copy "
                "it back if it is written");
  static constexpr int64_t kZero = 0;
  check_refused(
      [](Product& p) { p.y.array.strides = &kZero; },
      "spmv: y is written, but overlaps itself, with shape (2,) and element strides (0,)");
  Product p;
  p.x.array.data = p.vals;
  CHECK(p.run() == SL_OK && p.ys[0] == 7 && p.ys[1] == 6);
}

TEST(a_layout_with_no_variant_is_refused) {
  static constexpr int64_t kZero = 0;
  check_refused([](Product& p) { p.val.array.strides = &kZero; },
                "spmv: no variant was compiled for these layouts: indptr is int32 with strides "
                "(1,), col is int32 with strides (1,), val is float64 with strides (0,), x is "
                "float64 with strides (1,), y is float64 with strides (1,)");
}

TEST(empty_arrays_need_no_memory) {
  const int64_t zero = 0;
  const View indptr(&zero, SL_I64, {1}), col(nullptr, SL_I64, {0}), none(nullptr, SL_F64, {0}, {7});
  CHECK(sample_spmv(nullptr, indptr.get(), col.get(), none.get(), none.get(), none.get()) == SL_OK);
}

TEST(a_bad_context_is_a_setup_error) {
  Product p;
  const sl_executor executor = {sizeof executor, nullptr, 2, nullptr};
  p.context.executor = &executor;
  p.check_refused("spmv: the executor needs its struct_size, run, and threads >= 1",
                  SL_SETUP_ERROR);
  p.context = {};
  CHECK(p.run() == SL_SETUP_ERROR && p.context.status == SL_OK && p.ys[0] == -1);
}

TEST(structs_of_a_later_version_are_accepted) {
  Product p;
  p.context.struct_size += 16;
  p.x.array.struct_size += 16;
  CHECK(p.run() == SL_OK && p.ys[0] == 201);
}

TEST(the_result_is_written_only_on_success) {
  const int64_t codes[] = {1, 2, 1};
  const View code(codes, SL_I64, {3});
  sl_context context = sl_make_context();
  double result = -1;
  const auto check = [&](double weight, int64_t bins, sl_status status, const char* message) {
    CHECK(sample_fullest_bin(&context, code.get(), weight, bins, &result) == status);
    CHECK_TEXT(context.message, message);
    CHECK(result == (status == SL_OK ? 2 * weight : -1));
  };
  check(0, 3, SL_CONTRACT_ERROR, "bins.py:3: the precondition weight > 0 fails (weight = 0.0)");
  check(1, 2, SL_GUARD_ERROR,
        "bins.py:7: total[code[i]] is out of bounds (index = 2, length = 2, i = 1)");
  check(1, -1, SL_CONTRACT_ERROR, "fullest_bin: the size bins must be from 0 to 2**48 - 1, not -1");
  check(1.5, 3, SL_OK, "");
  CHECK(sample_fullest_bin(&context, code.get(), 1, 3, nullptr) == SL_CONTRACT_ERROR);
}

TEST(long_messages_are_cut_between_characters) {
  std::string name = "x";
  for (int i = 0; i < 1000; ++i) name += "é";
  CallState call(name.c_str() + 1), shifted(name.c_str());
  call.refuse("");
  shifted.refuse("");
  CHECK_TEXT(std::string_view(call.message().c_str(), 1022), name.substr(1, 1022));
  CHECK_TEXT(shifted.message().c_str(), name.substr(0, 1023));
  CHECK(call.message().size() < SL_MESSAGE_SIZE && !(call.message().c_str()[1022] & 0x80));
}

constexpr sl::Kernel kShapes = {
    .name = "k",
    .sizes = {"n", "m"},
    .parameters = {{"flat", "In[u8, n * m]", Role::kIn, SL_U8, {n * m}},
                   {"odd", "In[u8, 2 * n + 1]", Role::kIn, SL_U8, {2 * n + 1}},
                   {"half", "In[u8, (n - 3) // 2 + 2]", Role::kIn, SL_U8, {(n - 3) / 2 + 2}}},
    .variants = {{{{}, {}, {}}, do_nothing}}};

TEST(sizes_are_solved_in_any_order) {
  const auto run = [](int64_t flat, int64_t odd, int64_t half,
                      std::initializer_list<sl::GivenSize> sizes = {}) {
    const auto view = [](int64_t length) { return View("", SL_U8, {length}, {0}); };
    return outcome(kShapes, {view(flat).get(), view(odd).get(), view(half).get()}, sizes);
  };
  CHECK_TEXT(run(12, 5, 1), "");
  CHECK_TEXT(run(12, 5, 2),
             "k: half has shape (2,): axis 0 of In[u8, (n - 3) // 2 + 2] must have length 1 "
             "(n = 2 from odd)");
  CHECK_TEXT(run(13, 5, 1),
             "k: flat has shape (13,): axis 0 of In[u8, n * m] has that length for no m from 0 to "
             "2**48 - 1 (n = 2 from odd)");
  CHECK_TEXT(run(0, 1, 0),
             "k: the arguments' shapes do not determine the size m; pass it as m=...");
  CHECK_TEXT(run(0, 1, 0, {{1, 9}}), "");
  CHECK_TEXT(run(0, 1, 0, {{0, 1L << 32}, {1, 1L << 32}}),
             "k: flat has shape (0,): axis 0 of In[u8, n * m] would have a length that overflows "
             "64 bits (n = 4294967296 as passed, m = 4294967296 as passed)");
}

constexpr sl::Kernel kTable = {
    .name = "k",
    .sizes = {"n", "m", "limit"},
    .parameters = {{"t", "Index", Role::kIn, sl::index_below(sl::size(2)), {n, m}}},
    .variants = {{{{32}}, do_nothing}, {{{64}}, do_nothing}}};

// Spoils each cell of the memory in turn. Only those that the view shows may matter.
template <class I>
void check_scan(sl_dtype dtype, int rows, int columns, int row_step, int column_step, int every) {
  const int reach = (rows - 1) * abs(row_step) + (columns - 1) * abs(column_step) + 1;
  std::vector<I> cells(2 * reach, 4);
  std::vector<char> shown(cells.size());
  for (int i = 0; i < rows * columns; ++i) {
    shown[reach + i / columns * row_step + i % columns * column_step] = true;
  }
  const View view(&cells[reach], dtype, {rows, columns}, {row_step, column_step});
  const I bad[] = {5, -1, std::numeric_limits<I>::min(), std::numeric_limits<I>::max()};
  for (int i = 2 * reach - 1; i >= 0; i -= every) {
    cells[i] = bad[i % 4];
    CHECK(outcome(kTable, {view.get()}, {{2, 5}}).empty() == !shown[i]);
    cells[i] = 0;
  }
}

TEST(the_index_scan_sees_exactly_the_views_cells) {
  const int steps[][2] = {{37, 1}, {40, 1}, {1, 3}, {-37, -1}, {80, -2}, {0, 1}, {2, 0}, {1, 1}};
  for (const auto& [row_step, column_step] : steps) {
    check_scan<int32_t>(SL_I32, 3, 37, row_step, column_step, 1);
    check_scan<int64_t>(SL_I64, 3, 37, row_step, column_step, 1);
  }
  check_scan<int32_t>(SL_I32, 301, 307, 310, 1, 9001);  // Large enough for threads.
}

constexpr sl::Kernel kOffsets = {
    .name = "k",
    .sizes = {"n", "m"},
    .parameters = {{"p", "Offsets", Role::kInOut, sl::offsets_up_to(m), {n}}},
    .variants = {{{{32}}, do_nothing}}};

TEST(a_fall_in_offsets_is_found_anywhere) {
  for (int length : {70, 100001}) {
    std::vector<int32_t> cells(length, INT32_MAX);
    cells[0] = 0;
    const View view(cells.data(), SL_I32, {length});
    CHECK_TEXT(outcome(kOffsets, {view.get()}, {{1, INT32_MAX}}), "");
    for (int i = length - 1; i > 1; i -= 1 + length / 100 * 25) {
      cells[i] = i % 2 ? INT32_MIN : INT32_MAX - 1;
      const std::string culprit = "but p[" + std::to_string(i) + "] = ";
      CHECK(outcome(kOffsets, {view.get()}, {{1, INT32_MAX}}).find(culprit) != std::string::npos);
      cells[i] = INT32_MAX;
    }
  }
}

TEST(a_bound_beyond_int32_is_refused_only_for_writing) {
  int32_t cell = 0;
  CHECK_TEXT(outcome(kTable, {View(&cell, SL_I32, {1, 1}).get()}, {{2, 1L << 32}}), "");
  CHECK_TEXT(outcome(kOffsets, {View(&cell, SL_I32, {1}).get()}, {{1, 1L << 31}}),
             "k: p is declared Offsets, but it is int32, which cannot hold 2147483648 "
             "(m = 2147483648 as passed)");
}

}  // namespace
