// A view names the same cells as its source, or the source does not convert.
#include "sureloop/view.h"

#include <array>
#include <vector>

#include "check.h"

#if __has_include(<eigen3/Eigen/Core>)
#include <eigen3/Eigen/Core>
#endif

using sureloop::Indices;
using sureloop::View;

namespace {

template <class Source, size_t Rank = 1, class T = const double>
constexpr bool kConverts = std::is_convertible_v<Source, View<T, Rank>>;

template <class T, class Source>
bool is_the_vector(const sl_array& raw, Source& source, int64_t count) {
  bool same = raw.rank == 1 && raw.shape[0] == count;
  for (int64_t i = 0; same && i < count; ++i) {
    same = static_cast<const T*>(raw.data) + i * (raw.strides ? *raw.strides : 1) == &source[i];
  }
  return same;
}

template <class Source>
bool views_the_vector(Source&& source, int64_t count) {
  return is_the_vector<double>(View<const double, 1>(source).as_array(SL_F64), source, count);
}

template <class Source>
bool views_the_matrix(Source&& source, int64_t rows, int64_t columns) {
  const View<const double, 2> view = source;
  const sl_array raw = view.as_array(SL_F64);
  bool same = raw.shape[0] == rows && raw.shape[1] == columns;
  for (int64_t i = 0; same && i < rows; ++i) {
    for (int64_t j = 0; same && j < columns; ++j) {
      const int64_t offset = i * raw.strides[0] + j * raw.strides[1];
      same = static_cast<const double*>(raw.data) + offset == &source(i, j);
    }
  }
  return same;
}

// It may have gaps, for all that its members say.
struct Unknown {
  double* data() const;
  size_t size() const;
};

struct WithAnIterator : Unknown {
  std::reverse_iterator<double*> begin() const;
};

struct Span : WithAnIterator {
  size_t size_bytes() const;
  Span subspan(size_t) const;
};

// With the members of Eigen's blocks.
template <class T, bool IsVector>
struct Block {
  enum { IsVectorAtCompileTime = IsVector };
  T* data() const { return first; }
  int64_t rows() const { return shape[0]; }
  int64_t cols() const { return shape[1]; }
  int64_t size() const { return rows() * cols(); }
  int64_t rowStride() const { return strides[0]; }
  int64_t colStride() const { return strides[1]; }
  int64_t innerStride() const { return strides[rows() == 1]; }
  T& operator()(int64_t i, int64_t j) const { return first[i * strides[0] + j * strides[1]]; }
  T& operator[](int64_t i) const { return rows() == 1 ? (*this)(0, i) : (*this)(i, 0); }

  T* first;
  std::array<int64_t, 2> shape, strides;
};

struct Extents;
struct Strided;
struct Tiled;
struct Plain;
struct Scaled;

// With the members of std::mdspan.
template <class T, class Shape = Extents, class Policy = Strided, class Accessor = Plain>
struct Mdspan {
  using element_type = T;
  using index_type = int;
  static constexpr size_t rank() { return 2; }
  static constexpr bool is_always_strided() { return std::is_same_v<Policy, Strided>; }
  T* data_handle() const { return handle; }
  int extent(size_t axis) const { return shape[axis]; }
  int stride(size_t axis) const { return strides[axis]; }
  auto mapping() const {
    return [this](int i, int j) { return offset + i * strides[0] + j * strides[1]; };
  }
  T& operator()(int i, int j) const { return handle[mapping()(i, j)]; }

