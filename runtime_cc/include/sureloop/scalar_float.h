// Float operations whose results IEEE 754 or NumPy fixes to the bit.
#pragma once

#include "sureloop/scalar_types.h"

#if defined(__FMA__) || defined(__AVX512F__) || defined(__ARM_FEATURE_FMA) || \
    defined(__FP_FAST_FMA) || defined(__CUDA_ARCH__)
#define SL_HAS_FMA 1
#else
#define SL_HAS_FMA 0
#endif

// Calls the C library's function of that name at T's precision, with no <cmath>.
#ifdef __CUDACC__
#define SL_LIBM(T, name, ...) (sizeof(T) == 4 ? T(::name##f(__VA_ARGS__)) : T(::name(__VA_ARGS__)))
#else
#define SL_LIBM(T, name, ...) \
  (sizeof(T) == 4 ? T(__builtin_##name##f(__VA_ARGS__)) : T(__builtin_##name(__VA_ARGS__)))
#endif

namespace sl {
namespace detail {

template <Float T>
inline constexpr int kFractionBits = kLaneBits<T> == 32 ? 23 : 52;

template <Float T>
inline constexpr int kExponentBias = kLaneBits<T> == 32 ? 127 : 1023;

template <Float T>
SL_FUNCTION AsUnsigned<T> bits_of(T x) {
  return bit_cast<AsUnsigned<T>>(x);
}

template <Float T>
SL_FUNCTION AsUnsigned<T> sign_bit() {
  return bits_of(splat<T>(-0.0f));
}

template <Float T>
SL_FUNCTION T infinity() {
  return splat<T>(__builtin_huge_valf());
}

}  // namespace detail

template <class T>
concept ScalarFloat = Scalar<T> && Float<T>;

template <Float T>
SL_FUNCTION T abs(T x) {
  if constexpr (Scalar<T>) {
    // Not SL_LIBM(fabs), whose unused f32 arm makes Clang warn. Compilers fold this to the same.
    return SL_LIBM(T, copysign, x, T(1));
  } else {
    return bit_cast<T>(detail::bits_of(x) & ~detail::sign_bit<T>());
  }
}

template <Float T>
SL_FUNCTION T copysign(T magnitude, T sign) {
  if constexpr (Scalar<T>) {
    return SL_LIBM(T, copysign, magnitude, sign);
  } else {
    const auto sign_bit = detail::bits_of(sign) & detail::sign_bit<T>();
    return bit_cast<T>(detail::bits_of(sl::abs(magnitude)) | sign_bit);
  }
}

template <Float T>
SL_FUNCTION Mask<T> isnan(T x) {
  return x != x;
}

template <Float T>
SL_FUNCTION Mask<T> isinf(T x) {
  return sl::abs(x) == detail::infinity<T>();
}

template <Float T>
SL_FUNCTION Mask<T> isfinite(T x) {
  return sl::abs(x) < detail::infinity<T>();
}

// Whether x truncates to a value of the scalar type Int. NaN does not.
template <Integer Int, Float T>
SL_FUNCTION Mask<T> fits(T x) {
  using F = Lane<T>;
#if defined(__SSE2__) && defined(__x86_64__) && !defined(__CUDACC__)
  // The conversion, which follows in any case, gives the least integer for what does not fit.
  if constexpr (__is_same(T, double) && __is_same(Int, i64)) {
    using Pair = double __attribute__((vector_size(16)));
    if (__builtin_ia32_cvttsd2si64(Pair{x, x}) != -__INT64_MAX__ - 1) [[likely]]
      return true;
    return x == -0x1p63;
  }
#endif
  constexpr F kHalfRange = F(u64{1} << (kLaneBits<Int> - 1));
  constexpr F kLowest = Signed<Int> ? -kHalfRange : 0;
  const Mask<T> under_top = x < kLowest + 2 * kHalfRange;
  // Where the float is too coarse to hold lowest - 1, nothing lies between that and lowest.
  if constexpr (kLowest - 1 == kLowest) return under_top & (x >= kLowest);
  return under_top & (x > kLowest - 1);
}

template <ScalarFloat T>
SL_FUNCTION T sqrt(T x) {
  return SL_LIBM(T, sqrt, x);
}

template <ScalarFloat T>
SL_FUNCTION T floor(T x) {
  return SL_LIBM(T, floor, x);
}

template <ScalarFloat T>
SL_FUNCTION T ceil(T x) {
  return SL_LIBM(T, ceil, x);
}

template <ScalarFloat T>
SL_FUNCTION T trunc(T x) {
  return SL_LIBM(T, trunc, x);
}

template <ScalarFloat T>
SL_FUNCTION T rint(T x) {
  return SL_LIBM(T, rint, x);
}

// Rounds once where the target has the instruction, and twice elsewhere.
template <ScalarFloat T>
SL_FUNCTION T fma(T a, T b, T c) {
  return SL_HAS_FMA ? SL_LIBM(T, fma, a, b, c) : a * b + c;
}

namespace detail {

// C's fmod. A quotient that fits the fraction rounds to its whole part or to one more, and a fused
// multiply-add then leaves the remainder exactly.
template <ScalarFloat T>
SL_FUNCTION T remainder(T a, T b) {
  const T size = sl::abs(b), quotient = sl::abs(a) / size;
  if (!SL_HAS_FMA || !(quotient < T(u64{1} << kFractionBits<T>)) || sl::isinf(b)) {
    return SL_LIBM(T, fmod, a, b);
  }
  const T rest = sl::fma(-sl::trunc(quotient), size, sl::abs(a));
  return sl::copysign(rest < 0 ? rest + size : rest, a);
}

// Python's `%`, from C's remainder. It takes the divisor's sign, even when it is zero.
template <Float T>
SL_FUNCTION T modulus(T remainder, T b) {
  const T moved = (remainder < 0) != (b < 0) ? remainder + b : remainder;
  return remainder == 0 ? sl::copysign(T{}, b) : moved;
}

// The quotient that goes with that, but for rounding. floor(a / b) could round up past an integer.
template <Float T>
SL_FUNCTION T near_quotient(T a, T b, T remainder) {
  const T quotient = (a - remainder) / b;
  return ((remainder != 0) & ((remainder < 0) != (b < 0))) ? quotient - 1 : quotient;
}

template <Float T>
SL_FUNCTION T whole_quotient(T ratio, T b, T near, T below) {
  const T whole = near - below > Lane<T>(0.5) ? below + 1 : below;
  return b == 0 ? ratio : near == 0 ? sl::copysign(T{}, ratio) : whole;
}

}  // namespace detail

template <ScalarFloat T>
SL_FUNCTION T mod(T a, T b) {
  return detail::modulus(detail::remainder(a, b), b);
}

template <ScalarFloat T>
SL_FUNCTION T floor_div(T a, T b) {
  const T near = detail::near_quotient(a, b, detail::remainder(a, b));
  return detail::whole_quotient(a / b, b, near, sl::floor(near));
}

}  // namespace sl
