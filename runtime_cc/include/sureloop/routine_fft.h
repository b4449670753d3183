// Discrete Fourier transforms along the last axis, of any length and with no scaling.
//
// Stockham's algorithm runs on a vector of rows at a time, and Bluestein's takes a length with a
// large prime factor. One long row is a matrix, whose columns and then rows are transformed.
#pragma once

#include "sureloop/routine.h"

namespace sl::routines::fft {
namespace {

constexpr i64 kLargestRadix = 31;

// exp(-2 pi i k / n), as a product from two tables of about the root of n cells each.
class Roots {
 public:
  Roots(Work& work, i64 n) : shift_((64 - __builtin_clzll(n)) / 2) {
    const i64 low = i64{1} << shift_, high = (n >> shift_) + 1;
    if (!(fine_ = work.take<Complex<double>>(low + high))) return;
    coarse_ = fine_ + low;
    for (i64 k = 0; k < low + high; ++k) fine_[k] = exact((k < low ? k : (k - low) * low) % n, n);
  }

  template <class T>
  [[gnu::always_inline]] Complex<T> at(i64 k) const {
    const Complex<double> z = fine_[k & ((i64{1} << shift_) - 1)] * coarse_[k >> shift_];
    return {T(z.re), T(z.im)};
  }

 private:
  // The angle is reduced in integers, to within an eighth of a turn.
  [[gnu::noinline]] static Complex<double> exact(i64 k, i64 n) {
    const i64 quarters = (8 * k + n) / (2 * n);
    const double angle = double(4 * k - quarters * n) / double(n) * 1.57079632679489661923;
    Complex<double> z = {cos(angle), -sin(angle)};
    for (i64 turn = 0; turn < quarters; ++turn) z = {z.im, -z.re};
    return z;
  }

  int shift_;
  Complex<double>*fine_, *coarse_ = nullptr;
};

inline i64 radix_of(i64 n) {
  if (n % 4 == 0) return 4;
  for (i64 p = 2; p <= kLargestRadix; ++p) {
    if (n % p == 0) return p;
  }
  return 0;
}

inline bool is_smooth(i64 n) {
  while (n > 1 && radix_of(n)) n /= radix_of(n);
  return n == 1;
}

// The least product of 2, 3 and 5 that is not below n.
inline i64 padded(i64 n) {
  i64 best = 2 * n;
  for (i64 fives = 1; fives < best; fives *= 5) {
    for (i64 odd = fives; odd < best; odd *= 3) {
      i64 length = odd;
      while (length < n) length *= 2;
      best = lesser(best, length);
    }
  }
  return best;
}

template <class T>
class Plan {
 public:
  static constexpr i64 kWidth = kVectorBytes / sizeof(T);
  using Z = Complex<Vec<T, kWidth>>;

  Plan(Work& work, i64 n) : n_(n), m_(is_smooth(n) ? n : padded(2 * n - 1)) {
    turns_ = work.take<Complex<T>>(m_ == n ? n : 2 * m_ + n);
    const Work::Scope scope(work);
    const Roots roots(work, m_);
    if (work.status) return;
    for (i64 k = 0; k < m_; ++k) turns_[k] = roots.at<T>(k);
    if (m_ == n) return;
    const Roots halves(work, 2 * n);
    Z* cells = work.take<Z>(room());
    if (work.status) return;
    chirp_ = turns_ + m_, filter_ = chirp_ + n;
    for (i64 k = 0; k < m_; ++k) cells[k] = {};
    for (i64 k = 0, square = 0; k < n; square = (square + 2 * k++ + 1) % (2 * n)) {
      chirp_[k] = halves.at<T>(square);
      cells[k].re[0] = chirp_[k].re, cells[k].im[0] = -chirp_[k].im;
      cells[(m_ - k) % m_] = cells[k];
    }
    cells = stockham(cells, cells + m_);
    for (i64 k = 0; k < m_; ++k) filter_[k] = {cells[k].re[0] / T(m_), cells[k].im[0] / T(m_)};
  }

  i64 room() const { return 2 * m_; }

  // The input is at the start of the room. It returns where the output is.
  Z* run(Z* cells) const {
    if (m_ == n_) return stockham(cells, cells + m_);
    for (i64 k = 0; k < m_; ++k) cells[k] = k < n_ ? cells[k] * chirp_[k] : Z{};
    Z* found = stockham(cells, cells + m_);
    for (i64 k = 0; k < m_; ++k) found[k] = conj(found[k] * filter_[k]);
    found = stockham(found, found == cells ? cells + m_ : cells);
    for (i64 k = 0; k < n_; ++k) found[k] = conj(found[k]) * chirp_[k];
    return found;
  }

 private:
  [[gnu::noinline]] Z* stockham(Z* from, Z* to) const {
    for (i64 left = m_, run = 1; left > 1; exchange(from, to)) {
      const i64 radix = radix_of(left), gap = m_ / radix;
      left /= radix;
      for (i64 p = 0; p < left; ++p) {
        const Z* x = from + run * p;
        Z* y = to + run * radix * p;
        radix == 4 ? by_four(x, y, run, gap, run * p) : by_prime(x, y, run, gap, run * p, radix);
      }
      run *= radix;
    }
    return from;
  }

