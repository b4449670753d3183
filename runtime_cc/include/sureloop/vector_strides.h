// Moves cells that lie 2, 3 or 4 apart with whole vectors and shuffles.
//
// A stride of S takes S windows, each a vector long. The last is drawn back to end at the last
// lane's cell, so none reaches outside the lanes' span.
#pragma once

#include "sureloop/vector_types.h"

namespace sl::detail {

template <int Stride, int Lanes>
struct Windows {
  static_assert(Lanes >= Stride);

  static constexpr int start(int window) {
    return window * Lanes - (window == Stride - 1) * (Stride - 1);
  }

  static constexpr int holding(int lane) { return lane * Stride / Lanes; }

  // The lane's place in a window and the next, laid end to end. -1 is a shuffle's "any".
  static constexpr int place(int lane, int first) {
    const int window = holding(lane);
    if (window != first && window != first + 1) return -1;
    return lane * Stride - start(window) + (window - first) * Lanes;
  }

  // Bit i says whether byte i of the window belongs to a lane that it holds.
  static constexpr u64 bytes_held(int window, int lane_bytes) {
    u64 bytes = 0;
    for (int lane = 0; lane < Lanes; ++lane) {
      if (holding(lane) == window)
        bytes |= ((u64{1} << lane_bytes) - 1) << place(lane, window) * lane_bytes;
    }
    return bytes;
  }
};

// A window pays if it holds two lanes or more. SSE2 has no general shuffle of narrow lanes.
template <class V>
constexpr bool loads_windows(int stride) {
#if defined(__SSE2__) && !defined(__SSSE3__)
  if (kLaneBits<V> < 32) return false;
#endif
  return kLanes<V> >= 2 * stride && sizeof(V) >= 16;
}

// GCC would look through a shuffle whose result is widened, and load each lane by itself.
template <class V>
SL_FUNCTION V in_a_register(V v) {
#if defined(__AVX2__) && !defined(__clang__)
  if constexpr (sizeof(V) <= __BIGGEST_ALIGNMENT__) asm("" : "+v"(v));
#endif
  return v;
}

template <int Stride, class V, int... I>
SL_FUNCTION V load_windows(const Lane<V>* p, Indices<I...>) {
  using W = Windows<Stride, kLanes<V>>;
  using Cells = const typename VectorOf<Lane<V>, kLanes<V>>::Unaligned;
  const V a = *(Cells*)p, b = *(Cells*)(p + W::start(1));
  const V front = __builtin_shufflevector(a, b, W::place(I, 0)...);
  if constexpr (Stride == 2) {
    return in_a_register(front);
  } else {
    const V c = *(Cells*)(p + W::start(2)), d = *(Cells*)(p + W::start(Stride - 1));
    const V back = __builtin_shufflevector(c, d, W::place(I, 2)...);
    return in_a_register<V>(
        __builtin_shufflevector(front, back, (W::holding(I) < 2 ? I : kLanes<V> + I)...));
  }
}

// The cells between the lanes may be another thread's, so a store needs a mask. That pays only with
// AVX-512's masks and many lanes.
#if defined(__AVX512BW__) && defined(__AVX512VL__)
inline constexpr bool kMasksBytes = true;

template <class V>
inline constexpr bool kStoresWindows = kLanes<V> >= 16 && sizeof(V) <= 64;

template <class V>
SL_FUNCTION void store_bytes(Lane<V>* p, V v, u64 mask) {
  using Bytes = Vec<char, sizeof(V)>;
#ifdef __clang__
  const auto to = reinterpret_cast<Bytes*>(p);
#else
  const auto to = reinterpret_cast<char*>(p);
#endif
  if constexpr (sizeof(V) == 16) __builtin_ia32_storedquqi128_mask(to, Bytes(v), mask);
  if constexpr (sizeof(V) == 32) __builtin_ia32_storedquqi256_mask(to, Bytes(v), mask);
  if constexpr (sizeof(V) == 64) __builtin_ia32_storedquqi512_mask(to, Bytes(v), mask);
}

template <class V>
SL_FUNCTION V load_bytes(const Lane<V>* p, u64 mask) {
  using Bytes = Vec<char, sizeof(V)>;
#ifdef __clang__
  const auto from = reinterpret_cast<const Bytes*>(p);
#else
  const auto from = reinterpret_cast<const char*>(p);
#endif
  if constexpr (sizeof(V) == 16) return V(__builtin_ia32_loaddquqi128_mask(from, Bytes{}, mask));
  if constexpr (sizeof(V) == 32) return V(__builtin_ia32_loaddquqi256_mask(from, Bytes{}, mask));
  if constexpr (sizeof(V) == 64) return V(__builtin_ia32_loaddquqi512_mask(from, Bytes{}, mask));
}
#else
inline constexpr bool kMasksBytes = false;

template <class V>
inline constexpr bool kStoresWindows = false;

template <class V>
void store_bytes(Lane<V>* p, V v, u64 mask) = delete;
template <class V>
V load_bytes(const Lane<V>* p, u64 mask) = delete;
#endif

template <int Stride, int Window = 0, class V, int... I>
SL_FUNCTION void store_windows(Lane<V>* p, V v, Indices<I...> lanes) {
  using W = Windows<Stride, kLanes<V>>;
  constexpr int kStart = W::start(Window);
  constexpr u64 kMask = W::bytes_held(Window, sizeof(Lane<V>));
  store_bytes<V>(p + kStart, __builtin_shufflevector(v, v, ((kStart + I) / Stride)...), kMask);
  if constexpr (Window + 1 < Stride) store_windows<Stride, Window + 1>(p, v, lanes);
}

}  // namespace sl::detail
