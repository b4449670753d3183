// What the routines share. A routine is a library function that kernels call and do not compile:
// see language/routines.py. It works on the last axes of its arrays, for each index of the others.
//
// The frontend gives it arrays whose shapes agree. It needs no C library, and no heap for small
// matrices. Its bits do not depend on the number of threads.
#pragma once

#include "sureloop/foreign.h"
#include "sureloop/maths.h"

// A linker must not give SSE2 code the copy that was made for AVX-512.
namespace sl::routines {
namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class T>
[[gnu::always_inline]] inline void exchange(T& a, T& b) {
  const T old = a;
  a = b, b = old;
}

[[gnu::always_inline]] inline i64 lesser(i64 a, i64 b) { return a < b ? a : b; }

template <class T>
struct Complex {
  T re{}, im{};

  [[gnu::always_inline]] Complex operator-() const { return {-re, -im}; }
  [[gnu::always_inline]] Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
  [[gnu::always_inline]] Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
  template <class U>
  [[gnu::always_inline]] Complex operator*(Complex<U> z) const {
    return {re * z.re - im * z.im, re * z.im + im * z.re};
  }
  template <class U>
  [[gnu::always_inline]] Complex operator*(U factor) const {
    return {re * factor, im * factor};
  }
  Complex operator/(T divisor) const { return {re / divisor, im / divisor}; }
  Complex operator/(Complex z) const {
    const T size = abs(z.re) > abs(z.im) ? abs(z.re) : abs(z.im);
    const Complex unit = {z.re / size, -z.im / size};
    return *this * unit / (unit.re * unit.re + unit.im * unit.im) / size;
  }
  bool operator==(const Complex&) const = default;
};

template <class T>
[[gnu::always_inline]] inline Complex<T> conj(Complex<T> z) {
  return {z.re, -z.im};
}
[[gnu::always_inline]] inline double conj(double x) { return x; }

template <bool IsComplex, class Real = double>
struct NumberOf {
  using Type = Real;
};
template <class Real>
struct NumberOf<true, Real> {
  using Type = Complex<Real>;
};
template <bool IsComplex, class Real = double>
using Number = typename NumberOf<IsComplex, Real>::Type;

// One matrix of a kernel's array, or one row, or one cell.
template <bool IsComplex, class Stored>
struct Strided {
  Stored* first;
  i64 down, across, part;

  template <class Real = double>
  [[gnu::always_inline]] Number<IsComplex, Real> get(i64 i, i64 j) const {
    const Stored* cell = first + i * down + j * across;
    if constexpr (IsComplex) {
      return {Real(cell[0]), Real(cell[part])};
    } else {
      return Real(cell[0]);
    }
  }

  template <class T>
  [[gnu::always_inline]] void set(i64 i, i64 j, T value) const {
    Stored* cell = first + i * down + j * across;
    if constexpr (IsComplex) {
      cell[0] = Stored(value.re), cell[part] = Stored(value.im);
    } else {
      cell[0] = Stored(value);
    }
  }
};

// An array, as `count` items of its last `core` axes.
template <bool IsComplex, class Stored>
struct Stack {
  const foreign::Cells<Stored>& cells;
  int core;
  int leading = cells.rank - IsComplex - core;
  i64 rows = core == 2 ? cells.lengths[leading] : 1;
  i64 columns = core ? cells.lengths[leading + core - 1] : 1;

  i64 count() const {
    i64 count = 1;
    for (int axis = 0; axis < leading; ++axis) count *= cells.lengths[axis];
    return count;
  }