  [[gnu::always_inline]] void by_four(const Z* x, Z* y, i64 run, i64 gap, i64 turn) const {
    const Complex<T> one = turns_[turn], two = turns_[2 * turn], three = turns_[3 * turn];
    for (const Z* end = x + run; x < end; ++x, ++y) {
      const Z even = x[0] + x[2 * gap], odd = x[gap] + x[3 * gap];
      const Z near = x[0] - x[2 * gap], far = x[gap] - x[3 * gap], turned = {far.im, -far.re};
      y[0] = even + odd;
      y[run] = (near + turned) * one;
      y[2 * run] = (even - odd) * two;
      y[3 * run] = (near - turned) * three;
    }
  }

  // Terms k and radix - k share their cosines, and have opposite sines.
  [[gnu::always_inline]] void by_prime(const Z* x, Z* y, i64 run, i64 gap, i64 turn,
                                       i64 radix) const {
    for (const Z* end = x + run; x < end; ++x, ++y) {
      if (radix == 2) {
        y[0] = x[0] + x[gap], y[run] = (x[0] - x[gap]) * turns_[turn];
        continue;
      }
      Z total = x[0];
      for (i64 k = 1; 2 * k < radix; ++k) {
        Z cosines = x[0], sines = {};
        for (i64 j = 1, angle = k; 2 * j < radix; ++j, angle += k - radix * (angle + k >= radix)) {
          const Z first = x[j * gap], second = x[(radix - j) * gap];
          cosines = cosines + (first + second) * turns_[angle * gap].re;
          sines = sines + (first - second) * turns_[angle * gap].im;
        }
        const Z turned = {-sines.im, sines.re};
        total = total + x[k * gap] + x[(radix - k) * gap];
        y[k * run] = (cosines + turned) * turns_[k * turn];
        y[(radix - k) * run] = (cosines - turned) * turns_[(radix - k) * turn];
      }
      y[0] = total;
    }
  }

