// Matrices of doubles, real or complex, with their products and triangular solves.
#pragma once

#include "sureloop/routine.h"

namespace sl::routines {
namespace {

using Doubles = Vec<double, kVectorBytes / 8>;
constexpr i64 kDoubles = kVectorBytes / 8;
// A matrix of up to this order is not blocked, and so needs no memory for packing.
constexpr i64 kSmallOrder = 16;

template <class T>
constexpr i64 kParts = sizeof(T) / sizeof(double);

[[gnu::always_inline]] inline Doubles multiply_add(Doubles a, Doubles b, Doubles c) {
#if defined(__FMA__) || defined(__aarch64__)
  return fma(a, b, c);
#else
  return a * b + c;
#endif
}

inline double real(double x) { return x; }
inline double real(Complex<double> z) { return z.re; }
inline double imag(double) { return 0; }
inline double imag(Complex<double> z) { return z.im; }
// It is within a factor of two of the absolute value, and picks LAPACK's pivots.
inline double size_of(auto z) { return abs(real(z)) + abs(imag(z)); }
inline double with_sign(double size, double sign) { return __builtin_copysign(size, sign); }

inline double length(double a, double b) {
  if (const double sum = a * a + b * b; sum > 0x1p-900 && sum < 0x1p900) return sqrt(sum);
  const double scale = abs(a) + abs(b) > 1 ? 0x1p-600 : 0x1p600;
  return sqrt(a * scale * (a * scale) + b * scale * (b * scale)) / scale;
}

// y += factor x
template <class T>
[[gnu::always_inline]] inline void add_multiple(T* y, T factor, const T* x, i64 count) {
  i64 i = 0;
  if constexpr (kParts<T> == 1) {
    for (; i + kDoubles <= count; i += kDoubles) {
      store(y + i, load<Doubles>(y + i) + load<Doubles>(x + i) * factor);
    }
  }
  for (; i < count; ++i) y[i] = y[i] + x[i] * factor;
}

// It conjugates x.
template <class T>
[[gnu::always_inline]] inline T dot(const T* x, const T* y, i64 count) {
  i64 i = 0;
  T total{};
  if constexpr (kParts<T> == 1) {
    if (count >= 2 * kDoubles) {
      Doubles even{}, odd{};
      for (; i + 2 * kDoubles <= count; i += 2 * kDoubles) {
        even = multiply_add(load<Doubles>(x + i), load<Doubles>(y + i), even);
        odd = multiply_add(load<Doubles>(x + i + kDoubles), load<Doubles>(y + i + kDoubles), odd);
      }
      for (i64 lane = 0; lane < kDoubles; ++lane) total += even[lane] + odd[lane];
    }
  }
  for (; i < count; ++i) total = total + conj(x[i]) * y[i];
  return total;
}

template <class T>
struct Matrix {
  T* first;
  i64 rows, columns, down, across;
  bool is_conjugate = false;

  // Rows whose starts are a power of two apart would share few lines of the cache.
  static Matrix by_rows(Work& work, i64 rows, i64 columns) {
    const i64 down = columns > 32 ? (columns + 7) / 16 * 16 + 8 : columns;
    return {work.take<T>(rows, down), rows, columns, down, 1};
  }
  static Matrix by_columns(Work& work, i64 rows, i64 columns) {
    return by_rows(work, columns, rows).transposed();
  }

  [[gnu::always_inline]] T& operator()(i64 i, i64 j) const { return first[i * down + j * across]; }
  [[gnu::always_inline]] T get(i64 i, i64 j) const {
    return is_conjugate ? conj((*this)(i, j)) : (*this)(i, j);
  }
  Matrix block(i64 i, i64 j, i64 height, i64 width) const {
    return {first + i * down + j * across, height, width, down, across, is_conjugate};
  }
  Matrix from(i64 i, i64 j) const { return block(i, j, rows - i, columns - j); }
  Matrix transposed() const { return {first, columns, rows, across, down, is_conjugate}; }
  Matrix adjoint() const { return {first, columns, rows, across, down, !is_conjugate}; }
  Matrix upside_down() const {
    return {first + (rows - 1) * down, rows, columns, -down, across, is_conjugate};
  }

