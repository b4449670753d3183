#ifndef SL_SERIAL

#include "stack.h"

#include <pthread.h>

#include <algorithm>

namespace sl::runtime {
namespace {

// Python's print needs the most. A stack with no limit would otherwise grow until memory ran out.
constexpr uintptr_t kReserved = 128 << 10, kLeastReserved = 16 << 10, kMostUsed = 256 << 20;

struct Bounds {
  uintptr_t low = 0, high = 0;
};

Bounds ask_the_system() {
#ifdef __APPLE__
  const auto high = reinterpret_cast<uintptr_t>(pthread_get_stackaddr_np(pthread_self()));
  const size_t size = pthread_get_stacksize_np(pthread_self());
#else
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* low = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  const uintptr_t high = reinterpret_cast<uintptr_t>(low) + size;
#endif
  return {high - std::min<uintptr_t>(size, kMostUsed), high};
}

}  // namespace

uintptr_t stack_limit() noexcept {
  thread_local const Bounds own = ask_the_system();
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  // Nothing tells how large a fibre's stack is.
  if (here < own.low || here > own.high) return here - kLeastReserved;
  return own.low + std::clamp((own.high - own.low) / 4, kLeastReserved, kReserved);
}

}  // namespace sl::runtime

#endif