  i64 n_, m_;
  Complex<T>*turns_, *chirp_ = nullptr, *filter_ = nullptr;
};

// `reader(row)` gives a function from an index to a number, and `writer(row)` one that stores.
template <class T, class Reader, class Writer>
void in_lanes(Work& work, const Plan<T>& plan, i64 rows, i64 n, Reader reader, Writer writer) {
  constexpr i64 kWidth = Plan<T>::kWidth;
  const i64 groups = (rows + kWidth - 1) / kWidth;
  if (work.status) return;
  work.status = for_each_item(work.ctx, groups, 30.0 * n * kWidth, [&](Work& own, i64 group) {
    auto* cells = own.take<typename Plan<T>::Z>(plan.room());
    if (!cells) return;
    const i64 count = lesser(kWidth, rows - group * kWidth);
    for (i64 k = 0; k < n && count < kWidth; ++k) cells[k] = {};
    // A few indices at a time, so that each lane finds the lines of the one before in the cache,
    // even where a stride puts them all in one set.
    constexpr i64 kRun = 8;
    for (i64 start = 0; start < n; start += kRun) {
      for (i64 lane = 0; lane < count; ++lane) {
        const auto read = reader(group * kWidth + lane);
        for (i64 k = start, end = lesser(n, start + kRun); k < end; ++k) {
          const Complex<T> z = read(k);
          T* parts = reinterpret_cast<T*>(cells + k) + lane;
          parts[0] = z.re, parts[kWidth] = z.im;
        }
      }
    }
    cells = plan.run(cells);
    for (i64 start = 0; start < n; start += kRun) {
      for (i64 lane = 0; lane < count; ++lane) {
        const auto write = writer(group * kWidth + lane);
        for (i64 k = start, end = lesser(n, start + kRun); k < end; ++k) {
          const T* parts = reinterpret_cast<T*>(cells + k) + lane;
          write(k, Complex<T>{parts[0], parts[kWidth]});
        }
      }
    }
  });
}

template <class T, class Reader, class Writer>
void transform(Work& work, i64 rows, i64 n, Reader reader, Writer writer) {
  i64 height = 1;
  for (i64 k = 2; k * k <= n && (n > 8192 || (n > 512 && rows < 3)); ++k) {
    if (n % k == 0) height = k;
  }
  if (height < 4) return in_lanes(work, Plan<T>(work, n), rows, n, reader, writer);
  const i64 width = n / height;
  const Plan<T> down(work, height), across(work, width);
  const Roots roots(work, n);
  Complex<T>* middle = work.take<Complex<T>>(n);
  for (i64 row = 0; row < rows && !work.status; ++row) {
    const auto read = reader(row);
    const auto write = writer(row);
    in_lanes(
        work, down, width, height,
        [=](i64 j) { return [=](i64 i) { return read(i * width + j); }; },
        [&](i64 j) {
          return
              [=, &roots](i64 i, Complex<T> z) { middle[j * height + i] = z * roots.at<T>(i * j); };
        });
    in_lanes(
        work, across, height, width,
        [=](i64 i) { return [=](i64 j) { return middle[j * height + i]; }; },
        [=](i64 i) { return [=](i64 j, Complex<T> z) { write(j * height + i, z); }; });
  }
}

template <class Made>
using RealOf = decltype(detail::by_value(*Made{}.first));

// The inverse is the conjugate of the transform of the conjugate. Each routine multiplies by
// `scale`.
template <bool, class Made>
sl_status fft(Context* ctx, bool is_inverse, double scale, const auto& a, const Made& out) {
  using T = RealOf<Made>;
  const auto from = stack<true>(a, 1);
  const auto to = stack<true>(out, 1);
  const T sign = is_inverse ? -1 : 1, factor = T(scale);
  Work work(ctx);
  const auto reader = [&](i64 row) {
    return [cells = from[row], sign](i64 k) {
      const Complex<T> z = cells.template get<T>(0, k);
      return Complex<T>{z.re, z.im * sign};
    };
  };
  const auto writer = [&](i64 row) {
    return [cells = to[row], sign, factor](i64 k, Complex<T> z) {
      cells.set(0, k, Complex<T>{z.re * factor, z.im * sign * factor});
    };
  };
  if (from.count()) transform<T>(work, from.count(), from.columns, reader, writer);
  return work.status;
}

// An even number of reals is half as many complex numbers, whose transform is then taken apart.
template <bool, class Made>
sl_status rfft(Context* ctx, double scale, const auto& a, const Made& out) {
  using T = RealOf<Made>;
  const auto from = stack<false>(a, 1);
  const auto to = stack<true>(out, 1);
  const i64 n = from.columns, half = n / 2, rows = from.count();
  const bool is_odd = n % 2;
  const T factor = T(is_odd ? scale : scale / 2);
  Work work(ctx);
  const auto reader = [&](i64 row) {
    return [cells = from[row], is_odd](i64 k) {
      if (is_odd) return Complex<T>{cells.template get<T>(0, k)};
      return Complex<T>{cells.template get<T>(0, 2 * k), cells.template get<T>(0, 2 * k + 1)};
    };
  };
  const auto writer = [&](i64 row) {
    return [cells = to[row], half, factor, is_odd](i64 k, Complex<T> z) {
      if (k <= half) cells.set(0, k, Complex<T>{z.re, is_odd && !k ? T(0) : z.im} * factor);
    };
  };
  if (rows) transform<T>(work, rows, is_odd ? n : half, reader, writer);
  if (is_odd || !rows) return work.status;
  const Roots roots(work, n);
  if (work.status) return work.status;
  share(work, rows, 10.0 * rows * n, [&](i64 begin, i64 end) {
    for (i64 row = begin; row < end; ++row) {
      const auto cells = to[row];
      const Complex<T> first = cells.template get<T>(0, 0) * T(2);
      cells.set(0, 0, Complex<T>{first.re + first.im}),
          cells.set(0, half, Complex<T>{first.re - first.im});
      for (i64 k = 1; 2 * k <= half; ++k) {
        const Complex<T> own = cells.template get<T>(0, k);
        const Complex<T> other = conj(cells.template get<T>(0, half - k));
        const Complex<T> even = own + other, odd = (own - other) * roots.at<T>(k);
        cells.set(0, half - k, conj(even - Complex<T>{odd.im, -odd.re}));
        cells.set(0, k, even + Complex<T>{odd.im, -odd.re});
      }
    }
  });
  return work.status;
}

// The imaginary parts that a real signal's transform cannot have are ignored.
template <bool, class Made>
sl_status irfft(Context* ctx, double scale, const auto& a, const Made& out) {
  using T = RealOf<Made>;
  const auto from = stack<true>(a, 1);
  const auto to = stack<false>(out, 1);
  const i64 n = to.columns, half = n / 2, rows = to.count();
  const bool is_odd = n % 2;
  const T factor = T(scale);
  Work work(ctx);
  const Roots roots(work, n);
  const auto reader = [&](i64 row) {
    return [cells = from[row], &roots, n, half, is_odd](i64 k) {
      const auto get = [&](i64 at) { return cells.template get<T>(0, at); };
      if (is_odd) return !k ? Complex<T>{get(0).re} : k <= half ? conj(get(k)) : get(n - k);
      if (!k) return Complex<T>{get(0).re + get(half).re, get(half).re - get(0).re};
      const Complex<T> own = conj(get(k)), other = get(half - k);
      const Complex<T> odd = (own - other) * roots.at<T>(k);
      return own + other + Complex<T>{odd.im, -odd.re};
    };
  };
  const auto writer = [&](i64 row) {
    return [cells = to[row], factor, is_odd](i64 k, Complex<T> z) {
      cells.set(0, is_odd ? k : 2 * k, z.re * factor);
      if (!is_odd) cells.set(0, 2 * k + 1, -z.im * factor);
    };
  };
  if (rows && !work.status) transform<T>(work, rows, is_odd ? n : half, reader, writer);
  return work.status;
}

}  // namespace
}  // namespace sl::routines::fft
