// Python's and NumPy 2's integer and float semantics, shared by C++ and CUDA.
//
// Most of these functions are written once for scalars and vectors; vector.h adds the rest.
// Include exact_floats.h first, or the compiler may fuse what must round twice.
#pragma once

#include "sureloop/scalar_float.h"
#include "sureloop/scalar_integer.h"
#include "sureloop/scalar_ratio.h"
#include "sureloop/scalar_types.h"

namespace sl {

// Python's builtins: the first operand wins a tie, and wins when either is NaN.
template <class T>
SL_FUNCTION T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
SL_FUNCTION T max(T a, T b) {
  return b > a ? b : a;
}

// NumPy's: NaN propagates.
template <class T>
SL_FUNCTION T minimum(T a, T b) {
  if constexpr (Float<T>) b = a != a ? a : b;
  return a < b ? a : b;
}

template <class T>
SL_FUNCTION T maximum(T a, T b) {
  if constexpr (Float<T>) b = a != a ? a : b;
  return a > b ? a : b;
}

// -1, 0 or 1. NaN stays NaN, and both zeros give +0.
template <class T>
SL_FUNCTION T sign(T x) {
  const T rest = x == T{} ? T{} : x;
  const T capped = x > T{} ? splat<T>(1) : rest;
  if constexpr (Signed<T>) return x < T{} ? splat<T>(-1) : capped;
  return capped;
}

// Integers wrap, and conversions to a float round. A float truncates to an integer, and gives 0
// where that does not fit.
template <Scalar To, Scalar From>
SL_FUNCTION To cast(From x) {
  if constexpr (Float<From> && Integer<To> && !__is_same(To, bool)) {
    return To(fits<To>(x) ? x : From{});
  } else {
    return To(x);
  }
}

// A scalar's mask is a bool.
template <Scalar T>
SL_FUNCTION T select(bool mask, T if_on, T if_off) {
  return mask ? if_on : if_off;
}

// The same with no branch, which the compiler would otherwise be free to make.
template <Scalar T>
SL_FUNCTION T blend(bool mask, T if_on, T if_off) {
  using Bits = typename detail::Integers<sizeof(T)>::Unsigned;
  const Bits on = bit_cast<Bits>(if_on), off = bit_cast<Bits>(if_off);
  return bit_cast<T>(Bits(off ^ ((on ^ off) & -Bits(mask))));
}

SL_FUNCTION bool any(bool mask) { return mask; }

}  // namespace sl
