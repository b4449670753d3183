// The emulator's form of device/driver.h. A request is complete when it returns.
#pragma once

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "sureloop/cuda/emulator/machine.h"
#include "sureloop/cuda/types.h"

namespace sl::cuda::emulator {

// That of sm_90.
inline constexpr i64 kMaxSharedBytes = 227 * 1024;

// What the kernels of one library have asked for, which tests read.
struct Counts {
  i64 launches;
  i64 allocated_bytes;
};

extern "C" {
[[gnu::visibility("default"), gnu::used]] inline Counts sureloop_emulator_counts;
}

inline void count(i64& total, i64 more) { __atomic_fetch_add(&total, more, __ATOMIC_RELAXED); }

// A launch borrows a machine, so each concurrent caller has its own and stacks are made once.
inline pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;
inline Machine* spares;

inline Machine* take_spare() {
  pthread_mutex_lock(&spares_lock);
  Machine* machine = spares;
  if (machine) spares = machine->next_spare;
  pthread_mutex_unlock(&spares_lock);
  return machine;
}

[[gnu::destructor]] inline void destroy_spares() {
  while (Machine* machine = take_spare()) Unwatched(), machine->destroy(), free(machine);
}

inline detail::Outcome run(const detail::Launch& shape, void (*kernel)(const void*),
                           const void* arguments) {
  if (shape.shared_bytes > kMaxSharedBytes) {
    return {SL_DEVICE_ERROR, "the device has less shared memory"};
  }
  if (shape.blocks.x > 0x7fffffff || shape.blocks.y > 0xffff || shape.blocks.z > 0xffff) {
    return {SL_DEVICE_ERROR, "the grid is too large"};
  }
  count(sureloop_emulator_counts.launches, 1);
  Machine* machine = take_spare();
  if (!machine) machine = static_cast<Machine*>(calloc(1, sizeof(Machine)));
  if (!machine) return {SL_MEMORY_ERROR, "out of memory"};
  const bool succeeded = machine->run(shape, kernel, arguments);
  pthread_mutex_lock(&spares_lock);
  machine->next_spare = spares;
  spares = machine;
  pthread_mutex_unlock(&spares_lock);
  return succeeded ? detail::Outcome{} : detail::Outcome{SL_DEVICE_ERROR, fault_text};
}

}  // namespace sl::cuda::emulator

namespace sl::cuda::detail::driver {

// There is one device, and all memory is its own.
inline Outcome locate(const void*, int& device) { return device = 0, Outcome{}; }

inline Outcome make_current(int, int& previous) { return previous = 0, Outcome{}; }

inline Outcome allocate(void*, size_t bytes, void*& data) {
  // The address sanitizer would end the process, where the heap would refuse.
  constexpr size_t kSurelySmall = size_t{1} << 26;
  if (bytes > kSurelySmall && bytes / sysconf(_SC_PAGESIZE) >= size_t(sysconf(_SC_PHYS_PAGES))) {
    return {SL_MEMORY_ERROR, "the device has less"};
  }
  emulator::count(emulator::sureloop_emulator_counts.allocated_bytes, bytes);
  data = emulator::allocate_garbage(bytes, kScratchAlignment);
  return data ? Outcome{} : Outcome{SL_MEMORY_ERROR, "out of memory"};
}

inline Outcome release(void*, void* data) { return free(data), Outcome{}; }

inline Outcome fill_with_zeros(void*, void* data, size_t bytes) {
  return __builtin_memset(data, 0, bytes), Outcome{};
}

inline Outcome copy_to_host(void*, void* to, const void* from, size_t bytes) {
  return __builtin_memcpy(to, from, bytes), Outcome{};
}

inline Outcome check_can_wait(void*) { return {}; }

inline Outcome wait(void*) { return {}; }

// Its word starts as garbage, as a device's may.
inline Outcome take_failure(Failure*& failure) {
  char* memory = emulator::allocate_garbage(sizeof(Failure) + sizeof(u64), alignof(Failure));
  if (!memory) return {SL_MEMORY_ERROR, "out of memory"};
  failure = reinterpret_cast<Failure*>(memory);
  failure->site = 0;
  failure->failed_launch = reinterpret_cast<u64*>(failure + 1);
  return {};
}

inline void give_back(Failure* failure) { free(failure); }

template <class... Parameters>
Outcome launch(void*, const Launch& shape, void (*kernel)(Parameters...), Parameters... arguments) {
  const auto call = [=] { kernel(arguments...); };
  return emulator::run(
      shape, [](const void* erased) { (*static_cast<decltype(call)*>(erased))(); }, &call);
}

}  // namespace sl::cuda::detail::driver
