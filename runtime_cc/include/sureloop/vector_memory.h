// Loads and stores. Pointers need only their element's alignment, and strides and offsets count
// elements. A lane that a mask turns off forms no address, touches no memory and loads as 0.
// Lanes store in rising order, so the last one wins a cell that several name. A strided load
// may read the cells between its lanes, but no store writes them.
#pragma once

#include "sureloop/vector_mask.h"
#include "sureloop/vector_strides.h"
#include "sureloop/vector_types.h"

namespace sl {
namespace detail {

template <class V>
SL_FUNCTION V reversed(V v) {
  return slice<kLanes<V>, kLanes<V> - 1, -1>(v);
}

SL_FUNCTION bool is_known(i64 stride, i64 value) {
  return __builtin_constant_p(stride) && stride == value;
}

template <class V, class Offset, class M>
SL_FUNCTION V load_lanes(const Lane<V>* p, Offset offset, M mask) {
  static_assert(kLanes<M> == kLanes<V>);
  return from_lanes_looped<V>([&](int i) { return mask[i] ? p[offset(i)] : Lane<V>{}; });
}

template <class V, class Offset, class M>
SL_FUNCTION void store_lanes(Lane<V>* p, Offset offset, V v, M mask) {
  static_assert(kLanes<M> == kLanes<V>);
  for (int i = 0; i < kLanes<V>; ++i) {
    if (mask[i]) p[offset(i)] = v[i];
  }
}

// In rising order. It has one branch to mispredict, where a test of each lane has many.
template <class V, class Visit>
SL_FUNCTION void for_lanes_on(u64 byte_bits, Visit visit) {
  constexpr int kBytes = sizeof(Lane<V>);
  constexpr u64 kFirstBytes = ~u64{0} / ((u64{1} << kBytes) - 1);
  for (u64 rest = byte_bits & kFirstBytes; rest; rest &= rest - 1) {
    visit(__builtin_ctzll(rest) / kBytes);
  }
}

// The cell need not exist.
template <class T>
SL_FUNCTION u64 address(const T* p, i64 index) {
  return reinterpret_cast<u64>(p) + u64(index) * sizeof(T);
}

}  // namespace detail

// Brings a cell's line into the second cache.
template <class T>
SL_FUNCTION void prefetch(const T* p, i64 index) {
  __builtin_prefetch(reinterpret_cast<const void*>(detail::address(p, index)), 0, 2);
}

// How many cells lie before the next whose address is a multiple of a vector's size.
template <int Lanes, class T>
SL_FUNCTION i64 cells_to_boundary(const T* p, i64 index) {
  return i64(-(detail::address(p, index) / sizeof(T)) % Lanes);
}

template <Vector V>
SL_FUNCTION V load(const Lane<V>* p) {
  return *reinterpret_cast<const typename detail::VectorOf<Lane<V>, kLanes<V>>::Unaligned*>(p);
}

template <Vector V>
SL_FUNCTION void store(Lane<V>* p, V v) {
  *reinterpret_cast<typename detail::VectorOf<Lane<V>, kLanes<V>>::Unaligned*>(p) = v;
}

// Where it is wanted and the place is aligned, the store goes past the caches. Other threads see
// it only after finish_streams().
template <Vector V>
SL_FUNCTION void stream(Lane<V>* p, V v, [[maybe_unused]] bool is_wanted) {
#ifdef __SSE2__
  if ((reinterpret_cast<u64>(p) & (is_wanted ? sizeof(V) - 1 : ~u64{0})) == 0) {
    using Floats = Vec<f32, sizeof(V) / 4>;
#ifdef __clang__
    return __builtin_nontemporal_store(Floats(v), (Floats*)p);
#else
    if constexpr (sizeof(V) == 16) return __builtin_ia32_movntps((f32*)p, Floats(v));
#ifdef __AVX__
    if constexpr (sizeof(V) == 32) return __builtin_ia32_movntps256((f32*)p, Floats(v));
#endif
#ifdef __AVX512F__
    if constexpr (sizeof(V) == 64) return __builtin_ia32_movntps512((f32*)p, Floats(v));
#endif
#endif
  }
#endif
  store(p, v);
}

SL_FUNCTION void finish_streams() {
#ifdef __SSE2__
  __builtin_ia32_sfence();
#endif
}

// x86 masks moves in units of 32 bits, so one instruction serves every lane of that size or more.
// Only AVX-512 can mask single bytes.
template <Vector V, IntegerVector M>
SL_FUNCTION V load(const Lane<V>* p, M mask) {
#ifdef __AVX__
  if constexpr (kLaneBits<V> >= 32 && sizeof(V) >= 16) {
    using Floats = Vec<f32, sizeof(V) / 4>;
    const auto on = Mask<Floats>(detail::mask_for<V>(mask));
    if constexpr (sizeof(V) == 16) return V(__builtin_ia32_maskloadps((const Floats*)p, on));
    if constexpr (sizeof(V) == 32) return V(__builtin_ia32_maskloadps256((const Floats*)p, on));
#ifdef __AVX512F__
    if constexpr (sizeof(V) == 64) {
      return V(__builtin_ia32_loadups512_mask((const f32*)p, Floats{}, detail::mask_bits(on)));
    }
#endif
  }
#endif
  if constexpr (kLaneBits<V> < 32 && detail::kHasByteBits<V>) {
    const u64 on = detail::byte_bits(detail::mask_for<V>(mask));
    if constexpr (detail::kMasksBytes) {
      return detail::load_bytes<V>(p, on);
    } else {
      if (on == ~u64{0} >> (64 - sizeof(V))) return load<V>(p);
      V v = {};
      detail::for_lanes_on<V>(on, [&](int i) { v[i] = p[i]; });
      return v;
    }
  }
  return detail::load_lanes<V>(p, [](int i) { return i; }, mask);
}

template <Vector V, IntegerVector M>
SL_FUNCTION void store(Lane<V>* p, V v, M mask) {
#ifdef __AVX__
  if constexpr (kLaneBits<V> >= 32 && sizeof(V) >= 16) {
    using Floats = Vec<f32, sizeof(V) / 4>;
    const auto on = Mask<Floats>(detail::mask_for<V>(mask));
    if constexpr (sizeof(V) == 16) return __builtin_ia32_maskstoreps((Floats*)p, on, Floats(v));
    if constexpr (sizeof(V) == 32) return __builtin_ia32_maskstoreps256((Floats*)p, on, Floats(v));
#ifdef __AVX512F__
    if constexpr (sizeof(V) == 64) {
      return __builtin_ia32_storeups512_mask((f32*)p, Floats(v), detail::mask_bits(on));
    }
#endif
  }
#endif
  if constexpr (kLaneBits<V> < 32 && detail::kHasByteBits<V>) {
    const u64 on = detail::byte_bits(detail::mask_for<V>(mask));
    if constexpr (detail::kMasksBytes) {
      return detail::store_bytes<V>(p, v, on);
    } else {
      if (on == ~u64{0} >> (64 - sizeof(V))) return store(p, v);
      return detail::for_lanes_on<V>(on, [&](int i) { p[i] = v[i]; });
    }
  }
  detail::store_lanes(p, [](int i) { return i; }, v, mask);
}

template <Vector V>
SL_FUNCTION V load_strided(Lane<V>* p, i64 stride) {
  if (detail::is_known(stride, 1)) return load<V>(p);
  if (detail::is_known(stride, -1)) return detail::reversed(load<V>(p - (kLanes<V> - 1)));
  return detail::from_lanes<V>([&](int i) { return p[i * stride]; });
}

// Only a constant array is read in windows: one that overlaps a recent store waits for it to
// finish.
template <Vector V>
SL_FUNCTION V load_strided(const Lane<V>* p, i64 stride) {
  [[maybe_unused]] constexpr detail::IndicesBelow<kLanes<V>> kEach;
  if constexpr (detail::loads_windows<V>(2)) {
    if (detail::is_known(stride, 2)) return detail::load_windows<2, V>(p, kEach);
  }
  if constexpr (detail::loads_windows<V>(3)) {
    if (detail::is_known(stride, 3)) return detail::load_windows<3, V>(p, kEach);
  }
  if constexpr (detail::loads_windows<V>(4)) {
    if (detail::is_known(stride, 4)) return detail::load_windows<4, V>(p, kEach);
  }
  return load_strided<V>(const_cast<Lane<V>*>(p), stride);
}

template <Vector V>
SL_FUNCTION void store_strided(Lane<V>* p, i64 stride, V v) {
  if (detail::is_known(stride, 1)) return store(p, v);
  if (detail::is_known(stride, -1)) return store(p - (kLanes<V> - 1), detail::reversed(v));
  if constexpr (detail::kStoresWindows<V>) {
    constexpr detail::IndicesBelow<kLanes<V>> kEach;
    if (detail::is_known(stride, 2)) return detail::store_windows<2>(p, v, kEach);
    if (detail::is_known(stride, 3)) return detail::store_windows<3>(p, v, kEach);
    if (detail::is_known(stride, 4)) return detail::store_windows<4>(p, v, kEach);
  }
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<V>; ++i) p[i * stride] = v[i];
}

