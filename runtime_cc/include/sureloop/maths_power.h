// pow and hypot, for scalars and vectors.
#pragma once

#include "sureloop/maths_exponential.h"

namespace sl {
namespace detail {

// For |s| <= 3 - 2 sqrt(2), to the precision that pow needs in f32 and in f64:
//   2 atanh(s) = 2 s + s^3 kShortAtanh(s^2) = 2 s + 2 s^3 / 3 + s^5 kLongAtanh(s^2)
inline constexpr f64 kShortAtanh[] = {0.235858529958272, 0.2853708576003017, 0.4000033938725157,
                                      0.6666666562139427};
inline constexpr f64 kLongAtanh[] = {0.11998668098298614, 0.11673548379394434, 0.13336386666671043,
                                     0.15384554854021187, 0.18181818903969998, 0.22222222217217757,
                                     0.2857142857144668,  0.39999999999999974};

template <Float T>
SL_FUNCTION Parts<T> times_log_in_f64(T y, T exponent, T mantissa) {
  using Wide = WithLane<T, f64>;
  const Wide f = cast<Wide>(mantissa) - 1;
  const Wide s = f / (f + 2);
  const Wide log_of_mantissa = s * (2 + s * s * horner<false>(s * s, SL_TABLE(kShortAtanh)));
  const Wide product =
      cast<Wide>(y) * (cast<Wide>(exponent) * 0.6931471805599453 + log_of_mantissa);
  const Wide high = leading<Wide, kFractionBits<T> + 1>(product);
  return {cast<T>(high), cast<T>(product - high)};
}

// y log(x), for a positive finite x. exp magnifies its error up to 745 times, hence the two parts.
template <bool Fused, Float T>
  requires(kLaneBits<T> == 32)
SL_FUNCTION Parts<T> times_log(T y, T x) {
  const auto [exponent, mantissa] = split_log(x);
  if constexpr (kLanes<T> <= 2) {
    return times_log_in_f64(y, exponent, mantissa);
  } else {
    const auto a = times_log_in_f64(low_half(y), low_half(exponent), low_half(mantissa));
    const auto b = times_log_in_f64(high_half(y), high_half(exponent), high_half(mantissa));
    return {join(a.high, b.high), join(a.low, b.low)};
  }
}

template <bool Fused, Float T>
  requires(kLaneBits<T> == 64)
SL_FUNCTION Parts<T> times_log(T y, T x) {
  using C = Constants<f64>;
  const auto [exponent, mantissa] = split_log(x);
  // log(1 + f) = 2 atanh(s) + 2 atanh(d), where s is so short that its cube is exact and d is tiny.
  const T f = mantissa - 1, f_high = leading(f);
  const T s = leading<T, 17>(f / (f + 2));
  const T d = (((f - 2 * s) - s * f_high) - s * (f - f_high)) / ((f + 2) - s * f);
  const T square = s * s, cube = square * s;
  const T cubic_term = leading(cube * (2.0 / 3));
  const T small = ((2 * cube - 3 * cubic_term) + 2 * d * d * d) * (1.0 / 3) + 2 * d;
  const T rest =
      multiply_add<Fused>(cube * square, paired_horner<Fused>(square, SL_TABLE(kLongAtanh)),
                          exponent * C::kLn2Low + small);
  const T whole = exponent * C::kLn2High;
  const T high = leading(whole + 2 * s + cubic_term + rest);
  const T low = (whole - high) + 2 * s + cubic_term + rest;
  const T y_high = leading(y);
  return {y_high * high, multiply_add<Fused>(y - y_high, high, y * low)};
}

// Off by less than half an ulp before its last rounding, so a power that T can hold is exact.
template <bool Fused, Float T>
SL_FUNCTION T exp_of_parts(Parts<T> x) {
  using C = Constants<Lane<T>>;
  const T high = clamp(x.high, C::kExpLowest, C::kExpHighest);
  const T low = high == x.high ? x.low : T{};
  const Exponent<T> n = nearest_exponent<Fused, 2 * kExponentBias<T>>(high);
  const T coarse = multiply_add<Fused>(n.value, splat<T>(-C::kLn2High), high);
  const T fine = multiply_add<Fused>(n.value, splat<T>(-C::kLn2Low), low);
  const Parts<T> r = exact_sum(coarse, fine), linear = exact_sum(splat<T>(1), r.high);
  const T lost = multiply_add<Fused>(r.low, linear.high, linear.low);
  const T rest =
      multiply_add<Fused>(r.high * r.high, horner<Fused>(r.high, SL_TABLE(C::kExp)), lost);
  return scaled(linear.high + rest, n);
}

}  // namespace detail

template <bool Fused = false, Float T>
SL_FUNCTION T pow(T x, T y) {
  using namespace detail;
  // Beyond this every power is even, and gives 0, 1 or infinity.
  constexpr Lane<T> kHugePower = 0x1p70;
  const T base = sl::abs(x), one = splat<T>(1);
  const T regular = exp_of_parts<Fused>(times_log<Fused>(clamp(y, -kHugePower, kHugePower), base));
  // The rest changes nothing for a positive x and finite operands.
  const T sum = base + sl::abs(y);
  const T bound = x > 0 ? infinity<T>() : T{};
  if (!any((sum < bound) == 0)) return regular;

  const T of_zero = y < 0 ? infinity<T>() : T{}, of_infinity = y < 0 ? T{} : infinity<T>();
  const T of_finite = base == 0 ? of_zero : regular;
  const T magnitude = base == infinity<T>() ? of_infinity : of_finite;

  // Adding rounds |y| to an integer, whose parity is then the last bit.
  const T power = sl::abs(y) < 2 * kUnitSpacing<T> ? sl::abs(y) : T{};
  const T rounder = power < kUnitSpacing<T> ? splat<T>(kUnitSpacing<T>) : T{};
  const T rounded = power + rounder;
  const T whole_power = flip_sign(magnitude, bits_of(x) & (bits_of(rounded) << (kLaneBits<T> - 1)));
  const T finite_x = base == infinity<T>() ? one : x;
  const T fractional_power = finite_x < 0 ? not_a_number<T>() : magnitude;
  const T of_numbers = rounded - rounder == power ? whole_power : fractional_power;

  const T result = sum != sum ? sum : of_numbers;
  const T unless_one = y == 0 ? one : result;
  return x == 1 ? one : unless_one;
}

template <bool Fused = false, Float T>
SL_FUNCTION T hypot(T x, T y) {
  // Scaling keeps the larger square from overflowing or turning subnormal.
  constexpr Lane<T> kLarge = kLaneBits<T> == 32 ? 0x1p47 : 0x1p383, kScale = 2 * kLarge * kLarge;
  const T a = sl::abs(x), b = sl::abs(y), larger = sl::max(a, b), one = splat<T>(1);
  const T unless_large = larger < 1 / kLarge ? splat<T>(kScale) : one;
  const T scale = larger > kLarge ? splat<T>(1 / kScale) : unless_large;
  const T inverse = bit_cast<T>(2 * detail::bits_of(one) - detail::bits_of(scale));
  const T p = a * scale, q = b * scale;
  const T length = sl::sqrt(detail::multiply_add<Fused>(p, p, q * q)) * inverse;
  // Infinity wins over NaN.
  const T unless_a = b == detail::infinity<T>() ? b : length;
  return a == detail::infinity<T>() ? a : unless_a;
}

namespace detail {

// cbrt(1 + t), for 1 + t from sqrt(1/2) to sqrt(2), to 24 bits.
template <class F>
struct CbrtConstants {
  static constexpr F kGuess[] = {
      F(0.0151208492), F(-0.026071324), F(0.0310613396), F(-0.0410300886),
      F(0.0616837447), F(-0.111112913), F(0.333333871),  F(1)};
};

}  // namespace detail

// One step of Halley's method, from a guess whose square is exact.
template <bool Fused = false, Float T>
SL_FUNCTION T cbrt(T x) {
  using F = Lane<T>;
  constexpr F kWhole = F(1.5) * detail::kUnitSpacing<T> + detail::kExponentBias<T>;
  const auto [exponent, mantissa] = detail::split_log(sl::abs(x));
  const T biased = exponent * F(1.0 / 3) + kWhole, rest = exponent - 3 * (biased - kWhole);
  const T z = rest > 0 ? mantissa * 2 : rest < 0 ? mantissa * F(0.5) : mantissa;
  const T guess = detail::horner<Fused>(mantissa - 1, SL_TABLE(detail::CbrtConstants<F>::kGuess));
  const T y = detail::leading(rest > 0   ? guess * F(1.2599210498948732)
                              : rest < 0 ? guess * F(0.7937005259840998)
                                         : guess);
  const T quotient = z / (y * y), root = y + y * ((quotient - y) / (2 * y + quotient));
  const T result = sl::copysign(root * detail::power_of_two<T>(detail::bits_of(biased)), x);
  return (sl::isfinite(x) & (x != 0)) ? result : x;
}

}  // namespace sl
