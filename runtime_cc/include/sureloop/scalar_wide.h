// Unsigned integers of 128 bits, which compilers for 32-bit processors lack.
#pragma once

#include "sureloop/scalar_types.h"

namespace sl::detail {

#ifdef __SIZEOF_INT128__

__extension__ typedef unsigned __int128 u128;

#else

// It has only the operations that the maths functions use. A shift is by less than 128.
struct u128 {
  u64 low, high;

  SL_FUNCTION constexpr u128(u64 low_word, u64 high_word = 0) : low(low_word), high(high_word) {}
  template <class T>
  SL_FUNCTION constexpr explicit operator T() const {
    return __is_same(T, bool) ? T(low || high) : T(low);
  }

  SL_FUNCTION friend bool operator==(u128 a, u128 b) { return a.low == b.low && a.high == b.high; }
  SL_FUNCTION friend u128 operator|(u128 a, u128 b) { return {a.low | b.low, a.high | b.high}; }
  SL_FUNCTION friend u128 operator+(u128 a, u128 b) {
    return {a.low + b.low, a.high + b.high + (a.low + b.low < a.low)};
  }
  SL_FUNCTION u128 operator-() const { return u128{~low, ~high} + 1; }
  SL_FUNCTION u128 operator<<(int n) const {
    return n >= 64 ? u128{0, low << (n - 64)} : u128{low << n, high << n | low >> 1 >> (63 - n)};
  }
  SL_FUNCTION u128 operator>>(int n) const {
    return n >= 64 ? u128{high >> (n - 64)} : u128{low >> n | high << 1 << (63 - n), high >> n};
  }
  SL_FUNCTION u128 operator*(u64 factor) const {
    const u64 a = u32(low), b = low >> 32, c = u32(factor), d = factor >> 32;
    return u128{a * c, b * d + high * factor} + (u128{a * d} << 32) + (u128{b * c} << 32);
  }
};

#endif

// The quotient must fit in a word, and the divisor be at most 2^63.
SL_FUNCTION u64 wide_quotient(u128 dividend, u64 divisor) {
#if defined(__SIZEOF_INT128__) && !defined(SL_WITHOUT_LIBGCC)
  return u64(dividend / divisor);
#else
  u64 quotient = 0, rest = u64(dividend >> 64);
  for (int bit = 63; bit >= 0; --bit) {
    rest = rest << 1 | (u64(dividend) >> bit & 1);
    quotient = quotient << 1 | (rest >= divisor);
    rest -= rest >= divisor ? divisor : 0;
  }
  return quotient;
#endif
}

}  // namespace sl::detail