template <Vector V, IntegerVector M>
SL_FUNCTION V load_strided(const Lane<V>* p, i64 stride, M mask) {
  if (detail::is_known(stride, 1)) return load<V>(p, mask);
  return detail::load_lanes<V>(p, [&](int i) { return i * stride; }, mask);
}

template <Vector V, IntegerVector M>
SL_FUNCTION void store_strided(Lane<V>* p, i64 stride, V v, M mask) {
  if (detail::is_known(stride, 1)) return store(p, v, mask);
  detail::store_lanes(p, [&](int i) { return i * stride; }, v, mask);
}

template <Vector V, IntegerVector Offsets>
SL_FUNCTION V gather(const Lane<V>* p, Offsets offsets) {
  static_assert(kLanes<Offsets> == kLanes<V>);
  return detail::from_lanes<V>([&](int i) { return p[offsets[i]]; });
}

template <Vector V, IntegerVector Offsets>
SL_FUNCTION void scatter(Lane<V>* p, Offsets offsets, V v) {
  static_assert(kLanes<Offsets> == kLanes<V>);
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<V>; ++i) p[offsets[i]] = v[i];
}

template <Vector V, IntegerVector Offsets, IntegerVector M>
SL_FUNCTION V gather(const Lane<V>* p, Offsets offsets, M mask) {
  static_assert(kLanes<Offsets> == kLanes<V>);
#ifdef __AVX512F__
  // Unlike the unmasked form, this is worth the instruction: it saves a branch on each lane.
  if constexpr (sizeof(V) == 64 && kLaneBits<V> >= 32 && Signed<Offsets>) {
    const unsigned on = detail::mask_bits(detail::mask_for<V>(mask));
    if constexpr (kLaneBits<V> == 32 && kLaneBits<Offsets> == 32) {
      return V(__builtin_ia32_gathersiv16sf(Vec<f32, 16>{}, p, offsets, on, 4));
    } else if constexpr (kLaneBits<V> == 64 && kLaneBits<Offsets> == 32) {
      return V(__builtin_ia32_gathersiv8df(Vec<f64, 8>{}, p, offsets, on, 8));
    } else if constexpr (kLaneBits<V> == 64 && kLaneBits<Offsets> == 64) {
      return V(__builtin_ia32_gatherdiv8df(Vec<f64, 8>{}, p, Vec<long long, 8>(offsets), on, 8));
    }
  }
#endif
  return detail::load_lanes<V>(p, [&](int i) { return offsets[i]; }, mask);
}

template <Vector V, IntegerVector Offsets, IntegerVector M>
SL_FUNCTION void scatter(Lane<V>* p, Offsets offsets, V v, M mask) {
  static_assert(kLanes<Offsets> == kLanes<V>);
  detail::store_lanes(p, [&](int i) { return offsets[i]; }, v, mask);
}

}  // namespace sl