  Strided<IsComplex, Stored> operator[](i64 number) const {
    i64 offset = 0;
    for (int axis = leading - 1; axis > 0; number /= cells.lengths[axis--]) {
      offset += number % cells.lengths[axis] * cells.strides[axis];
    }
    offset += leading ? number * cells.strides[0] : 0;
    return {cells.first + offset, core == 2 ? cells.strides[leading] : 0,
            core ? cells.strides[leading + core - 1] : 0, cells.strides[leading + core]};
  }
};

template <bool IsComplex, class Stored>
Stack<IsComplex, Stored> stack(const foreign::Cells<Stored>& cells, int core) {
  return {cells, core};
}

template <class T>
constexpr char kKind = T(0.5) != T(0) ? 'f'
                       : T(-1) < T(0) ? 'i'
                                      : 'u';

template <bool IsComplex, class T>
Lent lend(const foreign::Cells<T>& cells) {
  return {cells.first,  IsComplex ? 'c' : kKind<T>, sizeof(T), cells.rank, cells.lengths,
          cells.strides};
}

inline Lent lend(const bool& flag) { return {&flag, 'u', 1, 0, nullptr, nullptr}; }
inline Lent lend(const i64& number) { return {&number, 'i', 8, 0, nullptr, nullptr}; }

// A thread's memory for one item at a time. Once a request has failed, `status` says so.
class Work {
 public:
  explicit Work(Context* context) : ctx(context) {}
  Work(const Work&) = delete;
  ~Work() { rewind({}); }

  // It is not initialised. Null if there is no memory.
  template <class T>
  T* take(i64 rows, i64 columns = 1) {
    const bool is_small = rows <= kBytes && columns <= kBytes;
    const i64 start = (top_.used + alignof(T) - 1) / alignof(T) * alignof(T);
    if (const i64 end = is_small ? start + rows * columns * sizeof(T) : kBytes + 1; end <= kBytes) {
      return top_.used = end, reinterpret_cast<T*>(own_ + start);
    }
    if (status) return nullptr;
    const Allocation got =
        ctx->services->allocate(ctx, "a routine's work", sizeof(T), {rows, columns});
    if (!got.data) return status = got.status, nullptr;
    if (top_.blocks == kBlocks) __builtin_trap();
    return static_cast<T*>(blocks_[top_.blocks++] = got.data);
  }

  // Counts work that is about to be done. False once it need not be, since the call has failed.
  bool goes_on(double cost) {
    if (!status) status = fuel_.burn(ctx, cost < Fuel::kTank ? int(cost) + 1 : Fuel::kTank + 1);
    return !status;
  }

  // Frees what is taken during its life.
  class Scope;

  Context* const ctx;
  sl_status status = SL_OK;

 private:
  // No routine holds more blocks at once, whatever its sizes.
  static constexpr i64 kBytes = 12 << 10, kBlocks = 24;
  struct Mark {
    i64 used = 0, blocks = 0;
  };

  void rewind(Mark mark) {
    while (top_.blocks > mark.blocks) ctx->services->release(ctx, blocks_[--top_.blocks]);
    top_ = mark;
  }

  Mark top_;
  Fuel fuel_;
  void* blocks_[kBlocks];
  alignas(64) unsigned char own_[kBytes];
};

class Work::Scope {
 public:
  explicit Scope(Work& work) : work_(work), mark_(work.top_) {}
  ~Scope() { work_.rewind(mark_); }

 private:
  Work& work_;
  const Mark mark_;
};

// Calls `body(begin, end)` on threads. It is left undone, or done in part, if the call fails.
template <class Body>
void share(Work& work, i64 count, double cost, const Body& body) {
  const auto range = [&](i64 begin, i64 end) { return body(begin, end), SL_OK; };
  if (!work.goes_on(cost)) return;
  if (count < 2 || cost < kMinParallelWork) return body(0, count);
  if (const sl_status status = parallel_for(work.ctx, count, cost, range)) work.status = status;
}

// Calls `body(work, item)`. A lone item may use the threads itself.
template <class Body>
sl_status for_each_item(Context* ctx, i64 count, double cost_of_one, const Body& body) {
  return parallel_for(ctx, count, count > 1 ? count * cost_of_one : 0, [&](i64 begin, i64 end) {
    Work work(ctx);
    for (i64 item = begin; item < end && work.goes_on(cost_of_one); ++item) {
      const Work::Scope scope(work);
      body(work, item);
    }
    return work.status;
  });
}

}  // namespace
}  // namespace sl::routines
