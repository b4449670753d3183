// sin, cos and tan, for scalars and vectors. A lane's own size decides how it is reduced, so its
// neighbours change only how long that takes.
#pragma once

#include "sureloop/maths_polynomial.h"
#include "sureloop/scalar_wide.h"

namespace sl {
namespace detail {

template <class F>
struct TrigConstants;

// kHalfPi adds up to pi / 2. Up to kNear, the quarter turns times its first three parts are exact.
// For |r| <= pi / 4:
//   sin(r) = r + r^3 kSin(r^2)
//   cos(r) = 1 - r^2 / 2 + r^4 kCos(r^2)
template <>
struct TrigConstants<f32> {
  static constexpr f32 kNear = 0x1p12f;
  static constexpr f32 kHalfPi[] = {0x1.922p0f, -0x1.2cp-18f, 0x1.11p-26f, 0x1.68c234p-39f};
  static constexpr f32 kSin[] = {-0.00019518187f, 0.008332189f, -0.16666655f};
  static constexpr f32 kCos[] = {2.4432713e-05f, -0.0013887312f, 0.041666646f};
};

template <>
struct TrigConstants<f64> {
  static constexpr f64 kNear = 0x1p24;
  static constexpr f64 kHalfPi[] = {0x1.921fb54p0, 0x1.10b462p-30, -0x1.cb3b39ap-55,
                                    0x1.45c06e0e68948p-86};
  static constexpr f64 kSin[] = {1.5895777969778398e-10, -2.5050740094828138e-08,
                                 2.7557313572267565e-06, -0.00019841269829441938,
                                 0.008333333333321912,   -0.1666666666666663};
  static constexpr f64 kCos[] = {-1.135886077615009e-11, 2.087570774116818e-09,
                                 -2.755731423465689e-07, 2.4801587289057997e-05,
                                 -0.0013888888888873405, 0.041666666666666595};
};

// 2 / pi in binary. The point follows the first word.
inline constexpr u64 kTwoOverPi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
    0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
    0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

// The angle quarters pi / 2 + high + low, with |high| about pi / 4 at most.
template <Float T>
struct Angle {
  AsUnsigned<T> quarters;  // Only its two low bits count.
  T high;
  T low;
};

// Cody and Waite's reduction, for 0 <= x <= kNear.
template <bool Fused, Float T>
SL_FUNCTION Angle<T> near_angle(T x) {
  const auto& kHalfPi = SL_TABLE(TrigConstants<Lane<T>>::kHalfPi);
  constexpr Lane<T> kTurnsPerUnit = Lane<T>(0.6366197723675814);
  const T rounded = multiply_add<Fused>(x, splat<T>(kTurnsPerUnit), splat<T>(kUnitSpacing<T>));
  const T n = rounded - kUnitSpacing<T>;
  const T coarse = multiply_add<Fused>(n, splat<T>(-kHalfPi[0]), x);
  const T exact = multiply_add<Fused>(n, splat<T>(-kHalfPi[1]), coarse);
  const T high = multiply_add<Fused>(n, splat<T>(-kHalfPi[2]), exact);
  const T lost = multiply_add<Fused>(n, splat<T>(-kHalfPi[2]), exact - high);
  return {bits_of(rounded), high, multiply_add<Fused>(n, splat<T>(-kHalfPi[3]), lost)};
}

// Payne and Hanek's reduction, for x >= 1. It multiplies by only those 192 bits of 2 / pi that
// give neither whole turns nor a negligible part of one.
template <ScalarFloat T>
SL_HOST_DEVICE __attribute__((noinline, const)) Angle<T> huge_angle(T x) {
  if (sl::isinf(x)) return {0, not_a_number<T>(), 0};
  const u64 bits = bits_of(f64{x}), mantissa = (bits << 11 | u64{1} << 63) >> 11;
  const int first_bit = int(bits >> 52) - 1013;
  const auto times_word = [&](int i) {
    const u64* words = SL_TABLE(kTwoOverPi) + first_bit / 64 + i;
    return u128{mantissa} * u64((u128{words[0]} << 64 | words[1]) >> (64 - first_bit % 64));
  };
  const u128 turns = (times_word(0) << 64) + times_word(1) + (times_word(2) >> 64);
  const bool rounds_up = u64(turns >> 125) & 1;
  const u128 fraction = rounds_up ? -(turns << 2) : turns << 2;
  // No f64 is within 2^-62 quarter turns of a whole number of them, so the top word is not 0.
#ifdef __CUDA_ARCH__
  const int zeros = __clzll(u64(fraction >> 64));
#else
  const int zeros = __builtin_clzll(u64(fraction >> 64));
#endif
  constexpr u64 kHalfPi = 0xc90fdaa22168c235;
  const u64 radians = u64(((fraction << zeros) >> 64) * kHalfPi >> 64);
  const T unit = T(rounds_up ? -0x1p-63 : 0x1p-63) / T(u64{1} << zeros);
  const u64 low = radians & (~u64{0} >> (kFractionBits<T> + 1));
  return {AsUnsigned<T>(u64(turns >> 126) + rounds_up), T(radians - low) * unit, T(low) * unit};
}

// For 0 <= x <= the kNear of f64. Halves of an f32 vector widen without outgrowing a register.
template <bool Halve = true, Float T>
SL_FUNCTION Angle<T> angle_in_f64(T x) {
  if constexpr (kLaneBits<T> == 64) {
    return near_angle<false>(x);
  } else if constexpr (Halve && kLanes<T> > 2) {
    const auto a = angle_in_f64<false>(low_half(x)), b = angle_in_f64<false>(high_half(x));
    return {join(a.quarters, b.quarters), join(a.high, b.high), join(a.low, b.low)};
  } else {
    using Wide = WithLane<T, f64>;
    const auto [quarters, high, low] = near_angle<false>(cast<Wide>(x));
    const Wide kept = leading<Wide, kFractionBits<T> + 1>(high);
    return {cast<AsUnsigned<T>>(quarters), cast<T>(kept), cast<T>((high - kept) + low)};
  }
}

template <Float T>
SL_FUNCTION Angle<T> any_angle(T x) {
  Angle<T> angle = angle_in_f64(x);
  const Mask<T> is_huge = x > Lane<T>(TrigConstants<f64>::kNear);
  if (!any(is_huge)) return angle;
  if constexpr (Scalar<T>) {
    return huge_angle(x);
  } else {
    for (int i = 0; i < kLanes<T>; ++i) {
      if (!is_huge[i]) continue;
      const auto [quarters, high, low] = huge_angle<Lane<T>>(x[i]);
      angle.quarters[i] = quarters, angle.high[i] = high, angle.low[i] = low;
    }
    return angle;
  }
}

// In bits, since a scalar's branch would be taken at random and SSE2 cannot compare 64-bit lanes.
template <Float T>
SL_FUNCTION T by_parity(AsUnsigned<T> n, T if_odd, T if_even) {
  if constexpr (sizeof(T) == 64) return (n & 1) != 0 ? if_odd : if_even;
  return bit_cast<T>(bits_of(if_even) ^ ((bits_of(if_even) ^ bits_of(if_odd)) & -(n & 1)));
}

enum class Ratio { kSine, kCosine, kTangent };

// Of x, given the angle of |x|.
template <Ratio Which, bool Fused, Float T>
SL_FUNCTION T ratio_at(T x, AsUnsigned<T> quarters, T r, T low) {
  using C = TrigConstants<Lane<T>>;
  const T square = r * r;
  const T sine = r + multiply_add<Fused>(r * square, horner<Fused>(square, SL_TABLE(C::kSin)), low);
  const T series =
      multiply_add<Fused>(square, horner<Fused>(square, SL_TABLE(C::kCos)), splat<T>(-0.5f));
  const T cosine = 1 + multiply_add<Fused>(square, series, -r * low);
  const T rise = by_parity(quarters, cosine, sine), run = by_parity(quarters, sine, cosine);
  constexpr int kTop = kLaneBits<T> - 1;
  if constexpr (Which == Ratio::kSine)
    return flip_sign(rise, (quarters << (kTop - 1)) ^ bits_of(x));
  if constexpr (Which == Ratio::kCosine) return flip_sign(run, (quarters + 1) << (kTop - 1));
  return flip_sign(rise / run, (quarters << kTop) ^ bits_of(x));
}

template <Ratio Which, Float T>
SL_HOST_DEVICE __attribute__((noinline, const)) T far_ratio(T x) {
  const auto [quarters, high, low] = any_angle(sl::abs(x));
  return ratio_at<Which, false>(x, quarters, high, low);
}

// The branch comes last, so that the compiler shares the rest between sin(x) and cos(x).
template <Ratio Which, bool Fused, Float T>
SL_FUNCTION T trigonometric(T x) {
  const auto [quarters, high, low] = near_angle<Fused>(sl::abs(x));
  const T near = ratio_at<Which, Fused>(x, quarters, high, low);
  const Mask<T> is_far = sl::abs(x) > TrigConstants<Lane<T>>::kNear;
  if (__builtin_expect(any(is_far), false)) return select(is_far, far_ratio<Which>(x), near);
  return near;
}

}  // namespace detail

template <bool Fused = false, Float T>
SL_FUNCTION T sin(T x) {
  return detail::trigonometric<detail::Ratio::kSine, Fused>(x);
}

template <bool Fused = false, Float T>
SL_FUNCTION T cos(T x) {
  return detail::trigonometric<detail::Ratio::kCosine, Fused>(x);
}

template <bool Fused = false, Float T>
SL_FUNCTION T tan(T x) {
  return detail::trigonometric<detail::Ratio::kTangent, Fused>(x);
}

}  // namespace sl
