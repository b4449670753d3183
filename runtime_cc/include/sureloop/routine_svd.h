// The singular value decomposition. Reflections make the matrix bidiagonal, and Demmel and Kahan's
// implicit QR steps then make it diagonal.
#pragma once

#include "sureloop/routine_orthogonal.h"

namespace sl::routines::svd {
namespace {

using namespace orthogonal;

constexpr double kRounding = 0x1p-53, kTolerance = 98.7 * kRounding;

// Of [f g; 0 h]. The singular values have the signs that the two rotations leave.
struct Pair {
  double larger, smaller;
  Rotation left, right;

  static Pair of(double f, double g, double h) {
    if (abs(h) > abs(f)) {
      const Pair own = of(h, g, f);
      return {own.larger, own.smaller, {own.right.s, own.right.c}, {own.left.s, own.left.c}};
    }
    if (g == 0) return {f, h, {1, 0}, {1, 0}};
    if (abs(f) < kRounding * abs(g)) return {g, f / g * h, {1, h / g}, {f / g, 1}};
    const double gap = (abs(f) - abs(h)) / abs(f), slope = g / f;
    const double outer = length(2 - gap, slope), inner = length(gap, slope),
                 mean = (outer + inner) / 2;
    const double t = (slope / (outer + 2 - gap) + slope / (inner + gap)) * (1 + mean);
    const double c = 2 / length(t, 2), s = t / length(t, 2);
    return {f * mean, h / mean, {(c + s * slope) / mean, h / f * s / mean}, {c, s}};
  }
};

// Chases a bulge from `at` to `end`. Going up is going down in the transpose, whose sides are
// exchanged.
template <class T>
void sweep(double* d, double* link, i64 at, i64 end, double shift, Rotations<T>& left,
           Rotations<T>& right) {
  const i64 step = end > at ? 1 : -1;
  Rotation across = {1, 0}, down = {1, 0};
  double f = shift ? (abs(d[at]) - shift) * (with_sign(1, d[at]) + shift / d[at]) : 0, g = link[at];
  for (i64 i = at; i != end; i += step) {
    double& next = d[i + step];
    across = shift ? Rotation::of(f, g) : Rotation::of(d[i] * across.c, link[i]);
    if (i != at) link[i - step] = shift ? across.r : down.s * across.r;
    const double beside = across.c * link[i] - across.s * d[i];
    down = Rotation::of(shift ? across.c * d[i] + across.s * link[i] : down.c * across.r,
                        across.s * next);
    d[i] = down.r;
    if (shift) {
      f = down.c * beside + down.s * (across.c * next),
      next = down.c * (across.c * next) - down.s * beside;
      if (i + step != end) g = down.s * link[i + step], link[i + step] *= down.c;
    }
    right.add(i, i + step, across.c, across.s), left.add(i, i + step, down.c, down.s);
  }
  link[end - step] = shift ? f : d[end] * across.c * down.s;
  if (!shift) d[end] = d[end] * across.c * down.c;
}

// The matrix is upper bidiagonal. False if the steps run out.
template <class T>
bool diagonalise(i64 n, double* d, double* e, Rotations<T>& left, Rotations<T>& right) {
  double least = n ? abs(d[0]) : 0, bound = least;
  for (i64 i = 1; i < n && least > 0; ++i) {
    bound = abs(d[i]) * (bound / (bound + abs(e[i - 1]))), least = bound < least ? bound : least;
  }
  const double negligible = kTolerance * least / sqrt(double(n + !n)) + 6.0 * n * n * 0x1p-1022;
  i64 step = 1, old_start = -1, old_last = -1;
  double steps = 6.0 * n * n;
  for (i64 last = n - 1; last > 0;) {
    i64 start = last;
    double most = abs(d[last]);
    for (; start > 0 && abs(e[start - 1]) > negligible; --start) {
      for (const double cell : {abs(d[start - 1]), abs(e[start - 1])})
        most = cell > most ? cell : most;
    }
    if (start > 0) e[start - 1] = 0;
    if (start == last - 1) {
      const Pair pair = Pair::of(d[start], e[start], d[last]);
      d[start] = pair.larger, d[last] = pair.smaller;
      left.add(start, last, pair.left.c, pair.left.s),
          right.add(start, last, pair.right.c, pair.right.s);
    }
    if (start >= last - 1) {
      last = start - 1;
      continue;
    }
    if (start > old_last || last < old_start) step = abs(d[start]) >= abs(d[last]) ? 1 : -1;
    const i64 at = step > 0 ? start : last, end = step > 0 ? last : start;
    double* link = e - (step < 0);  // link[i] lies between d[i] and d[i + step].
    i64 cut = at;
    least = bound = abs(d[at]);
    for (; cut != end && abs(link[cut]) > kTolerance * bound; cut += step) {
      bound = abs(d[cut + step]) * (bound / (bound + abs(link[cut])));
      least = min(least, bound);
    }
    if (abs(link[end - step]) <= kTolerance * abs(d[end])) cut = end - step;
    if (cut != end) {
      link[cut] = 0;
      continue;
    }
    old_start = start, old_last = last;
    // A shift would cost the small singular values their relative accuracy.
    double shift = 0;
    if (n * kTolerance * (least / most) > kRounding) {
      shift = abs(Pair::of(d[end - step], link[end - step], d[end]).smaller);
      if (shift / d[at] * (shift / d[at]) < kRounding) shift = 0;
    }
    if ((steps -= last - start) < 0 || !left.goes_on(n)) return false;
    sweep(d, link, at, end, shift, step > 0 ? left : right, step > 0 ? right : left);
  }
  left.finish(), right.finish();
  for (i64 i = 0; i < n; ++i) {
    if (d[i] < 0) (n > 1 ? right : left).negate(i);
    d[i] = abs(d[i]);
  }
  for (i64 last = n - 1; last > 0; --last) {
    i64 smallest = 0;
    for (i64 i = 1; i <= last; ++i) smallest = d[i] <= d[smallest] ? i : smallest;
    if (smallest == last) continue;
    exchange(d[smallest], d[last]), left.exchange_columns(smallest, last),
        right.exchange_columns(smallest, last);
  }
  return true;
}

// a = u diag(d) v*, for a tall matrix, which is lost. Both u and v start as identities, or have no
// rows. With `is_adjoint` the caller has a*, and that is the one whose signs are to be LAPACK's.
template <class T>
[[gnu::noinline]] bool decompose(Work& work, Matrix<T> a, Matrix<T> u, double* d, Matrix<T> v,
                                 bool is_adjoint) {
  const i64 m = a.rows, n = a.columns;
  const auto rows = Matrix<T>::by_columns(work, n, n);
  T* weights = work.take<T>(2 * n + m);
  double* e = work.take<double>(n + 1);
  Rotations<T> left(work, u.block(0, 0, lesser(u.rows, n), n)), right(work, v);
  if (work.status) return false;
  T *others = weights + n, *image = others + n;
  ++e;
  for (i64 k = 0; k < n; ++k) {
    weights[k] = make_reflection(&a(k, k), m - k), d[k] = real(a(k, k));
    if (work.status) return false;
    if (k + 1 == n) break;
    reflect(work, &a(k, k), conj(weights[k]), a.from(k, k + 1));
    const Matrix<T> rest = a.from(k + 1, k + 1);
    T* row = &rows(k + 1, k);
    for (i64 j = 0; j < rest.columns; ++j) row[j] = conj(a(k, k + 1 + j));
    others[k] = make_reflection(row, rest.columns), e[k] = real(row[0]), row[0] = T{1};
    for (i64 i = 0; i < rest.rows; ++i) image[i] = T{};
    for (i64 j = 0; j < rest.columns; ++j) add_multiple(image, row[j], &rest(0, j), rest.rows);
    for (i64 j = 0; j < rest.columns; ++j)
      add_multiple(&rest(0, j), -others[k] * conj(row[j]), image, rest.rows);
  }
  for (i64 k = 0; k + 1 < n && is_adjoint; ++k) {  // The adjoint is lower bidiagonal.
    const Rotation turn = Rotation::of(d[k], e[k]);
    d[k] = turn.r, e[k] = turn.s * d[k + 1], d[k + 1] *= turn.c,
    right.add(k, k + 1, turn.c, turn.s);
  }
  if (!diagonalise(n, d, e, is_adjoint ? right : left, is_adjoint ? left : right)) return false;
  if (u.rows) apply(work, a, weights, u, false);
  if (v.rows > 1) apply(work, rows.block(1, 0, n - 1, n - 1), others, v.from(1, 0), false);
  return true;
}

// The shapes of `left` and `right` say how many vectors are wanted. With no cells, none are.
template <bool C>
sl_status svd(Context* ctx, const auto& given, const auto& left, const auto& values,
              const auto& right, const auto& failed) {
  using T = Number<C>;
  const auto from = stack<C>(given, 2);
  const auto us = stack<C>(left, 2), vs = stack<C>(right, 2);
  const bool is_wide = from.rows < from.columns;
  const i64 n = lesser(from.rows, from.columns), m = from.rows + from.columns - n;
  if (sl_status status;
      n > kLargestUndivided &&
      ctx->services->run_in_python(
          ctx, "svd",
          {lend<C>(given), lend<C>(left), lend<false>(values), lend<C>(right), lend<false>(failed)},
          &status)) {
    return status;
  }
  const i64 wanted = is_wide ? vs.rows : us.columns;
  return for_each_item(ctx, from.count(), 500 + 40.0 * m * n * n, [&](Work& work, i64 item) {
    const auto a = Matrix<T>::by_columns(work, m, n),
               u = Matrix<T>::by_columns(work, wanted ? m : 0, wanted);
    const auto v = Matrix<T>::by_columns(work, wanted ? n : 0, n);
    // A matrix that is much taller than wide is first reduced to R.
    const bool is_long = m > n && m >= (C ? 17 * n / 9 : 11 * n / 6);
    const auto r = Matrix<T>::by_columns(work, is_long * n, is_long * n);
    T* weights = work.take<T>(n);
    double* d = work.take<double>(n);
    if (work.status) return;
    const auto cells = from[item];
    a.fill([&](i64 i, i64 j) { return is_wide ? conj(cells.get(j, i)) : cells.get(i, j); });
    u.fill_with_identity(), v.fill_with_identity();
    const double scale = normalise(a);
    bool is_done = scale && (is_long || decompose(work, a, u, d, v, is_wide));
    if (scale && is_long) {
      triangulate(work, a, weights);
      r.fill([&](i64 i, i64 j) {
        return is_wide ? (j <= i ? conj(a(j, i)) : T{}) : i <= j ? a(i, j) : T{};
      });
      const auto corner = u.block(0, 0, v.rows, n);
      is_done = decompose(work, r, is_wide ? v : corner, d, is_wide ? corner : v, false);
      if (wanted) apply(work, a, weights, u, false);
    }
    stack<false>(failed, 0)[item].set(0, 0, !is_done);
    if (wanted) (is_wide ? v : u).write(us[item]), (is_wide ? u : v).adjoint().write(vs[item]);
    const auto out = stack<false>(values, 1)[item];
    for (i64 k = 0; k < n; ++k) out.set(0, k, is_done ? d[k] / scale : 0);
  });
}

}  // namespace
}  // namespace sl::routines::svd
