// Python's int / int.
#pragma once

#include "sureloop/scalar_float.h"
#include "sureloop/scalar_integer.h"
#include "sureloop/scalar_types.h"
#include "sureloop/scalar_wide.h"

namespace sl {
namespace detail {

// Whether either lies outside [-2^53, 2^53), where f64 holds every integer.
template <class T>
SL_FUNCTION Mask<T> either_is_long(T a, T b) {
  constexpr u64 kLimit = u64{1} << 53;
  return ((modular(a) + kLimit) | (modular(b) + kLimit)) >= 2 * kLimit;
}

// a / b for magnitudes from 1 to 2^63, rounded once.
SL_FUNCTION f64 long_ratio(u64 a, u64 b) {
  constexpr int kFraction = kFractionBits<f64>;
  // Scale the quotient to at least 56 bits. Its lowest then lies below the one that rounds, and
  // can stand for the remainder.
  const int excess = int(bits_of(f64(a)) >> kFraction) - int(bits_of(f64(b)) >> kFraction);
  const int shift = excess < 58 ? 58 - excess : 0;
  const u128 scaled = u128{a} << shift;
  const u64 quotient = wide_quotient(scaled, b);
  const bool is_inexact = u128{quotient} * b != scaled;
  return f64(quotient | is_inexact) * bit_cast<f64>(u64(kExponentBias<f64> - shift) << kFraction);
}

}  // namespace detail

// Correctly rounded, which f64(a) / f64(b) is not above 2^53. A zero divisor gives infinity or NaN.
SL_FUNCTION f64 ratio(i64 a, i64 b) {
  if (!detail::either_is_long(a, b) || a == 0 || b == 0) [[likely]] {
    return f64(a) / f64(b);
  }
  const f64 magnitude = detail::long_ratio(u64(wrapping_abs(a)), u64(wrapping_abs(b)));
  return (a < 0) != (b < 0) ? -magnitude : magnitude;
}

}  // namespace sl
