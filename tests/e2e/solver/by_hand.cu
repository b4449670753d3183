#include "solver/on_gpu.hpp"

__global__ void fill(float* cells) { cells[threadIdx.x] = 1; }

// With or without a GPU, a kernel for one refuses the host's memory.
int main() {
  const float x[3] = {};
  float y[1];
  return on_gpu::smooth(x, y, 1).ok();
}