  T* handle;
  int offset;
  std::array<int, 2> shape, strides;
};

static_assert(!kConverts<Unknown> && !kConverts<WithAnIterator> && kConverts<Span>);
static_assert(!kConverts<std::vector<bool>&, 1, const bool>);
static_assert(!kConverts<Block<double, false>> && !kConverts<Block<double, false>, 3>);
static_assert(!kConverts<Block<const double, true>, 1, double> && !kConverts<Block<float, true>>);
static_assert(!kConverts<Mdspan<double>, 1> && !kConverts<Mdspan<const double>, 2, double>);
static_assert(!kConverts<Mdspan<double, Extents, Tiled>, 2>);
static_assert(!kConverts<Mdspan<double, Extents, Strided, Scaled>, 2>);

// A list that is too short is not filled up with zeros.
template <class Made>
auto takes_one_length(double* data) -> decltype(Made(data, {3}), std::true_type{});
template <class Made>
auto takes_one_stride(double* data) -> decltype(Made(data, {3, 3}, {1}), std::true_type{});
template <class>
std::false_type takes_one_length(...);
template <class>
std::false_type takes_one_stride(...);
static_assert(decltype(takes_one_length<View<double, 1>>(nullptr))::value);
static_assert(!decltype(takes_one_length<View<double, 2>>(nullptr))::value);
static_assert(!decltype(takes_one_stride<View<double, 2>>(nullptr))::value);

void check_eigen() {
#ifdef EIGEN_WORLD_VERSION
  Eigen::MatrixXd m(4, 5);
  Eigen::Matrix<double, 4, 5, Eigen::RowMajor> by_rows;
  Eigen::VectorXd v(6);
  CHECK(views_the_vector(v, 6) && views_the_vector(v.segment(1, 3), 3));
  CHECK(views_the_vector(m.row(1), 5) && views_the_vector(m.col(2), 4));
  CHECK(views_the_vector(by_rows.row(1), 5) && views_the_vector(by_rows.col(2), 4));
  CHECK(views_the_vector(m.diagonal(), 4) && views_the_vector(m.row(1).transpose(), 5));
  CHECK(views_the_vector(m.block(1, 1, 2, 3).row(1).tail(2), 2));
  CHECK(views_the_vector(Eigen::Map<Eigen::VectorXd, 0, Eigen::InnerStride<2>>(v.data(), 3), 3));
  CHECK(views_the_matrix(m, 4, 5) && views_the_matrix(by_rows, 4, 5));
  CHECK(views_the_matrix(m.transpose(), 5, 4) && views_the_matrix(m.array(), 4, 5));
  CHECK(views_the_matrix(m.block(1, 2, 2, 3), 2, 3) && views_the_matrix(m.row(2), 1, 5));
  CHECK(views_the_matrix(by_rows.block<2, 3>(1, 2), 2, 3) && views_the_matrix(v, 6, 1));
  static_assert(!kConverts<decltype(m)&> && !kConverts<decltype(m.block(0, 0, 1, 2))>);
  static_assert(!kConverts<decltype(v.reverse())> && !kConverts<decltype(v + v)>);
  static_assert(!kConverts<decltype((v + v).transpose())> && !kConverts<decltype((m + m).row(0))>);
  static_assert(!kConverts<decltype(m.triangularView<Eigen::Upper>()), 2>);
  static_assert(!kConverts<decltype(std::as_const(m).row(0)), 1, double>);
#endif
}

}  // namespace

int main() {
  double cells[24] = {};
  CHECK(views_the_vector(cells, 24) && views_the_vector(std::array<double, 3>{}, 3));
  CHECK(views_the_vector(std::vector<double>(5), 5) && views_the_vector(std::vector<double>(), 0));

  CHECK(views_the_vector(Block<double, true>{cells + 1, {1, 4}, {1, 3}}, 4));
  CHECK(views_the_matrix(Block<double, false>{cells + 5, {2, 3}, {1, 4}}, 2, 3));
  CHECK(views_the_matrix(Mdspan<double>{cells, 0, {3, 4}, {1, 3}}, 3, 4));
  CHECK(views_the_matrix(Mdspan<const double>{cells, 2, {2, 3}, {12, 2}}, 2, 3));

  int32_t places[6] = {};
  const Block<int32_t, true> row = {places, {1, 3}, {1, 2}};
  CHECK(is_the_vector<int32_t>(Indices<1>(row).as_array(), row, 3));

  const std::vector<double> vector(6);
  CHECK(View<const double, 2>(vector.data(), {vector.size() / 2, 2}).as_array(SL_F64).rank == 2);
  check_eigen();
}
