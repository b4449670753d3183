// What a thread can do on a device of sm_80 or later.
#pragma once

#include "sureloop/cuda/types.h"

namespace sl::cuda {

SL_DEVICE i64 thread(int axis) {
  return axis == 0 ? threadIdx.x : axis == 1 ? threadIdx.y : threadIdx.z;
}

SL_DEVICE i64 threads(int axis) {
  return axis == 0 ? blockDim.x : axis == 1 ? blockDim.y : blockDim.z;
}

// The thread's place in its warp.
SL_DEVICE int lane() {
  int number;
  asm("mov.u32 %0, %%laneid;" : "=r"(number));
  return number;
}

SL_DEVICE void barrier() { __syncthreads(); }

SL_DEVICE bool barrier_any(bool holds) { return __syncthreads_or(holds); }

SL_DEVICE void syncwarp(u32 lanes = kWholeWarp) { __syncwarp(lanes); }

SL_DEVICE u32 ballot(bool holds, u32 lanes = kWholeWarp) { return __ballot_sync(lanes, holds); }

// An array in the shared memory that the launch asked for.
template <class T>
SL_DEVICE T* shared(i64 byte_offset, i64 /*count*/) {
  extern __shared__ __align__(kSharedAlignment) unsigned char sl_shared_memory[];
  return reinterpret_cast<T*>(sl_shared_memory + byte_offset);
}

// The block's one uninitialised T, in shared memory beside what the launch asked for.
template <class T>
SL_DEVICE T& block_variable() {
  __shared__ __align__(alignof(T)) unsigned char storage[sizeof(T)];
  return *reinterpret_cast<T*>(storage);
}

// Starts to bring a cell's line into the L2 cache.
SL_DEVICE void prefetch(const void* cell) { asm volatile("prefetch.global.L2 [%0];" ::"l"(cell)); }

SL_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most the latest `Pending` of this thread's committed groups are under way.
template <int Pending = 0>
SL_DEVICE void wait_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

namespace detail {

SL_DEVICE i64 block_in_launch(int axis) {
  return axis == 0 ? blockIdx.x : axis == 1 ? blockIdx.y : blockIdx.z;
}

// Only the emulator tests these.
SL_DEVICE void require(bool /*holds*/, const char* /*rule*/) {}

template <Shuffle Kind>
SL_DEVICE u32 shuffle_word(u32 word, int operand, u32 lanes) {
  if constexpr (Kind == Shuffle::kFrom) return __shfl_sync(lanes, word, operand);
  if constexpr (Kind == Shuffle::kXor) return __shfl_xor_sync(lanes, word, operand);
  if constexpr (Kind == Shuffle::kDown) return __shfl_down_sync(lanes, word, operand);
  if constexpr (Kind == Shuffle::kUp) return __shfl_up_sync(lanes, word, operand);
}

template <int Bytes>
SL_DEVICE void start_copy(void* to, const void* from, int bytes_read) {
  const u32 place = u32(__cvta_generic_to_shared(to));
  // Only a copy of 16 bytes may go around the first-level cache.
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(place), "l"(from),
                 "r"(bytes_read)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(place), "l"(from),
                 "n"(Bytes), "r"(bytes_read)
                 : "memory");
  }
}

// Of a word that other threads may claim meanwhile. The value may be stale.
SL_DEVICE u64 peek(const u64* word) { return __ldca(word); }

// Stores `value` if the word is 0, and says whether it was.
SL_DEVICE bool claim(u64* word, u64 value) {
  return atomicCAS(reinterpret_cast<unsigned long long*>(word), 0, value) == 0;
}

using Bytes8 = uint2;
using Bytes16 = uint4;

}  // namespace detail
}  // namespace sl::cuda