  // Calls `visit(i, j)` in tiles, which suits a source or a target in either order.
  [[gnu::always_inline]] void for_each(auto visit) const {
    for (i64 left = 0; left < columns; left += 64) {
      for (i64 i = 0; i < rows; ++i) {
        for (i64 j = left, end = lesser(columns, left + 64); j < end; ++j) visit(i, j);
      }
    }
  }
  [[gnu::always_inline]] void fill(auto cell) const {
    for_each([&](i64 i, i64 j) { (*this)(i, j) = cell(i, j); });
  }
  void fill_with_identity() const {
    fill([](i64 i, i64 j) { return T{double(i == j)}; });
  }
  void read(const auto& given) const {
    fill([&](i64 i, i64 j) { return given.get(i, j); });
  }
  void write(const auto& made) const {
    for_each([&](i64 i, i64 j) { made.set(i, j, get(i, j)); });
  }
};

// A complex product is a real one of twice the depth and width, where x + iy on the right side
// becomes the block [x y; -y x].
template <class T>
class Product {
 public:
  static constexpr i64 kHeight = kDoubles == 8 ? 8 : 6, kWidth = 2 * kDoubles;
  static constexpr i64 kDepth = 192, kPanel = 384, kP = kParts<T>;

  static void run(Work& work, Matrix<T> c, Matrix<T> a, Matrix<T> b, double sign, bool is_upper) {
    const Work::Scope scope(work);
    const i64 width = lesser(c.columns, kPanel / kP), depth = lesser(a.columns, kDepth / kP);
    double* packed = work.take<double>(width * kP + kWidth, depth * kP);
    for (i64 j = 0; j < c.columns && packed; j += width) {
      const i64 wide = lesser(width, c.columns - j), strips = (wide * kP + kWidth - 1) / kWidth;
      const i64 rows = is_upper ? lesser(c.rows, j + wide) : c.rows;
      for (i64 p = 0; p < a.columns; p += depth) {
        const i64 deep = lesser(depth, a.columns - p);
        share(work, strips, 0.5 * wide * deep * kP * kP,
              [&](i64 begin, i64 end) { pack(b.block(p, j, deep, wide), packed, begin, end); });
        const double cost = 0.1 * rows * wide * deep * kP * kP;
        share(work, (rows + kHeight - 1) / kHeight, cost, [&](i64 begin, i64 end) {
          for (i64 i = begin * kHeight; i < end * kHeight; i += kHeight) {
            const i64 high = lesser(kHeight, rows - i), skipped = is_upper && i > j ? i - j : 0;
            add(c.block(i, j, high, wide), a.block(i, p, high, deep), packed, sign, skipped);
          }
        });
      }
    }
  }

 private:
  [[gnu::noinline]] static void pack(Matrix<T> b, double* packed, i64 begin, i64 end) {
    for (i64 strip = begin; strip < end; ++strip) {
      const i64 left = strip * kWidth / kP, wide = lesser(kWidth / kP, b.columns - left);
      T* to = reinterpret_cast<T*>(packed + strip * kWidth * b.rows * kP);
      for (i64 p = 0; p < b.rows; ++p, to += kWidth) {
        if (kP == 1 && b.across == 1 && wide == kWidth) {
          __builtin_memcpy(to, &b(p, left), kWidth * sizeof(double));
          continue;
        }
        for (i64 j = 0; j < kWidth / kP; ++j) {
          to[j] = j < wide ? b.get(p, left + j) : T{};
          if constexpr (kP == 2) to[kWidth / 2 + j] = {-to[j].im, to[j].re};
        }
      }
    }
  }

