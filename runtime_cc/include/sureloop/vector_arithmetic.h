// The vector forms of those operations of scalar.h that cannot share the scalar's definition.
#pragma once

#include "sureloop/vector_division.h"
#include "sureloop/vector_mask.h"
#include "sureloop/vector_types.h"
#include "sureloop/vector_x86.h"

namespace sl {
namespace detail {

// Only their types are used.
f32 float_like(i32);
f64 float_like(i64);

}  // namespace detail

template <IntegerVector V>
SL_FUNCTION V wrapping_pow(V base, V exponent) {
  V power = splat<V>(1);
  for (auto rest = AsUnsigned<V>(exponent); any(rest != 0); rest >>= 1) {
    power = (rest & 1) != 0 ? wrapping_mul(power, base) : power;
    base = wrapping_mul(base, base);
  }
  return power;
}

template <SignedInteger V>
  requires Vector<V>
SL_FUNCTION Mask<V> mul_overflows(V a, V b) {
  if constexpr (kLaneBits<V> == 64 && kLanes<V> == 2) {
    return detail::from_lanes<V>([&](int i) { return -int{mul_overflows<Lane<V>>(a[i], b[i])}; });
  } else if constexpr (kLaneBits<V> >= 32) {
    // A product that wraps moves by the type's whole range or more, which rounding cannot hide.
    using F = decltype(detail::float_like(Lane<V>{}));
    using Floats = WithLane<V, F>;
    const Floats moved = cast<Floats>(a) * cast<Floats>(b) - cast<Floats>(wrapping_mul(a, b));
    return Mask<V>(sl::abs(moved) > -F(detail::kLowest<V>));
  } else {
    // The product fits if its high half only extends the sign of its low half.
    using Wide = WithLane<V, typename detail::Integers<2 * sizeof(Lane<V>)>::Signed>;
    const Wide product = __builtin_convertvector(a, Wide) * __builtin_convertvector(b, Wide);
    const V high = __builtin_convertvector(product >> kLaneBits<V>, V);
    return high != wrapping_mul(a, b) >> (kLaneBits<V> - 1);
  }
}

template <SignedInteger V>
  requires Vector<V>
SL_FUNCTION Mask<V> pow_overflows(V base, V exponent) {
  return detail::from_lanes_looped<V>(
      [&](int i) { return -int{pow_overflows<Lane<V>>(base[i], exponent[i])}; });
}

template <Vector V>
  requires(__is_same(Lane<V>, i64))
SL_FUNCTION WithLane<V, f64> ratio(V a, V b) {
  using Result = WithLane<V, f64>;
  if (any(detail::either_is_long(a, b))) [[unlikely]] {
    return detail::from_lanes_looped<Result>([&](int i) { return ratio(a[i], b[i]); });
  }
  return cast<Result>(a) / cast<Result>(b);
}

template <class V>
  requires requires(V v) { detail::x86::smaller(v, v); }
SL_FUNCTION V min(V a, V b) {
  return detail::x86::smaller(b, a);
}

template <class V>
  requires requires(V v) { detail::x86::larger(v, v); }
SL_FUNCTION V max(V a, V b) {
  return detail::x86::larger(b, a);
}

// The target's instruction where there is one, and else the scalar function on each lane.
#define SL_VECTOR_UNARY(name, instruction)                                 \
  template <FloatVector V>                                                 \
  SL_FUNCTION V name(V x) {                                                \
    if constexpr (requires { instruction(x); }) {                          \
      return instruction(x);                                               \
    } else {                                                               \
      return detail::from_lanes<V>([&](int i) { return sl::name(x[i]); }); \
    }                                                                      \
  }

SL_VECTOR_UNARY(sqrt, detail::x86::sqrt)
SL_VECTOR_UNARY(floor, detail::x86::round<detail::x86::kDown>)
SL_VECTOR_UNARY(ceil, detail::x86::round<detail::x86::kUp>)
SL_VECTOR_UNARY(trunc, detail::x86::round<detail::x86::kTowardZero>)
SL_VECTOR_UNARY(rint, detail::x86::round<detail::x86::kToNearest>)
#undef SL_VECTOR_UNARY

template <FloatVector V>
SL_FUNCTION V fma(V a, V b, V c) {
  if constexpr (!SL_HAS_FMA) {
    return a * b + c;
  } else if constexpr (requires { detail::x86::fma(a, b, c); }) {
    return detail::x86::fma(a, b, c);
  } else {
#ifdef __clang__
#pragma clang fp contract(on)
    return a * b + c;
#else
    return detail::from_lanes<V>([&](int i) { return sl::fma(a[i], b[i], c[i]); });
#endif
  }
}

// By a constant, which GCC would lose in a vector that fills several registers.
template <IntegerVector V>
SL_FUNCTION V floor_div(V a, Lane<V> b) {
  if constexpr (sizeof(V) > __BIGGEST_ALIGNMENT__ && kLanes<V> > 2) {
    return detail::join(floor_div(detail::low_half(a), b), floor_div(detail::high_half(a), b));
  } else {
    return floor_div(a, splat<V>(b));
  }
}

template <IntegerVector V>
SL_FUNCTION V mod(V a, Lane<V> b) {
  if constexpr (sizeof(V) > __BIGGEST_ALIGNMENT__ && kLanes<V> > 2) {
    return detail::join(mod(detail::low_half(a), b), mod(detail::high_half(a), b));
  } else {
    return mod(a, splat<V>(b));
  }
}

namespace detail {

// As the scalar one, where the target surely fuses.
template <FloatVector V>
SL_FUNCTION V remainder(V a, V b) {
  if constexpr (requires { x86::fma(a, a, a); }) {
    const V size = sl::abs(b), quotient = sl::abs(a) / size;
    const Mask<V> is_short = quotient < Lane<V>(u64{1} << kFractionBits<V>);
    if (!any(~is_short | sl::isinf(b))) [[likely]] {
      const V rest = x86::fma(-sl::trunc(quotient), size, sl::abs(a));
      return sl::copysign(rest < 0 ? rest + size : rest, a);
    }
  }
  return from_lanes_looped<V>([&](int i) { return remainder(a[i], b[i]); });
}

}  // namespace detail

template <FloatVector V>
SL_FUNCTION V floor_div(V a, V b) {
  const V near = detail::near_quotient(a, b, detail::remainder(a, b));
  return detail::whole_quotient(a / b, b, near, sl::floor(near));
}

template <FloatVector V>
SL_FUNCTION V mod(V a, V b) {
  return detail::modulus(detail::remainder(a, b), b);
}

}  // namespace sl
