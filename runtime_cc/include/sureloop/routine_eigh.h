// The eigenvalues and eigenvectors of a Hermitian matrix. Reflections make it tridiagonal, and
// implicit QL steps with Wilkinson's shift then make it diagonal.
#pragma once

#include "sureloop/routine_orthogonal.h"

namespace sl::routines::eigh {
namespace {

using namespace orthogonal;

// It reads the lower triangle, and leaves the reflections below the subdiagonal.
template <class T>
void tridiagonalise(Work& work, Matrix<T> a, T* weights, double* d, double* e, T* w) {
  for (i64 k = 0; k < a.rows; ++k) {
    d[k] = real(a(k, k));
    const Matrix<T> rest = a.from(k + 1, k + 1);
    const i64 n = rest.rows;
    if (!n || work.status) return;
    T* v = &a(k + 1, k);
    const T weight = weights[k] = make_reflection(v, n);
    e[k] = real(v[0]), v[0] = T{1};
    if (weight == T{}) continue;
    for (i64 j = 0; j < n; ++j) w[j] = T{};
    for (i64 j = 0; j < n; ++j) {
      const T* column = &rest(j, j);
      w[j] = (w[j] + v[j] * real(column[0]) + dot(column + 1, v + j + 1, n - j - 1)) * weight;
      add_multiple(w + j + 1, v[j], column + 1, n - j - 1);
    }
    add_multiple(w, weight * dot(w, v, n) * -0.5, v, n);
    share(work, n, 0.25 * n * n, [&](i64 begin, i64 end) {
      for (i64 j = begin; j < end; ++j) {
        add_multiple(&rest(j, j), -conj(w[j]), v + j, n - j);
        add_multiple(&rest(j, j), -conj(v[j]), w + j, n - j);
      }
    });
  }
}

// Of [a b; b c], where b is not 0. The eigenvalue of the larger size replaces a, and the other c.
inline Rotation diagonalise_pair(double& a, double b, double& c) {
  const double sum = a + c, gap = a - c, spread = length(gap, 2 * b);
  const double larger = 0.5 * (sum < 0 ? sum - spread : sum + spread);
  const double smaller = abs(a) > abs(c) ? a / larger * c : c / larger * a;
  a = larger, c = sum == 0 ? -larger : smaller - b / larger * b;
  const double y = gap >= 0 ? gap + spread : gap - spread, x = -2 * b;
  const double size = with_sign(length(x, y), abs(y) > abs(x) ? y : x);
  return (sum < 0) == (gap < 0) ? Rotation{-y / size, x / size} : Rotation{x / size, y / size};
}

// False if the steps run out. A block is worked from its smaller end, where it converges first.
template <class T>
bool diagonalise(i64 n, double* d, double* e, Rotations<T>& vectors) {
  constexpr double kRounding = 0x1p-53;
  i64 steps = 30 * n;
  for (i64 start = 0, last; start < n; start = last + 1) {
    last = start;
    while (last + 1 < n && abs(e[last]) > sqrt(abs(d[last])) * sqrt(abs(d[last + 1])) * kRounding)
      ++last;
    const i64 step = abs(d[last]) < abs(d[start]) ? -1 : 1, end = step > 0 ? last : start;
    double* link = e - (step < 0);  // link[i] lies between d[i] and d[i + step].
    for (i64 at = step > 0 ? start : last; (end - at) * step > 0;) {
      i64 far = at;
      while (far != end &&
             link[far] * link[far] >
                 kRounding * kRounding * abs(d[far]) * abs(d[far + step]) + 0x1p-1022) {
        far += step;
      }
      if (far != end) link[far] = 0;
      if (far == at + step) {
        const i64 low = lesser(at, far);
        const Rotation turn = diagonalise_pair(d[low], e[low], d[low + 1]);
        vectors.add(low, low + 1, turn.c, turn.s);
      }
      if (far == at || far == at + step) {
        at = far + step;
        continue;
      }
      if (steps-- == 0 || !vectors.goes_on(n)) return false;
      const double ratio = (d[at + step] - d[at]) / (2 * link[at]);
      double g = d[far] - d[at] + link[at] / (ratio + with_sign(length(ratio, 1), ratio)),
             moved = 0;
      Rotation turn = {1, 1};
      for (i64 i = far - step; i != at - step; i -= step) {
        const double b = turn.c * link[i];
        turn = Rotation::of(g, turn.s * link[i]);
        if (i != far - step) link[i + step] = turn.r;
        const double lowered = d[i + step] - moved, r = (d[i] - lowered) * turn.s + 2 * turn.c * b;
        moved = turn.s * r, d[i + step] = lowered + moved, g = turn.c * r - b;
        vectors.add(i + step, i, turn.c, turn.s);
      }
      d[at] -= moved, link[at] = g;
    }
  }
  vectors.finish();
  for (i64 i = 0; i < n; ++i) {
    i64 least = i;
    for (i64 j = i + 1; j < n; ++j) least = d[j] < d[least] ? j : least;
    if (least != i) exchange(d[i], d[least]), vectors.exchange_columns(i, least);
  }
  return true;
}

// It reads the lower triangle. The vectors are found only if `right` has rows for them.
// A matrix that `is_reversed` on both axes is diagonalised in its own order, for LAPACK's signs.
template <bool C>
sl_status eigh(Context* ctx, bool is_reversed, const auto& given, const auto& values,
               const auto& right, const auto& failed) {
  using T = Number<C>;
  const auto from = stack<C>(given, 2);
  const auto to = stack<C>(right, 2);
  const i64 n = from.rows;
  if (sl_status status;
      n > kLargestUndivided &&
      ctx->services->run_in_python(ctx, "eigh",
                                   {lend(is_reversed), lend<C>(given), lend<false>(values),
                                    lend<C>(right), lend<false>(failed)},
                                   &status)) {
    return status;
  }
  return for_each_item(ctx, from.count(), 300 + 20.0 * n * n * n, [&](Work& work, i64 item) {
    const auto a = Matrix<T>::by_columns(work, n, n), z = Matrix<T>::by_columns(work, to.rows, n);
    T* weights = work.take<T>(2, n);
    double* d = work.take<double>(2 * n + 1);
    Rotations<T> vectors(work, z);
    if (work.status) return;
    const auto cells = from[item];
    a.fill([&](i64 i, i64 j) {
      return i > j ? cells.get(i, j) : T{i == j ? real(cells.get(i, j)) : 0};
    });
    const double scale = normalise(a);
    if (scale) tridiagonalise(work, a, weights, d, d + n, weights + n);
    if (work.status) return;
    z.fill([&](i64 i, i64 j) { return T{double(i == (is_reversed ? n - 1 - j : j))}; });
    for (i64 k = 0; scale && is_reversed && 2 * k + 1 < n; ++k) {
      exchange(d[k], d[n - 1 - k]), exchange(d[n + k], d[2 * n - 2 - k]);
    }
    const bool is_done = scale && diagonalise(n, d, d + n, vectors);
    if (is_done && z.rows > 1)
      apply(work, a.block(1, 0, n - 1, n - 1), weights, z.from(1, 0), false);
    stack<false>(failed, 0)[item].set(0, 0, !is_done), z.write(to[item]);
    const auto out = stack<false>(values, 1)[item];
    for (i64 k = 0; k < n; ++k) out.set(0, k, is_done ? d[k] / scale : 0);
  });
}

}  // namespace
}  // namespace sl::routines::eigh
