// Launches a hand-written kernel. The emulator also gets the common words of CUDA from here.
#pragma once

#include "sureloop/cuda/queue.h"
#include "sureloop/cuda/warp.h"
#include "sureloop/foreign.h"

namespace sl::foreign {

struct Shape {
  int64_t blocks_x, blocks_y, blocks_z, threads_x, threads_y, threads_z;
};

template <class T, class Given>
void require_dense(cuda::Queue& queue, const char* name, const Given& given) {
  if (sizeof(T) == sizeof(*given.first) && given.is_dense()) return;
  queue.fail(SL_CONTRACT_ERROR, "foreign CUDA code takes %s only dense, with 64-bit indices", name);
}

// A larger grid would be launched in parts, in each of which blockIdx starts again.
template <class Kernel, class... Arguments>
sl_status launch(cuda::Queue& queue, Kernel kernel, Shape shape, Arguments... arguments) {
  if (shape.blocks_x > 0x7fffffff || shape.blocks_y > 0xffff || shape.blocks_z > 0xffff) {
    return queue.fail(SL_CONTRACT_ERROR, "foreign CUDA code has more blocks than a launch takes");
  }
  return queue.launch(kernel, {shape.blocks_x, shape.blocks_y, shape.blocks_z},
                      {shape.threads_x, shape.threads_y, shape.threads_z}, 0, arguments...);
}

#if defined(SURELOOP_EMULATE)

struct Triple {
  unsigned x, y, z;
};

inline Triple along_axes(int64_t (*of)(int)) {
  return {unsigned(of(0)), unsigned(of(1)), unsigned(of(2))};
}

inline Triple grid_shape() {
  const cuda::Extents& blocks = cuda::emulator::running->machine->shape.blocks;
  return {unsigned(blocks.x), unsigned(blocks.y), unsigned(blocks.z)};
}

template <class T, class Value>
T add_atomically(T* cell, Value value) {
  T old, sum;
  __atomic_load(cell, &old, __ATOMIC_RELAXED);
  do {
    sum = old + T(value);
  } while (!__atomic_compare_exchange(cell, &old, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return old;
}

#define threadIdx ::sl::foreign::along_axes(::sl::cuda::thread)
#define blockIdx ::sl::foreign::along_axes(::sl::cuda::detail::block_in_launch)
#define blockDim ::sl::foreign::along_axes(::sl::cuda::threads)
#define gridDim ::sl::foreign::grid_shape()
#define warpSize 32
#define __shared__ static thread_local  // One of the host's threads runs a whole block.
#define __syncthreads ::sl::cuda::barrier
#define __syncwarp ::sl::cuda::syncwarp
#define __shfl_sync(lanes, value, source) ::sl::cuda::shuffle(value, source, lanes)
#define __shfl_xor_sync(lanes, value, bits) ::sl::cuda::shuffle_xor(value, bits, lanes)
#define __shfl_down_sync(lanes, value, steps) ::sl::cuda::shuffle_down(value, steps, lanes)
#define __shfl_up_sync(lanes, value, steps) ::sl::cuda::shuffle_up(value, steps, lanes)
#define atomicAdd ::sl::foreign::add_atomically

#endif

}  // namespace sl::foreign
