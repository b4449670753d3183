// Elementary functions of f32 and f64, for scalars and vectors. docs/reference/maths.md has their
// errors.
//
// Each takes a flag, as in sl::exp<true>(x), that allows fused multiply-add. Without it those of
// the maths_*.h headers give the same bits on every target.
#pragma once

#include "sureloop/maths_erf.h"
#include "sureloop/maths_exponential.h"
#include "sureloop/maths_inverse_trigonometric.h"
#include "sureloop/maths_power.h"
#include "sureloop/maths_trigonometric.h"
#include "sureloop/vector.h"

namespace sl {

// These call the C library lane by lane, and ignore the flag.
#define SL_LIBM_UNARY(name)                                                   \
  template <bool Fused = false, Float T>                                      \
  SL_FUNCTION T name(T x) {                                                   \
    if constexpr (Scalar<T>) {                                                \
      return SL_LIBM(T, name, x);                                             \
    } else {                                                                  \
      return detail::from_lanes_looped<T>([&](int i) { return name(x[i]); }); \
    }                                                                         \
  }

SL_LIBM_UNARY(sinh)
SL_LIBM_UNARY(cosh)
SL_LIBM_UNARY(asinh)
SL_LIBM_UNARY(acosh)
SL_LIBM_UNARY(atanh)
SL_LIBM_UNARY(cbrt)
SL_LIBM_UNARY(erfc)

#undef SL_LIBM_UNARY

template <bool Fused = false, Float T>
SL_FUNCTION T fmod(T a, T b) {
  if constexpr (Scalar<T>) {
    return SL_LIBM(T, fmod, a, b);
  } else {
    return detail::from_lanes_looped<T>([&](int i) { return fmod(a[i], b[i]); });
  }
}

}  // namespace sl
