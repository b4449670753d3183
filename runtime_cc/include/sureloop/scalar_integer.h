// Integer arithmetic that is defined for every operand. It wraps; the predicates say when.
#pragma once

#include "sureloop/scalar_types.h"

namespace sl {
namespace detail {

// Unsigned, and for a scalar at least as wide as int: two u16 would multiply as signed ints.
template <class T>
SL_FUNCTION auto modular(T x) {
  if constexpr (Scalar<T>) {
    return AsUnsigned<T>(x) + 0u;
  } else {
    return AsUnsigned<T>(x);
  }
}

template <SignedInteger T>
inline constexpr Lane<T> kLowest = Lane<T>(u64{1} << (kLaneBits<T> - 1));

// Only ever true at compile time, so the shortcut that it selects costs no test.
template <class T>
SL_FUNCTION bool is_known_power_of_two([[maybe_unused]] T x) {
#ifndef __CUDACC__
  if constexpr (Scalar<T>) return __builtin_constant_p(x) && x > 0 && (x & (x - 1)) == 0;
#endif
  return false;
}

template <class T>
SL_FUNCTION Mask<T> is_shift_in_range(T count) {
  return AsUnsigned<T>(count) < splat<AsUnsigned<T>>(kLaneBits<T>);
}

// Of unsigned operands. vector_division.h specialises this.
template <class U>
struct Division {
  static SL_FUNCTION U quotient(U a, U b) { return U(a / b); }
};

}  // namespace detail

template <Integer T>
SL_FUNCTION T wrapping_add(T a, T b) {
  return T(detail::modular(a) + detail::modular(b));
}

template <Integer T>
SL_FUNCTION T wrapping_sub(T a, T b) {
  return T(detail::modular(a) - detail::modular(b));
}

template <Integer T>
SL_FUNCTION T wrapping_mul(T a, T b) {
  return T(detail::modular(a) * detail::modular(b));
}

template <Integer T>
SL_FUNCTION T wrapping_neg(T x) {
  return wrapping_sub(T{}, x);
}

template <Integer T>
SL_FUNCTION T wrapping_abs(T x) {
  if constexpr (Signed<T>) return x < T{} ? wrapping_neg(x) : x;
  return x;
}

template <Integer T>
  requires Scalar<T>
SL_FUNCTION T wrapping_pow(T base, T exponent) {
  T power = 1;
  for (auto rest = AsUnsigned<T>(exponent); rest != 0; rest >>= 1) {
    if (rest & 1) power = wrapping_mul(power, base);
    base = wrapping_mul(base, base);
  }
  return power;
}

template <Integer T>
SL_FUNCTION T shift_left(T x, T count) {
  const T shifted = T(detail::modular(x) << detail::modular(T(count & (kLaneBits<T> - 1))));
  return detail::is_shift_in_range(count) ? shifted : T{};
}

template <Integer T>
SL_FUNCTION T shift_right(T x, T count) {
  const Mask<T> in_range = detail::is_shift_in_range(count);
  const T shifted = T(x >> (in_range ? count : splat<T>(kLaneBits<T> - 1)));
  if constexpr (Signed<T>) return shifted;
  return in_range ? shifted : T{};
}

// Rounds toward minus infinity. A zero divisor gives 0, since a masked-off lane may hold one.
template <Integer T>
SL_FUNCTION T floor_div(T a, T b) {
  using U = AsUnsigned<T>;
  const U divisor = U(b == T{} ? splat<T>(1) : wrapping_abs(b));
  T quotient;
  if constexpr (Signed<T>) {
    if (detail::is_known_power_of_two(b)) return T(T(a & wrapping_neg(b)) / b);
    // For a < 0 < b, floor(a / b) is ~(~a / b). One unsigned division then covers every sign and
    // cannot trap, and a constant divisor turns it into a multiplication.
    const T dividend = b < T{} ? wrapping_neg(a) : a;
    const T negative = b < T{} ? T(a > T{} ? splat<T>(-1) : T{}) : T(a >> (kLaneBits<T> - 1));
    quotient = T(T(detail::Division<U>::quotient(U(dividend ^ negative), divisor)) ^ negative);
  } else {
    quotient = T(detail::Division<U>::quotient(U(a), divisor));
  }
  return b == T{} ? T{} : quotient;
}

// Takes the divisor's sign. A zero divisor gives 0.
template <Integer T>
SL_FUNCTION T mod(T a, T b) {
  if (detail::is_known_power_of_two(b)) return T(a & (b - 1));
#if defined(__CUDA_ARCH__) || defined(SURELOOP_EMULATE)
  // A GPU has no instruction for this, and an index that wraps around is seldom far outside.
  if constexpr (SignedInteger<T> && sizeof(T) == 8 && Scalar<T>) {
    if (b > 0 && a >= -b && (a < b || a - b < b)) return a < 0 ? a + b : a < b ? a : a - b;
  }
#endif
  const T remainder = wrapping_sub(a, wrapping_mul(floor_div(a, b), b));
  return b == T{} ? T{} : remainder;
}

// A host scalar reads the processor's overflow flag; vectors and CUDA have none.
template <SignedInteger T>
SL_FUNCTION Mask<T> add_overflows(T a, T b) {
  T sum = wrapping_add(a, b);
#ifndef __CUDACC__
  if constexpr (Scalar<T>) return __builtin_add_overflow(a, b, &sum);
#endif
  return ((a ^ sum) & (b ^ sum)) < T{};
}

template <SignedInteger T>
SL_FUNCTION Mask<T> sub_overflows(T a, T b) {
  T difference = wrapping_sub(a, b);
#ifndef __CUDACC__
  if constexpr (Scalar<T>) return __builtin_sub_overflow(a, b, &difference);
#endif
  return ((a ^ b) & (a ^ difference)) < T{};
}

template <SignedInteger T>
  requires Scalar<T>
SL_FUNCTION bool mul_overflows(T a, T b) {
#ifdef __CUDACC__
  return __int128{a} * b != wrapping_mul(a, b);
#else
  // A product by a constant is often a shift and an add, which need not wait for this test.
  constexpr T kLeast = detail::kLowest<T>, kMost = ~kLeast;
  if (__builtin_constant_p(a) && a > 0) return b < kLeast / a || b > kMost / a;
  if (__builtin_constant_p(b) && b > 0) return a < kLeast / b || a > kMost / b;
  T product;
  return __builtin_mul_overflow(a, b, &product);
#endif
}

// Also says whether abs overflows.
template <SignedInteger T>
SL_FUNCTION Mask<T> neg_overflows(T x) {
  return x == splat<T>(detail::kLowest<T>);
}

template <SignedInteger T>
SL_FUNCTION Mask<T> floor_div_overflows(T a, T b) {
  const Mask<T> lowest = neg_overflows(a);
  return lowest & (b == splat<T>(-1));
}

template <SignedInteger T>
  requires Scalar<T>
SL_FUNCTION bool pow_overflows(T base, T exponent) {
  T power = 1;
  for (auto rest = AsUnsigned<T>(exponent); rest != 0; rest >>= 1) {
    if (rest & 1) {
      if (mul_overflows(power, base)) return true;
      power = wrapping_mul(power, base);
    }
    // The last square is never used, so it may overflow.
    if (rest > 1 && mul_overflows(base, base)) return true;
    base = wrapping_mul(base, base);
  }
  return false;
}

template <SignedInteger T>
SL_FUNCTION Mask<T> shift_left_overflows(T x, T count) {
  return shift_right(shift_left(x, count), count) != x;
}

// 0 <= index < length, in one comparison where the length is the same throughout a loop.
SL_FUNCTION bool is_index(i64 index, i64 length) {
  return u64(index) < u64(length < 0 ? 0 : length);
}

// An index that is negative counts from the end. Few are, so a branch beats a conditional move.
SL_FUNCTION i64 from_either_end(i64 index, i64 length) {
#ifndef __CUDACC__
  if (__builtin_expect_with_probability(is_index(index, length), true, 0.9999)) return index;
#endif
  return index < 0 ? wrapping_add(index, length) : index;
}

}  // namespace sl
