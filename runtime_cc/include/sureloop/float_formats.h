// Floats of under 32 bits, for scalars and vectors. Each is stored as its bits, and rounds to
// nearest with ties to even. A CUDA device has instructions for some, which differ only in NaNs.
#pragma once

#include "sureloop/vector.h"

namespace sl {

template <Float T>
SL_FUNCTION AsSigned<T> float_bits(T x) {
  return bit_cast<AsSigned<T>>(x);
}

template <class T>
SL_FUNCTION auto bits_float(T x) {
  if constexpr (sizeof(Lane<T>) == 4) {
    return bit_cast<WithLane<T, f32>>(x);
  } else {
    return bit_cast<WithLane<T, f64>>(x);
  }
}

// From f64 to f32, in such a way that rounding it further is like rounding the f64.
template <Float T>
SL_FUNCTION WithLane<T, f32> round_to_odd(T x) {
  using Single = WithLane<T, f32>;
  using Word = WithLane<T, u32>;
  const Single near = cast<Single>(x);
  const T back = cast<T>(near);
  const Word too_far =
      cast<Word>(bit_cast<AsUnsigned<T>>(abs(back) > abs(x) ? splat<T>(2) : T{}) >> 62);
  const Word inexact = cast<Word>(bit_cast<AsUnsigned<T>>(back != x ? splat<T>(2) : T{}) >> 62);
  return bit_cast<Single>((bit_cast<Word>(near) - too_far) | inexact);
}

namespace detail {

// A format with no infinity has one NaN of each sign, whose other bits are all set.
template <class Bits, int Mantissa, bool HasInfinity>
struct Format {
  static constexpr int kSign = 8 * sizeof(Bits) - 1;
  static constexpr int kDropped = 23 - Mantissa;
  static constexpr i32 kBias = (1 << (kSign - Mantissa - 1)) - 1;
  static constexpr i32 kRebias = (127 - kBias) << 23;
  static constexpr i32 kMagnitude = (1 << kSign) - 1;
  static constexpr i32 kOverflow = HasInfinity ? kMagnitude >> Mantissa << Mantissa : kMagnitude;
  static constexpr i32 kNan = kOverflow | 1 << (Mantissa - 1);
  static constexpr i32 kSingleInfinity = 0x7f800000;
  // The f32 whose last place is this format's least subnormal.
  static constexpr i32 kAligner = kRebias + ((kDropped + 1) << 23);

  template <class T>
  static SL_FUNCTION WithLane<T, Bits> encode(T x) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    if constexpr (sizeof(Bits) == 2) {
      u16 rounded;
      if constexpr (Mantissa == 10) asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded) : "f"(x));
      if constexpr (Mantissa == 7) asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(x));
      return rounded;
    }
#endif
    using Word = AsSigned<T>;
    const Word bits = bit_cast<Word>(x), size = bits & 0x7fffffff;
    const Word capped = min(size, splat<Word>(kSingleInfinity));
    Word code =
        (capped - kRebias + ((1 << (kDropped - 1)) - 1) + (capped >> kDropped & 1)) >> kDropped;
    if constexpr (kRebias != 0) {
      const Word tiny = bit_cast<Word>(bit_cast<T>(capped) + bit_cast<f32>(kAligner)) - kAligner;
      code = size < kRebias + (1 << 23) ? tiny : min(code, splat<Word>(kOverflow));
    }
    code = size > kSingleInfinity ? splat<Word>(kNan) : code;
    return cast<WithLane<T, Bits>>(Word(code | (bits >> 31 & 1 << kSign)));
  }

  template <class T>
  static SL_FUNCTION WithLane<T, f32> decode(T code) {
#ifdef __CUDA_ARCH__
    if constexpr (Mantissa == 10) {
      f32 value;
      asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(u16(code)));
      return value;
    }
#endif
    using Word = WithLane<T, i32>;
    using Single = WithLane<T, f32>;
    const Word whole = cast<Word>(code), size = whole & kMagnitude;
    if constexpr (kRebias == 0) return bit_cast<Single>(Word(whole << kDropped));
    const Word tiny =
        bit_cast<Word>(bit_cast<Single>(Word(size + kAligner)) - bit_cast<f32>(kAligner));
    Word bits = size < 1 << Mantissa ? tiny : (size << kDropped) + kRebias;
    bits = size >= kOverflow ? size << kDropped | kSingleInfinity : bits;
    return bit_cast<Single>(Word(bits | (whole >> kSign) << 31));
  }
};

}  // namespace detail

#define SL_FORMAT(name, ...)                         \
  using name##_format = detail::Format<__VA_ARGS__>; \
  template <Float T>                                 \
  SL_FUNCTION auto encode_##name(T x) {              \
    return detail::Format<__VA_ARGS__>::encode(x);   \
  }                                                  \
  template <Integer T>                               \
  SL_FUNCTION auto decode_##name(T x) {              \
    return detail::Format<__VA_ARGS__>::decode(x);   \
  }

SL_FORMAT(f16, u16, 10, true)
SL_FORMAT(bf16, u16, 7, true)
SL_FORMAT(f8_e4m3fn, u8, 3, false)
SL_FORMAT(f8_e5m2, u8, 2, true)

#undef SL_FORMAT

}  // namespace sl
