// Householder's reflections and Givens's rotations, and QR. Matrices are by columns here.
// Signs follow LAPACK's conventions, so that results have the signs of NumPy's.
#pragma once

#include "sureloop/routine_lanes.h"

namespace sl::routines::orthogonal {
namespace {

constexpr i64 kBlock = 32;
// Above this order LAPACK divides and conquers, which is quicker and gives other signs. A kernel
// that Python calls then uses NumPy's own.
constexpr i64 kLargestUndivided = 25;

template <class T>
double norm_of(const T* x, i64 count) {
  const double squares = real(dot(x, x, count));
  if (squares > 0x1p-900 && squares < 0x1p900) return sqrt(squares);
  double total = 0;
  for (i64 i = 0; i < count; ++i) total = length(total, length(real(x[i]), imag(x[i])));
  return total;
}

// Finds H = I - weight v v*, whose adjoint takes x to a real multiple of the first axis, and
// returns the weight. That multiple replaces x[0], since v[0] is 1. The rest of v replaces the rest
// of x.
template <class T>
[[gnu::noinline]] T make_reflection(T* x, i64 count) {
  double rest = norm_of(x + 1, count - 1), scale = 1;
  if (rest == 0 && imag(x[0]) == 0) return T{};
  if (rest + size_of(x[0]) < 0x1p-900) {
    for (i64 i = 0; i < count; ++i) x[i] = x[i] * (scale = 0x1p600);
    rest = norm_of(x + 1, count - 1);
  }
  const double whole = length(kParts<T> == 1 ? real(x[0]) : length(real(x[0]), imag(x[0])), rest);
  const double image = -with_sign(whole, real(x[0]));
  const T gap = x[0] - T{image}, inverse = T{1} / gap;
  for (i64 i = 1; i < count; ++i) x[i] = x[i] * inverse;
  x[0] = T{image / scale};
  return -gap / image;
}

template <class T>
[[gnu::noinline]] void reflect(Work& work, const T* v, T weight, Matrix<T> c) {
  share(work, weight == T{} ? 0 : c.columns, 0.5 * c.rows * c.columns, [&](i64 begin, i64 end) {
    for (i64 j = begin; j < end; ++j) {
      T* column = &c(0, j);
      const T along = -weight * (column[0] + dot(v + 1, column + 1, c.rows - 1));
      column[0] = column[0] + along, add_multiple(column + 1, along, v + 1, c.rows - 1);
    }
  });
}

// Multiplies c by the product of the reflections in the columns of v, or by its adjoint.
// With `is_identity`, c starts as that, so a reflection leaves the columns before its own alone.
template <class T>
[[gnu::noinline]] void apply(Work& work, Matrix<T> v, const T* weights, Matrix<T> whole,
                             bool is_adjoint, bool is_identity = false) {
  const i64 size = whole.columns > kSmallOrder && v.columns > kSmallOrder ? kBlock : 1;
  const i64 blocks = (v.columns + size - 1) / size;
  for (i64 step = 0; step < blocks && !work.status; ++step) {
    const i64 start = (is_adjoint ? step : blocks - 1 - step) * size;
    const i64 count = lesser(size, v.columns - start);
    const auto weight = [&](i64 k) {
      return is_adjoint ? conj(weights[start + k]) : weights[start + k];
    };
    const Matrix<T> c = whole.from(start, is_identity ? start : 0);
    if (size == 1) {
      reflect(work, &v(start, start), weight(0), c);
      continue;
    }
    // The products with c are taken first, and then corrected for the reflections that came before.
    const Work::Scope scope(work);
    const auto own = Matrix<T>::by_columns(work, c.rows, count);
    const auto along = Matrix<T>::by_rows(work, count, c.columns);
    const auto turned = Matrix<T>::by_columns(work, count, c.columns);
    const auto inner = Matrix<T>::by_rows(work, count, count);
    if (work.status) return;
    own.fill([&](i64 i, i64 j) { return i > j ? v(start + i, start + j) : T{double(i == j)}; });
    turned.fill([](i64, i64) { return T{}; }), inner.fill([](i64, i64) { return T{}; });
    add_product(work, turned, own.adjoint(), c, 1), add_product(work, inner, own.adjoint(), own, 1);
    along.fill([&](i64 i, i64 j) { return turned(i, j) * weight(i); });
    for (i64 done = 0; done < count; ++done) {
      const i64 i = is_adjoint ? done : count - 1 - done;
      for (i64 k = is_adjoint ? 0 : i + 1; k < (is_adjoint ? i : count); ++k) {
        add_multiple(&along(i, 0), -weight(i) * inner(i, k), &along(k, 0), c.columns);
      }
    }
    add_product(work, c, own, along, -1);
  }
}

// Replaces a with R, and with the reflections below that.
template <class T>
void triangulate(Work& work, Matrix<T> a, T* weights) {
  const i64 count = lesser(a.rows, a.columns);
  for (i64 start = 0; start < count && !work.status; start += kBlock) {
    const i64 stop = lesser(start + kBlock, count);
    for (i64 k = start; k < stop; ++k) {
      weights[k] = make_reflection(&a(k, k), a.rows - k);
      reflect(work, &a(k, k), conj(weights[k]), a.block(k, k + 1, a.rows - k, stop - k - 1));
    }
    if (stop == a.columns) return;
    apply(work, a.block(start, start, a.rows - start, stop - start), weights + start,
          a.from(start, stop), true);
  }
}

// It takes (f, g) to (r, 0).
struct Rotation {
  double c, s, r = 0;

