// LU and Cholesky factorisations, by halving, and what is solved with them.
#pragma once

#include "sureloop/routine_lanes.h"

namespace sl::routines::factor {
namespace {

template <class T>
void exchange_rows(Matrix<T> a, i64 i, i64 k) {
  double *one = reinterpret_cast<double*>(&a(i, 0)), *other = reinterpret_cast<double*>(&a(k, 0));
  i64 j = 0;
  for (; j + kDoubles <= a.columns * kParts<T>; j += kDoubles) {
    const Doubles old = load<Doubles>(one + j);
    store(one + j, load<Doubles>(other + j)), store(other + j, old);
  }
  for (; j < a.columns * kParts<T>; ++j) exchange(one[j], other[j]);
}

// Factors the columns from `start` to `stop`, with partial pivoting, and exchanges whole rows.
template <class T>
[[gnu::noinline]] void eliminate(Work& work, Matrix<T> a, i64* pivots, i64 start, i64 stop) {
  const i64 n = a.rows, width = stop - start;
  if (width > 8 && n > kSmallOrder) {
    const i64 half = (width / 2 + 7) / 8 * 8, middle = start + half;
    const Matrix<T> right = a.block(start, middle, half, stop - middle);
    eliminate(work, a, pivots, start, middle);
    solve_lower(work, a.block(start, start, half, half), right, true);
    add_product(work, a.block(middle, middle, n - middle, stop - middle),
                a.block(middle, start, n - middle, half), right, -1);
    return eliminate(work, a, pivots, middle, stop);
  }
  // A tall panel is copied, so that its columns are vectors.
  const Work::Scope scope(work);
  const Matrix<T> place = a.block(start, start, n - start, width);
  const bool is_copy = n > kSmallOrder;
  const Matrix<T> panel = is_copy ? Matrix<T>::by_columns(work, place.rows, width) : place;
  if (work.status) return;
  if (is_copy) panel.read(place);
  for (i64 k = 0; k < width; ++k) {
    i64 best = k;
    double largest = size_of(panel(k, k));
    for (i64 i = k + 1; i < panel.rows; ++i) {
      if (size_of(panel(i, k)) > largest) best = i, largest = size_of(panel(i, k));
    }
    pivots[start + k] = start + best;
    if (best != k) exchange_rows(a, start + k, start + best);
    for (i64 j = 0; j < width && is_copy; ++j) exchange(panel(k, j), panel(best, j));
    const T pivot = panel(k, k);
    if (pivot == T{}) continue;
    for (i64 i = k + 1; i < panel.rows; ++i) {
      panel(i, k) = panel(i, k) / pivot;
      if (!is_copy) add_multiple(&panel(i, k) + 1, -panel(i, k), &panel(k, k) + 1, width - k - 1);
    }
    for (i64 j = k + 1; j < width && is_copy; ++j) {
      add_multiple(&panel(k, j) + 1, -panel(k, j), &panel(k, k) + 1, panel.rows - k - 1);
    }
  }
  if (is_copy) place.read(panel);
}

// Replaces b with the solution, and a with its factors. False if a is singular.
template <class T>
bool solve_in_place(Work& work, Matrix<T> a, Matrix<T> b) {
  i64* pivots = work.take<i64>(a.rows);
  if (!work.status) eliminate(work, a, pivots, 0, a.rows);
  bool is_regular = true;
  for (i64 k = 0; k < a.rows && !work.status; ++k) {
    is_regular &= !(a(k, k) == T{});
    if (pivots[k] != k && b.columns) exchange_rows(b, k, pivots[k]);
  }
  solve_lower(work, a, b, true), solve_upper(work, a, b, false);
  return is_regular;
}

// Replaces the upper triangle with U, where U* U is the matrix. False unless it is positive
// definite.
template <class T>
[[gnu::noinline]] bool take_root(Work& work, Matrix<T> a) {
  const i64 n = a.rows, half = (n / 2 + 7) / 8 * 8;
  if (n > kSmallOrder) {
    const Matrix<T> corner = a.block(0, 0, half, half), right = a.block(0, half, half, n - half);
    if (!take_root(work, corner)) return false;
    solve_lower(work, corner.adjoint(), right, false);
    add_product(work, a.from(half, half), right.adjoint(), right, -1, true);
    return take_root(work, a.from(half, half));
  }
  for (i64 k = 0; k < n; ++k) {
    if (real(a(k, k)) <= 0) return false;
    const double root = sqrt(real(a(k, k)));
    a(k, k) = T{root};
    for (i64 j = k + 1; j < n; ++j) a(k, j) = a(k, j) / root;
    for (i64 i = k + 1; i < n; ++i) add_multiple(&a(i, i), -conj(a(k, i)), &a(k, i), n - i);
  }
  return true;
}

inline double cost_of(i64 n, i64 more = 0) { return 60 + double(n) * n * (n + more); }

template <bool C>
sl_status lu(Context* ctx, const auto& given, const auto& factors, const auto& exchanges) {
  const auto from = stack<C>(given, 2);
  const i64 n = from.rows;
  if constexpr (!C) {
    const auto body = [&](lanes::Group& group) {
      group.eliminate(n, n, group.at[0] + n), group.write(stack<C>(factors, 2));
      group.write(stack<false>(exchanges, 1), n);
    };
    if (lanes::suits(from.count(), n, n)) return lanes::for_each_group(ctx, from, body);
  }
  return for_each_item(ctx, from.count(), cost_of(n), [&](Work& work, i64 item) {
    const auto a = Matrix<Number<C>>::by_rows(work, n, n);
    i64* pivots = work.take<i64>(n);
    if (work.status) return;
    a.read(from[item]), eliminate(work, a, pivots, 0, n), a.write(stack<C>(factors, 2)[item]);
    const auto out = stack<false>(exchanges, 1)[item];
    for (i64 k = 0; k < n && !work.status; ++k) out.set(0, k, pivots[k]);
  });
}

template <bool C>
sl_status solve(Context* ctx, const auto& left, const auto& right, const auto& out,
                const auto& failed) {
  const auto from = stack<C>(left, 2);
  const auto sides = stack<C>(right, 2);
  const i64 n = from.rows;
  if constexpr (!C) {
    const auto body = [&](lanes::Group& group) {
      Doubles pivots[lanes::kOrder];
      group.read(sides, n);
      group.note(stack<false>(failed, 0), group.eliminate(n, n + sides.columns, pivots));
      group.substitute(n, n + sides.columns), group.write(stack<C>(out, 2), n);
    };
    if (lanes::suits(from.count(), n, sides.columns)) return lanes::for_each_group(ctx, from, body);
  }
  return for_each_item(ctx, from.count(), cost_of(n, sides.columns), [&](Work& work, i64 item) {
    const auto a = Matrix<Number<C>>::by_rows(work, n, n);
    const auto b = Matrix<Number<C>>::by_rows(work, n, sides.columns);
    if (work.status) return;
    a.read(from[item]), b.read(sides[item]);
    stack<false>(failed, 0)[item].set(0, 0, !solve_in_place(work, a, b));
    b.write(stack<C>(out, 2)[item]);
  });
}

template <bool C>
sl_status solve_triangular(Context* ctx, bool is_lower, bool has_unit_diagonal, const auto& left,
                           const auto& right, const auto& out) {
  const auto from = stack<C>(left, 2);
  const auto sides = stack<C>(right, 2);
  const i64 n = from.rows;
  return for_each_item(ctx, from.count(), cost_of(n, sides.columns), [&](Work& work, i64 item) {
    const auto a = Matrix<Number<C>>::by_rows(work, n, n);
    const auto b = Matrix<Number<C>>::by_rows(work, n, sides.columns);
    if (work.status) return;
    a.read(from[item]), b.read(sides[item]);
    is_lower ? solve_lower(work, a, b, has_unit_diagonal)
             : solve_upper(work, a, b, has_unit_diagonal);
    b.write(stack<C>(out, 2)[item]);
  });
}

// It reads the upper triangle, and gives U.
template <bool C>
sl_status cholesky(Context* ctx, const auto& given, const auto& out, const auto& failed) {
  const auto from = stack<C>(given, 2);
  const i64 n = from.rows;
  if constexpr (!C) {
    const auto body = [&](lanes::Group& group) {
      group.note(stack<false>(failed, 0), group.take_root(n)), group.write(stack<C>(out, 2));
    };
    if (lanes::suits(from.count(), n, n)) return lanes::for_each_group(ctx, from, body);
  }
  return for_each_item(ctx, from.count(), cost_of(n), [&](Work& work, i64 item) {
    const auto a = Matrix<Number<C>>::by_rows(work, n, n);
    if (work.status) return;
    const auto cells = from[item];
    const auto made = stack<C>(out, 2)[item];
    a.fill([&](i64 i, i64 j) { return i <= j ? cells.get(i, j) : Number<C>{}; });
    stack<false>(failed, 0)[item].set(0, 0, !take_root(work, a));
    a.for_each([&](i64 i, i64 j) { made.set(i, j, i <= j ? a(i, j) : Number<C>{}); });
  });
}

// The Padé approximant of degree 13, at the matrix over a power of two, is squared back.
// The norms of its powers choose that power, after Al-Mohy and Higham.
template <class T>
[[gnu::noinline]] Matrix<T> exponential(Work& work, Matrix<T> a) {
  const i64 n = a.rows;
  const auto all = Matrix<T>::by_rows(work, 5 * n, n);
  if (work.status) return a;
  const auto part = [&](i64 k) { return all.block(k * n, 0, n, n); };
  Matrix<T> two = part(0), four = part(1), six = part(2), sum = part(3), odd = part(4);
  const auto multiply = [&](Matrix<T> c, Matrix<T> left, Matrix<T> right) {
    c.fill([](i64, i64) { return T{}; }), add_product(work, c, left, right, 1);
  };
  const auto norm = [&](Matrix<T> m) {
    double most = 0;
    for (i64 i = 0; i < n; ++i) {
      double total = 0;
      for (i64 j = 0; j < n; ++j) total += size_of(m(i, j));
      most = total > most ? total : most;
    }
    return most;
  };
  const auto scale = [](Matrix<T> m, double by) {
    m.fill([&](i64 i, i64 j) { return m(i, j) * by; });
  };
  int squarings = 0;
  for (; norm(a) > 0x1p100 && squarings < 1000; squarings += 100) scale(a, 0x1p-100);
  multiply(two, a, a), multiply(four, two, two), multiply(six, four, two);
  double shrink = 1;
  for (double fourth = norm(four), sixth = norm(six);
       (fourth > 256 || sixth > 4096) && squarings < 1100; fourth /= 16, sixth /= 64) {
    shrink /= 2, ++squarings;
  }
  const double square = shrink * shrink;
  scale(a, shrink), scale(two, square), scale(four, square * square),
      scale(six, square * square * square);
  double c[14] = {1};
  for (int k = 0; k < 13; ++k) c[k + 1] = c[k] * (13 - k) / ((26 - k) * (k + 1));
  // The terms of one parity, as a polynomial in the square.
  const auto terms = [&](Matrix<T> to, const double* own) {
    sum.fill([&](i64 i, i64 j) {
      return six(i, j) * own[12] + four(i, j) * own[10] + two(i, j) * own[8];
    });
    to.fill([&](i64 i, i64 j) {
      return six(i, j) * own[6] + four(i, j) * own[4] + two(i, j) * own[2] + T{i == j ? own[0] : 0};
    });
    add_product(work, to, six, sum, 1);
  };
  terms(odd, c + 1), multiply(sum, a, odd), odd.read(sum), terms(a, c);
  two.fill([&](i64 i, i64 j) { return a(i, j) - odd(i, j); });
  a.fill([&](i64 i, i64 j) { return a(i, j) + odd(i, j); });
  solve_in_place(work, two, a);
  for (; squarings > 0; --squarings) multiply(sum, a, a), exchange(a, sum);
  return a;
}

template <bool C>
sl_status expm(Context* ctx, const auto& given, const auto& out) {
  const auto from = stack<C>(given, 2);
  const i64 n = from.rows;
  return for_each_item(ctx, from.count(), 10 * cost_of(n), [&](Work& work, i64 item) {
    const auto a = Matrix<Number<C>>::by_rows(work, n, n);
    if (!work.status) a.read(from[item]), exponential(work, a).write(stack<C>(out, 2)[item]);
  });
}

}  // namespace
}  // namespace sl::routines::factor
