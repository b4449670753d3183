// Elementary functions of f32 and f64, for scalars and vectors. docs/reference/maths.md has their
// errors.
//
// Each takes a flag, as in sl::exp<true>(x), that allows fused multiply-add. Without it they give
// the same bits on every target.
#pragma once

#include "sureloop/maths_erf.h"
#include "sureloop/maths_exponential.h"
#include "sureloop/maths_hyperbolic.h"
#include "sureloop/maths_inverse_trigonometric.h"
#include "sureloop/maths_power.h"
#include "sureloop/maths_trigonometric.h"
#include "sureloop/vector.h"

namespace sl {

// It is exact, and so ignores the flag.
template <bool Fused = false, Float T>
SL_FUNCTION T fmod(T a, T b) {
  return detail::remainder(a, b);
}

}  // namespace sl
