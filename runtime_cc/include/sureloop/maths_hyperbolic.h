// The hyperbolic functions and their inverses, for scalars and vectors. tanh is beside exp.
#pragma once

#include "sureloop/maths_exponential.h"

namespace sl {
namespace detail {

// (exp(|x|) - less) / 2, which is finite a little beyond where exp is.
template <bool Fused, Float T>
SL_FUNCTION T half_exp(T x, Lane<T> less) {
  constexpr Lane<T> kHighest = Lane<T>((kExponentBias<T> + 2.05) * 0.6931471805599453);
  const auto [n, excess] = split_exp<Fused, kExponentBias<T> - 2>(clamp(sl::abs(x), 0, kHighest));
  const T quarter = power_of_two<T>(n.biased);
  return 2 * multiply_add<Fused>(quarter, excess, quarter - less / 4);
}

// From here on 1 is lost beside x. Below here x * x is finite.
template <Float T>
inline constexpr Lane<T> kFar = Lane<T>(0x1p60);

// log(1 + near), or where x is far, log(2 x).
template <bool Fused, Float T>
SL_FUNCTION T area(T x, T near) {
  const Mask<T> is_far = x > kFar<T>;
  return log1p<Fused>(is_far ? x : near) + (is_far ? splat<T>(Lane<T>(0.6931471805599453)) : T{});
}

}  // namespace detail

template <bool Fused = false, Float T>
SL_FUNCTION T sinh(T x) {
  const T half = detail::half_exp<Fused>(x, 1), low = sl::min(half, splat<T>(detail::kFar<T>));
  return sl::abs(x) < 1 / detail::kFar<T> ? x : sl::copysign(half + low / (2 * low + 1), x);
}

template <bool Fused = false, Float T>
SL_FUNCTION T cosh(T x) {
  const T half = detail::half_exp<Fused>(x, 0);
  return half + Lane<T>(0.25) / half;
}

template <bool Fused = false, Float T>
SL_FUNCTION T asinh(T x) {
  const T a = sl::abs(x), square = a * a;
  return sl::copysign(detail::area<Fused>(a, a + square / (1 + sl::sqrt(1 + square))), x);
}

template <bool Fused = false, Float T>
SL_FUNCTION T acosh(T x) {
  const T t = x - 1, root = sl::sqrt(detail::multiply_add<Fused>(t, t, 2 * t));
  return x < 1 ? detail::not_a_number<T>() : detail::area<Fused>(x, t + root);
}

template <bool Fused = false, Float T>
SL_FUNCTION T atanh(T x) {
  const T a = sl::abs(x), result = log1p<Fused>(2 * a / (1 - a)) * Lane<T>(0.5);
  return a > 1 ? detail::not_a_number<T>() : sl::copysign(result, x);
}

}  // namespace sl
