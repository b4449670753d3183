// A block's tile of a product of two matrices of 16-bit floats, summed in f32 on tensor cores.
// docs/reference/cuda-contractions.md has the numerical contract.
#pragma once

#include "sureloop/cuda/tensor_cores_warps.h"

#ifdef SURELOOP_EMULATE
#include "sureloop/cuda/tensor_cores_wgmma_emulated.h"
#else
#include "sureloop/cuda/tensor_cores_wgmma.h"
#endif

namespace sl::cuda::tensor {

#if defined(__CUDA_ARCH__) && !defined(__CUDA_ARCH_FEAT_SM90_ALL)

// Only code for sm_90a has the instructions.
template <Format F, int Threads, class A, class B>
class Warpgroups : public Warps<F, Threads, A, B> {
  using Warps<F, Threads, A, B>::Warps;
};

#else

// A tile's sums. Each group of four warps has 64 rows.
template <Format F, int Threads, class A, class B>
class Warpgroups {
 public:
  // The slices that may still be in use after the barrier.
  static constexpr int kBusy = 1;

  SL_DEVICE explicit Warpgroups(const char* slices) : sums_(slices) {}

  SL_DEVICE void before_barrier() {
    sums_.template wait<kBusy>();
    sums_.publish_writes();
  }

  template <class Refill>
  SL_DEVICE void add(const char* left, const char* right, Refill refill) {
    refill();
    sums_.begin();
    SL_UNROLL
    for (int step = 0; step < kSliceSteps; step += kSteps) {
      sums_.add(descriptor<A>(left, top(), step), descriptor<B>(right, 0, step));
    }
    sums_.commit();
  }

  SL_DEVICE void finish() { sums_.template wait<0>(); }

  SL_DEVICE void store(f32* tile, int pitch) const {
    f32* own = tile + (int(thread(0)) / kWarpSize * 16 + lane() / 4) * pitch + lane() % 4 * 2;
    SL_UNROLL
    for (int i = 0; i < B::kLanes / 2; i += 2) {
      store_pair(own + i / 2 % 2 * 8 * pitch + i / 4 * 8, sums_[i], sums_[i + 1]);
    }
  }

 private:
  static constexpr int kGroupThreads = 4 * kWarpSize, kRows = 64;
  static_assert(A::kLanes == Threads / kGroupThreads * kRows);

  static SL_DEVICE int top() { return int(thread(0)) / kGroupThreads * kRows; }

  // In units of 16 bytes: where the lanes start, how far apart panels lie, and runs of eight lines.
  template <class Of>
  static SL_DEVICE u64 descriptor(const char* slice, int first_lane, int step) {
    constexpr u64 kPanels = Of::kIsDown ? 1 : kSliceSteps * kLineBytes / 16;
    constexpr u64 kRuns = kPatternBytes / 16, kSwizzled = 1;
    const u32 start =
        shared_address(slice) + first_lane * kLineBytes + step * (Of::kIsDown ? 2 : kLineBytes);
    return (start / 16 & 0x3fff) | kPanels << 16 | kRuns << 32 | kSwizzled << 62;
  }

  AsyncSums<F, B::kLanes, A::kIsDown, B::kIsDown> sums_;
};

#endif

// The cells after each row of the result, which spread a warp's stores over the banks.
inline constexpr int kPadding = 8;

// Sums the steps from `start` to `stop`, of which there is at least one. The whole block calls it.
// `tile` has `Cells` of shared memory: first for slices, and at the end for the rows of the result.
template <template <Format, int, class, class> class Engine, Format F, int Threads, int Stages,
          int Cells, class A, class B>
SL_DEVICE void multiply(f32* tile, i64 start, i64 stop, A a, B b) {
  constexpr int kStageBytes = A::kSliceBytes + B::kSliceBytes, kPitch = B::kLanes + kPadding;
  static_assert(Stages * kStageBytes + kPatternBytes <= Cells * sizeof(f32));
  static_assert(A::kLanes * kPitch <= Cells);
  char* const slices = reinterpret_cast<char*>(tile) + -shared_address(tile) % kPatternBytes;

  int used = 0, filled = 0;
  const auto next = [&](int& stage) {
    char* slice = slices + stage * kStageBytes;
    stage = stage + 1 == Stages ? 0 : stage + 1;
    return slice;
  };
  const auto fill = [&](i64 step) {
    char* slice = next(filled);
    if (step < stop) {
      a.template copy_slice<Threads>(slice, step, stop);
      b.template copy_slice<Threads>(slice + A::kSliceBytes, step, stop);
    }
    commit_copies();
  };
  constexpr int kAhead = Stages - 1 - Engine<F, Threads, A, B>::kBusy;
#ifdef __CUDACC__
#pragma unroll 1
#endif
  for (int ahead = 0; ahead < kAhead; ++ahead) fill(start + ahead * kSliceSteps);

  Engine<F, Threads, A, B> sums(slices);
  i64 step = start;
  do {
    wait_copies<kAhead - 1>();
    sums.before_barrier();
    barrier();
    const char* slice = next(used);
    sums.add(slice, slice + A::kSliceBytes, [&] { fill(step + kAhead * kSliceSteps); });
    step += kSliceSteps;
  } while (step < stop);
  sums.finish();
  barrier();
  sums.store(tile, kPitch);
  barrier();
}

}  // namespace sl::cuda::tensor
