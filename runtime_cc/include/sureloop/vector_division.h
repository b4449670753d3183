// Division by a constant, for the vectors that compilers would divide lane by lane.
#pragma once

#include "sureloop/scalar_wide.h"
#include "sureloop/vector_types.h"

namespace sl::detail {

template <class V, int... I>
SL_FUNCTION bool is_known_splat(V v, Indices<I...>) {
  return ((__builtin_constant_p(v[I] == v[0]) && v[I] == v[0]) && ...) &&
         __builtin_constant_p(v[0]);
}

#ifdef __AVX2__

// Of the low 32 bits of each lane.
template <class V>
SL_FUNCTION V half_product(V a, V b) {
#ifndef __clang__
  using Halves = Vec<int, 2 * kLanes<V>>;
  if constexpr (sizeof(V) == 32) return V(__builtin_ia32_pmuludq256(Halves(a), Halves(b)));
#ifdef __AVX512F__
  if constexpr (sizeof(V) == 64) {
    return V(__builtin_ia32_pmuludq512_mask(Halves(a), Halves(b), Vec<long long, 8>{}, 0xff));
  }
#endif
#endif
  return (a & 0xffffffff) * (b & 0xffffffff);
}

// The top 64 of a product's 128 bits.
template <class V>
SL_FUNCTION V high_product(V a, V b) {
  const V first = half_product(a >> 32, b) + (half_product(a, b) >> 32);
  const V second = half_product(a, b >> 32) + (first & 0xffffffff);
  return half_product(a >> 32, b >> 32) + (first >> 32) + (second >> 32);
}

// Granlund and Montgomery's multiplication by a rounded-up reciprocal.
template <Vector V>
  requires(kLaneBits<V> == 64 && kLanes<V> >= 4)
struct Division<V> {
  static SL_FUNCTION V quotient(V a, V b) {
    const u64 divisor = b[0];
    if (!is_known_splat(b, IndicesBelow<kLanes<V>>{}) || (divisor & (divisor - 1)) == 0)
      return a / b;
    const int shift = 63 - __builtin_clzll(divisor);
    const u64 reciprocal = u64((u128{(u64{2} << shift) - divisor} << 64) / divisor) + 1;
    const V high = high_product(a, splat<V>(reciprocal));
    return (high + ((a - high) >> 1)) >> shift;
  }
};

// GCC divides 32 bytes at once, but not 64.
template <Vector V>
  requires(kLaneBits<V> == 8 && kLanes<V> == 64)
struct Division<V> {
  static SL_FUNCTION V quotient(V a, V b) {
    if (!is_known_splat(b, IndicesBelow<kLanes<V>>{})) return a / b;
    const auto pairs = Vec<u16, kLanes<V> / 2>(a);
    const u16 divisor = b[0];
    return V((pairs & 0xff) / divisor | (pairs >> 8) / divisor << 8);
  }
};

#endif

}  // namespace sl::detail
