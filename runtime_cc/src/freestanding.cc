// What the freestanding profile has in place of the C library.
#ifdef SL_FREESTANDING

#include <stddef.h>
#include <stdint.h>

#include "sureloop/exact_floats.h"  // The roundings below need each sum to round as written.

namespace sl::runtime {
namespace {

using Byte = unsigned char;
using Word [[gnu::may_alias, gnu::aligned(1)]] = uint64_t;

// Keeps the compiler from turning a loop into a call of the very function that it defines.
size_t next(size_t index, size_t step = 1) {
  __asm__("" : "+r"(index));
  return index + step;
}

// From 2^digits on, every float is whole.
template <class T>
T nearest(T x) {
  const T large = sizeof(T) == 4 ? 0x1p23 : 0x1p52;
  const T shift = static_cast<T>(__builtin_copysign(large, x));
  return __builtin_fabs(x) < large ? static_cast<T>(__builtin_copysign(x + shift - shift, x)) : x;
}

template <class T>
T below(T x) {
  return nearest(x) > x ? nearest(x) - 1 : nearest(x);
}

// Long division, in which each subtraction is exact.
template <class T>
T rest_of(T a, T b) {
  const T size = b < 0 ? -b : b;
  T rest = a < 0 ? -a : a, step = size;
  if (rest - rest != 0 || !(size > 0)) return (a * b) / (a * b);
  if (rest < size) return a;
  while (step + step <= rest) step += step;
  for (; step >= size; step /= 2) rest -= rest >= step ? step : 0;
  return a < 0 ? -rest : rest;
}

}  // namespace

extern "C" {

void* sl_freestanding_memcpy(Byte* to, const Byte* from, size_t count) {
  size_t i = 0;
  for (; i + 8 <= count; i = next(i, 8)) *(Word*)(to + i) = *(const Word*)(from + i);
  for (; i < count; i = next(i)) to[i] = from[i];
  return to;
}

void* sl_freestanding_memmove(Byte* to, const Byte* from, size_t count) {
  if ((uintptr_t)to <= (uintptr_t)from) return sl_freestanding_memcpy(to, from, count);
  for (size_t i = 1; i <= count; i = next(i)) to[count - i] = from[count - i];
  return to;
}

void* sl_freestanding_memset(Byte* to, int value, size_t count) {
  size_t i = 0;
  for (; i + 8 <= count; i = next(i, 8)) *(Word*)(to + i) = Byte(value) * 0x0101010101010101u;
  for (; i < count; i = next(i)) to[i] = Byte(value);
  return to;
}

int sl_freestanding_memcmp(const Byte* a, const Byte* b, size_t count) {
  for (size_t i = 0; i < count; i = next(i)) {
    if (a[i] != b[i]) return a[i] - b[i];
  }
  return 0;
}

int sl_freestanding_bcmp(const Byte* a, const Byte* b, size_t count) {
  return sl_freestanding_memcmp(a, b, count);
}

const void* sl_freestanding_memchr(const Byte* text, int value, size_t count) {
  for (size_t i = 0; i < count; i = next(i)) {
    if (text[i] == Byte(value)) return text + i;
  }
  return nullptr;
}

size_t sl_freestanding_strlen(const char* text) {
  size_t length = 0;
  while (text[length]) length = next(length);
  return length;
}

double sl_freestanding_fmod(double a, double b) { return rest_of(a, b); }
float sl_freestanding_fmodf(float a, float b) { return rest_of(a, b); }

// SSE2 has no instruction for these.
double sl_freestanding_rint(double x) { return nearest(x); }
float sl_freestanding_rintf(float x) { return nearest(x); }
double sl_freestanding_floor(double x) { return below(x); }
float sl_freestanding_floorf(float x) { return below(x); }
double sl_freestanding_ceil(double x) { return -below(-x); }
float sl_freestanding_ceilf(float x) { return -below(-x); }
double sl_freestanding_trunc(double x) { return x < 0 ? -below(-x) : below(x); }
float sl_freestanding_truncf(float x) { return x < 0 ? -below(-x) : below(x); }

}  // extern "C"
}  // namespace sl::runtime

#endif
