// The eigenvalues and eigenvectors of any square matrix. It is balanced, reflections make it
// Hessenberg, and Francis's double shifts then leave blocks of order 1 and 2 on the diagonal.
#pragma once

#include "sureloop/routine_orthogonal.h"

namespace sl::routines::eig {
namespace {

using namespace orthogonal;
using Z = Complex<double>;

constexpr double kRounding = 0x1p-53;

// Scales each row and its column by a power of two, until their sizes are alike.
template <class T>
void balance(Matrix<T> a, double* scales) {
  for (i64 i = 0; i < a.rows; ++i) scales[i] = 1;
  for (int sweep = 0, changes = 1; changes && sweep < 100; ++sweep) {
    changes = 0;
    for (i64 i = 0; i < a.rows; ++i) {
      double column = 0, row = 0, factor = 1;
      for (i64 j = 0; j < a.rows; ++j) column += size_of(a(j, i)), row += size_of(a(i, j));
      const double before = column + row;
      while (column < row / 2 && scales[i] * factor < 0x1p200) column *= 2, row /= 2, factor *= 2;
      while (row < column / 2 && scales[i] * factor > 0x1p-200) column /= 2, row *= 2, factor /= 2;
      if (column * row == 0 || column + row >= 0.95 * before) continue;
      for (i64 j = 0; j < a.rows; ++j) a(j, i) = a(j, i) * factor, a(i, j) = a(i, j) / factor;
      scales[i] *= factor, ++changes;
    }
  }
}

// Makes a into H* a H and z into z H, where H takes v to the axis k. The columns that it mixes are
// 0 below the row `last`, and the rows are 0 before the column k - 1.
template <class T>
[[gnu::noinline]] void turn(Work& work, Matrix<T> a, Matrix<T> z, i64 k, T* v, i64 count,
                            i64 last) {
  const T weight = make_reflection(v, count);
  v[0] = T{1};
  const i64 left = k ? k - 1 : 0;
  reflect(work, v, conj(weight), a.block(k, left, count, a.columns - left));
  for (const Matrix<T> m : {a.block(0, k, last + 1, count), z.block(0, k, z.rows, count)}) {
    for (i64 i = 0; i < m.rows; ++i) {
      T along{};
      for (i64 j = 0; j < count; ++j) along = along + m(i, j) * v[j];
      for (i64 j = 0; j < count; ++j) m(i, j) = m(i, j) - along * weight * conj(v[j]);
    }
  }
}

// False if the steps run out.
template <class T>
bool reduce(Work& work, Matrix<T> a, Matrix<T> z, T* v, double size) {
  const i64 n = a.rows;
  const auto clear = [&](i64 k, i64 count, i64 last) {
    for (i64 i = 0; i < count; ++i) v[i] = a(k + i, k - 1);
    turn(work, a, z, k, v, count, last);
    for (i64 i = 1; i < count; ++i) a(k + i, k - 1) = T{};
  };
  for (i64 k = 1; k + 1 < n && !work.status; ++k) clear(k, n - k, n - 1);
  for (i64 last = n - 1, steps = 300 * n, stalled = 0; last > 0;) {
    i64 top = last;
    for (; top > 0; --top) {
      const double near = size_of(a(top, top)) + size_of(a(top - 1, top - 1)) + kRounding * size;
      if (size_of(a(top, top - 1)) <= kRounding * near) break;
    }
    if (top > 0) a(top, top - 1) = T{};
    if (top >= last - 1) {
      last = top - 1, stalled = 0;
      continue;
    }
    if (steps-- == 0 || work.status) return false;
    T p = a(last - 1, last - 1), q = a(last, last), across = a(last - 1, last) * a(last, last - 1);
    if (++stalled % 10 == 0) {  // Other shifts break a cycle.
      const double step = size_of(a(last, last - 1)) + size_of(a(last - 1, last - 2));
      p = q = q + T{0.75 * step}, across = T{-0.4375 * step * step};
    }
    const Matrix<T> h = a.from(top, top);
    v[0] = (h(0, 0) - p) * (h(0, 0) - q) - across + h(0, 1) * h(1, 0);
    v[1] = h(1, 0) * ((h(0, 0) - p) + (h(1, 1) - q)), v[2] = h(1, 0) * h(2, 1);
    turn(work, a, z, top, v, 3, lesser(top + 3, last));
    for (i64 k = top + 1; k < last; ++k) clear(k, lesser(3, last - k + 1), lesser(k + 3, last));
  }
  return true;
}

inline Z root_of(Z z) {
  const double larger = sqrt((length(z.re, z.im) + abs(z.re)) / 2);
  const double other = larger ? z.im / (2 * larger) : 0;
  return z.re >= 0 ? Z{larger, other} : z.im >= 0 ? Z{other, larger} : Z{-other, -larger};
}

// Makes each block of order 2 triangular. Of a real matrix's pair, the upper one comes first.
inline void split(Work& work, Matrix<Z> t, Matrix<Z> z, bool is_real) {
  for (i64 k = 0; k + 1 < t.rows; ++k) {
    if (t(k + 1, k) == Z{}) continue;
    const Z last = t(k + 1, k + 1), half = (t(k, k) - last) * 0.5;
    const Z across = t(k, k + 1) * t(k + 1, k), root = root_of(half * half + across);
    const Z far = real(conj(half) * root) < 0 ? half - root : half + root;
    Z v[2] = {far, t(k + 1, k)};
    const Z first = last + far, second = far == Z{} ? last : last - across / far;
    turn(work, t, z, k, v, 2, k + 1);
    t(k, k) = first, t(k + 1, k) = Z{}, t(k + 1, k + 1) = is_real && far.im ? conj(first) : second;
    ++k;
  }
}

// Replaces z's column k with that eigenvector, of length 1 and with its largest cell positive.
inline void substitute(Matrix<Z> t, Matrix<Z> z, i64 k, const double* scales, Z* x, bool is_real) {
  const i64 n = t.rows;
  const double least = kRounding * size_of(t(k, k)) + 0x1p-500;
  for (i64 i = 0; i <= k; ++i) x[i] = i < k ? t(i, k) : Z{1};
  for (i64 i = k - 1; i >= 0; --i) {
    const Z gap = t(k, k) - t(i, i);
    x[i] = x[i] / (size_of(gap) < least ? Z{least} : gap);
    const double size = size_of(x[i]);
    for (i64 j = 0; j <= k && size > 0x1p100; ++j) x[j] = x[j] / size;
    add_multiple(x, x[i], &t(0, i), i);
  }
  Z *column = &z(0, k), largest{};
  for (i64 i = 0; i < n; ++i) {
    Z total{};
    for (i64 j = 0; j <= k; ++j) total = total + z(i, j) * x[j];
    column[i] = total * scales[i];
    if (length(column[i].re, column[i].im) > length(largest.re, largest.im)) largest = column[i];
  }
  for (i64 i = 0; i < n; ++i) column[i] = column[i] / largest, column[i].im *= !is_real;
  const double norm = norm_of(column, n);
  for (i64 i = 0; i < n; ++i) column[i] = column[i] / norm;
}

// The vectors are found only if `right` has rows for them. Where Python is the caller this is
// NumPy's own, whose order and signs no other method has.
template <bool C>
sl_status eig(Context* ctx, const auto& given, const auto& values, const auto& right,
              const auto& failed) {
  using T = Number<C>;
  if (sl_status status; ctx->services->run_in_python(
          ctx, "eig", {lend<C>(given), lend<true>(values), lend<true>(right), lend<false>(failed)},
          &status)) {
    return status;
  }
  const auto from = stack<C>(given, 2);
  const auto to = stack<true>(right, 2);
  const i64 n = from.rows;
  return for_each_item(ctx, from.count(), 500 + 60.0 * n * n * n, [&](Work& work, i64 item) {
    const auto t = Matrix<Z>::by_columns(work, n, n), z = Matrix<Z>::by_columns(work, to.rows, n);
    Z* x = work.take<Z>(n);
    double* scales = work.take<double>(n);
    if (work.status) return;
    // A real matrix is worked on in the second half of the complex one's memory.
    const auto half = [](Matrix<Z> m) {
      T* first = reinterpret_cast<T*>(m.first) + !C * m.across * m.columns;
      return Matrix<T>{first, m.rows, m.columns, 1, m.across};
    };
    const auto widen = [](Matrix<Z> m, Matrix<T> own) {
      for (i64 j = 0; j < m.columns; ++j) {
        for (i64 i = 0; i < m.rows; ++i) m(i, j) = Z{real(own(i, j)), imag(own(i, j))};
      }
    };
    const Matrix<T> a = half(t), q = half(z);
    a.read(from[item]), q.fill_with_identity();
    const double scale = normalise(a);
    double size = 0;
    if (scale) balance(a, scales);
    a.for_each([&](i64 i, i64 j) { size += size_of(a(i, j)); });
    const bool is_done = scale && reduce(work, a, q, reinterpret_cast<T*>(x), size);
    widen(t, a), widen(z, q);
    if (is_done) split(work, t, z, !C);
    for (i64 k = z.rows - 1; k >= 0 && is_done && work.goes_on(4.0 * n * k); --k)
      substitute(t, z, k, scales, x, !C && !t(k, k).im);
    stack<false>(failed, 0)[item].set(0, 0, !is_done), z.write(to[item]);
    const auto out = stack<true>(values, 1)[item];
    for (i64 k = 0; k < n; ++k) out.set(0, k, is_done ? t(k, k) / scale : Z{});
  });
}

}  // namespace
}  // namespace sl::routines::eig
