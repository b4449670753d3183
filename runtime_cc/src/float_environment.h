// A thread's rounding mode, its treatment of subnormal numbers, and which exceptions trap.
#pragma once

#include <stdint.h>

namespace sl::runtime {

#if defined(__x86_64__)

// Kernels never use the x87 unit, whose state is what makes fegetenv slow.
using FloatEnvironment = unsigned;
inline constexpr FloatEnvironment kDefaultEnvironment = 0x1f80;
inline constexpr FloatEnvironment kStatusFlags = 0x3f;
inline FloatEnvironment float_environment() { return __builtin_ia32_stmxcsr(); }
inline void set_float_environment(FloatEnvironment wanted) { __builtin_ia32_ldmxcsr(wanted); }

#elif defined(__arm__)

using FloatEnvironment = uint32_t;
inline constexpr FloatEnvironment kDefaultEnvironment = 0;
inline constexpr FloatEnvironment kStatusFlags = 0xf800009f;
inline FloatEnvironment float_environment() {
  FloatEnvironment current;
  __asm__ volatile("vmrs %0, fpscr" : "=r"(current));
  return current;
}
inline void set_float_environment(FloatEnvironment wanted) {
  __asm__ volatile("vmsr fpscr, %0" : : "r"(wanted) : "memory");
}

#else

using FloatEnvironment = uint64_t;
inline constexpr FloatEnvironment kDefaultEnvironment = 0;
inline constexpr FloatEnvironment kStatusFlags = 0;  // They have a register of their own.
inline FloatEnvironment float_environment() {
  FloatEnvironment current;
  __asm__ volatile("mrs %0, fpcr" : "=r"(current));
  return current;
}
inline void set_float_environment(FloatEnvironment wanted) {
  __asm__ volatile("msr fpcr, %0" : : "r"(wanted) : "memory");
}

#endif

}  // namespace sl::runtime
