// The error function and its complement, for scalars and vectors.
#pragma once

#include "sureloop/maths_exponential.h"

namespace sl {
namespace detail {

template <class F>
struct ErfConstants;

// erf rounds to 1 from kHighest on.
//   erf(x) = x + x kNear(x^2)          for |x| <= 1
//   erf(x) = 1 - exp(kFar(x - 1))      for 1 <= x <= kHighest
//   erfc(x) = exp(-x^2) kScaled((x - 4) / (x + 4)) / (1 + 2 x)   for 1/2 <= x, until it is 0
template <>
struct ErfConstants<f32> {
  static constexpr f32 kHighest = 4, kVanishes = 10.1f;
  static constexpr f32 kScaled[] = {0.0053470187f, -0.016456975f, 0.037015976f, -0.06630169f,
                                    0.09375359f,   -0.101040165f, 0.06809615f,  0.015379661f,
                                    -0.13962111f,  1.2329952f};
  static constexpr f32 kNear[] = {7.919902e-05f, -0.0008030654f, 0.005190726f, -0.026855124f,
                                  0.11283618f,   -0.3761263f,    0.12837917f};
  static constexpr f32 kFar[] = {-0.001155996f, 0.009042331f, -0.041042425f,
                                 -0.84322006f,  -2.6389596f,  -1.8496056f};
};

template <>
struct ErfConstants<f64> {
  static constexpr f64 kHighest = 6, kVanishes = 27.3;
  static constexpr f64 kScaled[] = {
      -8.891398935544219e-09,  7.426377402304185e-08,   5.792614482531496e-08,
      -7.821091568394564e-07,  3.100879200024776e-07,   5.67943757037839e-06,
      -1.1231459677642308e-05, -2.4386029828776703e-05, 0.000150625083645765,
      -0.0001992603489971037,  -0.0007577740626700024,  0.005031970616503217,
      -0.016197733950016176,   0.03716751547012478,     -0.06633036582085246,
      0.09373283500227012,     -0.10103906603595367,    0.06809705425458767,
      0.015379652102614244,    -0.1396211168405617,     1.2329951186255526};
  static constexpr f64 kNear[] = {
      -7.783072047256754e-10, 1.3712628814674872e-08,  -1.6206608356867929e-07,
      1.6447154868122808e-06, -1.4924712509522804e-05, 0.0001205529346521502,
      -0.000854832591965114,  0.005223977605729029,    -0.026866170643026575,
      0.11283791670943219,    -0.3761263890318347,     0.12837916709551256};
  static constexpr f64 kFar[] = {
      1.6891807688204976e-11,  -3.5258832055073823e-10, 3.1112700516708963e-09,
      -1.3385152280938598e-08, 6.32900387534113e-09,    3.007832681712521e-07,
      -2.2618733028317273e-06, 9.80012832724981e-06,    -2.7291905190383197e-05,
      2.6344548254843926e-05,  0.0002372988534157809,   -0.0019778968683618653,
      0.01003382448827037,     -0.04156109796024795,    -0.8431072563625249,
      -2.6389675142347184,     -1.8496055099332485};
};

}  // namespace detail

template <bool Fused = false, Float T>
SL_FUNCTION T erf(T x) {
  using C = detail::ErfConstants<Lane<T>>;
  const T magnitude = sl::min(sl::abs(x), splat<T>(C::kHighest));
  const T series = detail::paired_horner<Fused>(magnitude * magnitude, SL_TABLE(C::kNear));
  const T near = detail::multiply_add<Fused>(magnitude, series, magnitude);
  const T log_of_rest = detail::paired_horner<Fused>(magnitude - 1, SL_TABLE(C::kFar));
  const auto [n, excess] = detail::split_exp<Fused, detail::kExponentBias<T>>(log_of_rest);
  const T far =
      detail::multiply_add<Fused>(detail::power_of_two<T>(n.biased), -1 - excess, splat<T>(1));
  return sl::copysign(magnitude < 1 ? near : far, x);
}

template <bool Fused = false, Float T>
SL_FUNCTION T erfc(T x) {
  using C = detail::ErfConstants<Lane<T>>;
  const T a = detail::clamp(sl::abs(x), 0, C::kVanishes), high = detail::leading(a);
  const T series = detail::paired_horner<Fused>(a * a, SL_TABLE(C::kNear));
  const T ratio =
      detail::paired_horner<Fused>((a - 4) / (a + 4), SL_TABLE(C::kScaled)) / (1 + 2 * a);
  // Rounding the square would cost as many ulps as it is large, so it is taken in two parts.
  const auto [n, excess] = detail::split_exp<Fused, 2 * detail::kExponentBias<T>>(-high * high);
  const T rest = detail::exp_excess<Fused>((high - a) * (high + a));
  const T growth = detail::multiply_add<Fused>(excess, rest, excess + rest);
  const T far = detail::scaled(detail::multiply_add<Fused>(ratio, growth, ratio), n);
  return a < Lane<T>(0.5) ? 1 - detail::multiply_add<Fused>(x, series, x) : x < 0 ? 2 - far : far;
}

}  // namespace sl
