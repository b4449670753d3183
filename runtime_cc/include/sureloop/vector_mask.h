// Masks: vectors of signed integers, of any width, whose lanes are 0 or -1.
#pragma once

#include "sureloop/vector_types.h"

namespace sl {
namespace detail {

// The mask at the width of V's lanes.
template <class V, class M>
SL_FUNCTION Mask<V> mask_for(M mask) {
  return convert<Mask<V>>(AsSigned<M>(mask));
}

#ifdef __AVX512F__
// One bit for each 32-bit or 64-bit lane of a 64-byte mask.
template <class M>
SL_FUNCTION unsigned mask_bits(M mask) {
  constexpr int kNotEqual = 4;
  if constexpr (kLaneBits<M> == 64) {
    using Words = Vec<long long, 8>;
    return __builtin_ia32_cmpq512_mask(Words(mask), Words{}, kNotEqual, 0xff);
  } else {
    using Words = Vec<int, 16>;
    return __builtin_ia32_cmpd512_mask(Words(mask), Words{}, kNotEqual, 0xffff);
  }
}
#endif

// Whether byte_bits takes a mask of this size.
template <class M>
inline constexpr bool kHasByteBits =
#if defined(__AVX512BW__)
    sizeof(M) == 64 ||
#endif
#if defined(__AVX2__)
    sizeof(M) == 32 ||
#endif
#if defined(__SSE2__)
    sizeof(M) == 16 ||
#endif
    false;

// One bit for each byte of a mask.
template <class M>
  requires kHasByteBits<M>
SL_FUNCTION u64 byte_bits([[maybe_unused]] M mask) {
#ifdef __AVX512BW__
  if constexpr (sizeof(M) == 64) return __builtin_ia32_cvtb2mask512(Vec<char, 64>(mask));
#endif
#ifdef __AVX2__
  if constexpr (sizeof(M) == 32) return u32(__builtin_ia32_pmovmskb256(Vec<char, 32>(mask)));
#endif
#ifdef __SSE2__
  if constexpr (sizeof(M) == 16) return u32(__builtin_ia32_pmovmskb128(Vec<char, 16>(mask)));
#endif
  __builtin_unreachable();
}

}  // namespace detail

template <IntegerVector M, Vector V>
SL_FUNCTION V select(M mask, V if_on, V if_off) {
  const Mask<V> on = detail::mask_for<V>(mask);
#if !defined(__SSE2__) || defined(__SSE4_2__)
  if constexpr (sizeof(V) <= __BIGGEST_ALIGNMENT__) return on < 0 ? if_on : if_off;
#endif
  // SSE2 has no blend, and GCC compares lane by lane where a vector fills several registers.
  return V((Mask<V>(if_on) & on) | (Mask<V>(if_off) & ~on));
}

template <IntegerVector M>
SL_FUNCTION bool any(M mask) {
#ifdef __AVX512F__
  if constexpr (sizeof(M) == 64) return detail::mask_bits(mask) != 0;
#endif
#ifdef __AVX2__
  if constexpr (sizeof(M) == 32) return __builtin_ia32_pmovmskb256(Vec<char, 32>(mask)) != 0;
#endif
#ifdef __SSE2__
  if constexpr (sizeof(M) == 16) return __builtin_ia32_pmovmskb128(Vec<char, 16>(mask)) != 0;
#endif
  if constexpr (sizeof(M) <= 8) {
    return bit_cast<typename detail::Integers<sizeof(M)>::Unsigned>(mask) != 0;
  } else {
    return reduce(Vec<u64, sizeof(M) / 8>(mask), [](auto a, auto b) { return a | b; }) != 0;
  }
}

// The lowest lane that is on, or the number of lanes if none is.
template <IntegerVector M>
SL_FUNCTION int first_lane(M mask) {
  int lane = 0;
  while (lane < kLanes<M> && mask[lane] == 0) ++lane;
  return lane;
}

}  // namespace sl