  [[gnu::always_inline]] static Rotation of(double f, double g) {
    if (g == 0) return {1, 0, f};
    const double sum = f * f + g * g;
    if (!(sum > 0x1p-900 && sum < 0x1p900 && f != 0)) [[unlikely]]
      return with_scaling(f, g);
    // Each rotation waits for the one before, so the division does not wait for the root.
    const double r = sqrt(sum), share = with_sign(1, f) / sum;
    return {f * share * r, g * share * r, with_sign(r, f)};
  }

  [[gnu::noinline]] static Rotation with_scaling(double f, double g) {
    const double scale = abs(f) + abs(g) < 0x1p-900 ? 0x1p600 : 1;
    const double r = with_sign(length(f * scale, g * scale), f == 0 ? 1 : f);
    return {f * scale / r, g * scale / r, r / scale};
  }
};

// Rotates pairs of a matrix's columns. Those of a large one wait, and then pass over a few rows at
// a time, which stay in the cache. A matrix with no rows stands for vectors that are not wanted.
template <class T>
class Rotations {
 public:
  Rotations(Work& work, Matrix<T> a)
      : work_(work),
        a_(a),
        room_(a.rows > 64 ? 32 * a.columns : 0),
        steps_(work.take<Step>(room_)) {}

  [[gnu::always_inline]] void add(i64 i, i64 j, double c, double s) {
    if (!room_ || !steps_) return rotate({i, j, c, s}, 0, a_.rows * kParts<T>);
    if (count_ == room_) finish();
    steps_[count_++] = {i, j, c, s};
  }

  [[gnu::noinline]] void finish() {
    const i64 rows = a_.rows * kParts<T>;
    share(work_, count_ ? (rows + 63) / 64 : 0, 0.5 * rows * count_, [&](i64 begin, i64 end) {
      for (i64 top = 64 * begin; top < 64 * end; top += 64) {
        for (i64 k = 0; k < count_; ++k) rotate(steps_[k], top, lesser(top + 64, rows));
      }
    });
    count_ = 0;
  }

  bool goes_on(i64 rotations) { return work_.goes_on(20.0 * rotations); }

  void exchange_columns(i64 i, i64 j) {
    for (i64 k = 0; k < a_.rows; ++k) exchange(a_(k, i), a_(k, j));
  }

  void negate(i64 j) {
    for (i64 k = 0; k < a_.rows; ++k) a_(k, j) = -a_(k, j);
  }

 private:
  struct Step {
    i64 i, j;
    double c, s;
  };

  [[gnu::always_inline]] void rotate(Step step, i64 k, i64 end) const {
    double* x = reinterpret_cast<double*>(a_.first + step.i * a_.across);
    double* y = reinterpret_cast<double*>(a_.first + step.j * a_.across);
    for (; k + kDoubles <= end; k += kDoubles) {
      const Doubles one = load<Doubles>(x + k), other = load<Doubles>(y + k);
      store(x + k, multiply_add(one, splat<Doubles>(step.c), other * step.s));
      store(y + k, multiply_add(other, splat<Doubles>(step.c), one * -step.s));
    }
    using Two = Vec<double, 2>;
    for (; k + 2 <= end; k += 2) {
      const Two one = load<Two>(x + k), other = load<Two>(y + k);
      store(x + k, one * step.c + other * step.s), store(y + k, other * step.c - one * step.s);
    }
    if (k < end) {
      const double one = x[k], other = y[k];
      x[k] = one * step.c + other * step.s, y[k] = other * step.c - one * step.s;
    }
  }

  Work& work_;
  Matrix<T> a_;
  i64 room_, count_ = 0;
  Step* steps_;
};

// The shapes of `left` and `right` say how much of Q and R is wanted.
template <bool C>
sl_status qr(Context* ctx, const auto& given, const auto& left, const auto& right) {
  using T = Number<C>;
  const auto from = stack<C>(given, 2);
  const auto qs = stack<C>(left, 2), rs = stack<C>(right, 2);
  const i64 m = from.rows, n = from.columns, count = lesser(m, n);
  if constexpr (!C) {
    const auto body = [&](lanes::Group& group) {
      group.triangulate(m, n, qs.columns), group.write(rs), group.write(qs, lanes::kOrder);
    };
    if (lanes::suits(from.count(), m, n)) return lanes::for_each_group(ctx, from, body);
  }
  return for_each_item(ctx, from.count(), 100 + 4.0 * m * n * count, [&](Work& work, i64 item) {
    const auto a = Matrix<T>::by_columns(work, m, n),
               q = Matrix<T>::by_columns(work, m, qs.columns);
    T* weights = work.take<T>(count);
    if (work.status) return;
    a.read(from[item]), triangulate(work, a, weights);
    const auto r = rs[item];
    a.block(0, 0, rs.rows, n).for_each([&](i64 i, i64 j) { r.set(i, j, i <= j ? a(i, j) : T{}); });
    if (!q.columns) return;
    q.fill_with_identity(), apply(work, a.block(0, 0, m, count), weights, q, false, true);
    q.write(qs[item]);
  });
}

}  // namespace
}  // namespace sl::routines::orthogonal