  [[gnu::noinline]] static void add(Matrix<T> c, Matrix<T> a, const double* packed, double sign,
                                    i64 skipped) {
    double rows[kHeight][kDepth];
    const i64 depth = a.columns * kP, width = c.columns * kP;
    for (i64 i = 0; i < kHeight; ++i) {
      const i64 own = lesser(i, a.rows - 1);
      if (a.across == 1 && (kP == 1 || !a.is_conjugate)) {
        __builtin_memcpy(rows[i], &a(own, 0), depth * sizeof(double));
        continue;
      }
      for (i64 p = 0; p < a.columns; ++p) {
        rows[i][p * kP + kP - 1] = imag(a.get(own, p)), rows[i][p * kP] = real(a.get(own, p));
      }
    }
    for (i64 left = skipped * kP / kWidth * kWidth; left < width; left += kWidth) {
      Doubles sums[kHeight][2] = {};
      const double* strip = packed + left * depth;
      for (i64 p = 0; p < depth; ++p, strip += kWidth) {
        const Doubles low = load<Doubles>(strip), high = load<Doubles>(strip + kDoubles);
#pragma GCC unroll 8
        for (i64 i = 0; i < kHeight; ++i) {
          sums[i][0] = multiply_add(splat<Doubles>(rows[i][p]), low, sums[i][0]);
          sums[i][1] = multiply_add(splat<Doubles>(rows[i][p]), high, sums[i][1]);
        }
      }
      double tile[kHeight][kWidth];
#pragma GCC unroll 8
      for (i64 i = 0; i < kHeight; ++i)
        store(tile[i], sums[i][0]), store(tile[i] + kDoubles, sums[i][1]);
      for (i64 i = 0; i < c.rows; ++i) {
        double* row = reinterpret_cast<double*>(&c(i, 0)) + left;
        add_multiple(row, sign, tile[i], lesser(kWidth, width - left));
      }
    }
  }
};

// c += sign a b. With `is_upper`, c is by rows, and its cells below the diagonal may be left out.
template <class T>
[[gnu::noinline]] void add_product(Work& work, Matrix<T> c, Matrix<T> a, Matrix<T> b, double sign,
                                   bool is_upper = false) {
  if (c.across != 1) return add_product(work, c.transposed(), b.transposed(), a.transposed(), sign);
  const bool is_small =
      c.rows <= kSmallOrder && c.columns <= kSmallOrder && a.columns <= kSmallOrder;
  if (c.columns == 1 && c.down == 1 && a.across == 1 && b.down == 1 && kParts<T> == 1) {
    for (i64 i = 0; i < c.rows; ++i) c(i, 0) = c(i, 0) + dot(&a(i, 0), b.first, a.columns) * sign;
  } else if (!is_small && c.rows && c.columns && a.columns) {
    Product<T>::run(work, c, a, b, sign, is_upper);
  } else {
    c.for_each([&](i64 i, i64 j) {
      T total{};
      for (i64 p = 0; p < a.columns; ++p) total = total + a.get(i, p) * b.get(p, j);
      c(i, j) = c(i, j) + total * sign;
    });
  }
}

// Replaces b, which is by rows, with the solution. Only the lower triangle of `low` is read.
template <class T>
[[gnu::noinline]] void solve_lower(Work& work, Matrix<T> low, Matrix<T> b, bool has_unit_diagonal) {
  const i64 n = low.rows, half = (n / 2 + 7) / 8 * 8;
  if (n > kSmallOrder) {
    solve_lower(work, low.block(0, 0, half, half), b.block(0, 0, half, b.columns),
                has_unit_diagonal);
    add_product(work, b.from(half, 0), low.block(half, 0, n - half, half),
                b.block(0, 0, half, b.columns), -1);
    return solve_lower(work, low.from(half, half), b.from(half, 0), has_unit_diagonal);
  }
  share(work, (b.columns + 63) / 64, 0.3 * n * n * b.columns, [&](i64 begin, i64 end) {
    for (i64 left = 64 * begin; left < 64 * end; left += 64) {
      const i64 count = lesser(64, b.columns - left);
      for (i64 i = 0; i < n; ++i) {
        T* row = &b(i, left);
        for (i64 p = 0; p < i; ++p) add_multiple(row, -low.get(i, p), &b(p, left), count);
        if (has_unit_diagonal) continue;
        const T pivot = low.get(i, i);
        i64 j = 0;
        if constexpr (kParts<T> == 1) {
          for (; j + kDoubles <= count; j += kDoubles)
            store(row + j, load<Doubles>(row + j) / pivot);
        }
        for (; j < count; ++j) row[j] = row[j] / pivot;
      }
    }
  });
}

template <class T>
void solve_upper(Work& work, Matrix<T> up, Matrix<T> b, bool has_unit_diagonal) {
  const Matrix<T> turned = up.upside_down().transposed().upside_down().transposed();
  if (up.rows) solve_lower(work, turned, b.upside_down(), has_unit_diagonal);
}

// The power of two that brings the largest cell near 1, if it is far from that. 0 if one is not
// finite.
template <class T>
double normalise(Matrix<T> a) {
  double largest = 0, probe = 0;
  a.for_each([&](i64 i, i64 j) {
    const double size = abs(real(a(i, j))) / 2 + abs(imag(a(i, j))) / 2;
    largest = size > largest ? size : largest, probe += size * 0;
  });
  if (probe != 0) return 0;
  double scale = 1;
  while (largest * scale > 0x1p100) scale *= 0x1p-100;
  while (largest * scale < 0x1p-100 && scale < 0x1p1000) scale *= 0x1p100;
  if (scale != 1) a.fill([&](i64 i, i64 j) { return a(i, j) * scale; });
  return scale;
}

}  // namespace
}  // namespace sl::routines
