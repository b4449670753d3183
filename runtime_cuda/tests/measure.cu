// Prints what the runtime costs, on a GPU or in the emulator. docs/internals/cuda-runtime.md has
// the commands.
#include <chrono>

#include "runtime_cc/tests/harness.cc"
#include "support.cc"

namespace {

constexpr sl::Site kSites[] = {{SL_GUARD_ERROR, "f.py", 1, "never"}};
constexpr i64 kWidth = 4096;
#ifdef SURELOOP_EMULATE
constexpr i64 kRows = 256;
#else
constexpr i64 kRows = 32768;
#endif

__global__ void do_nothing(Grid) {}

__global__ void wait_ten_times(Grid) {
  for (int i = 0; i < 10; ++i) gpu::barrier();
}

__global__ void fill(Grid grid, f32* cells) {
  const i64 i = grid.block(0) * 256 + gpu::thread(0);
  cells[i] = f32(u32(i) * 2654435761u) * 0x1p-29f;
}

__global__ void copy(Grid grid, const f32* __restrict in, f32* __restrict out) {
  const i64 i = 4 * (grid.block(0) * 256 + gpu::thread(0));
  f32 a, b, c, d;
  gpu::load(in + i, a, b, c, d);
  gpu::store(out + i, a, b, c, d);
}

template <bool Fused>
__global__ void __launch_bounds__(256) softmax(Grid grid, const f32* __restrict in, f32* out) {
  const i64 first = grid.block(0) * kWidth + 4 * gpu::thread(0);
  f32 v[16];
  for (int i = 0; i < 16; i += 4)
    gpu::load(in + first + 256 * i, v[i], v[i + 1], v[i + 2], v[i + 3]);
  f32 top = v[0], sum = 0;
  for (const f32 each : v) top = sl::max(top, each);
  top = gpu::team_reduce(top, [](f32 a, f32 b) { return sl::max(a, b); });
  for (f32& each : v) sum += each = sl::exp<Fused>(each - top);
  sum = gpu::team_reduce(sum, Add());
  for (f32& each : v) each /= sum;
  for (int i = 0; i < 16; i += 4)
    gpu::store(out + first + 256 * i, v[i], v[i + 1], v[i + 2], v[i + 3]);
}

// The best of five rounds of calls, each with a queue of its own.
template <class Body>
void measure(const char* name, int calls, const sl::Site* sites, Body body) {
  double best = 1e9;
  for (int round = 0; round < 5; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) {
      Call call;
      gpu::Queue queue(&call, sites);
      body(queue);
      queue.finish();
      CHECK_TEXT(call.message, "");
    }
    settle();
    best = sl::min(best,
                   std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  printf("%-40s %10.2f us\n", name, 1e6 * best / calls);
}

}  // namespace

TEST(costs) {
  const auto empty = [](gpu::Queue& queue) { return queue.launch(do_nothing, {1}, {32}, 0); };
  measure("an empty launch", 1000, nullptr, empty);
  measure("  that can fail", 1000, kSites, empty);
  measure("  with 1 MB of scratch", 1000, nullptr, [&](gpu::Queue& queue) {
    const gpu::Scratch<u8> scratch(queue, "scratch", {1 << 20});
    return empty(queue);
  });
  measure("2^20 empty threads", 3, nullptr,
          [](gpu::Queue& queue) { return queue.launch(do_nothing, {4096}, {256}, 0); });
  measure("2^16 threads at 10 barriers", 3, nullptr,
          [](gpu::Queue& queue) { return queue.launch(wait_ten_times, {256}, {256}, 0); });

  Call call;
  gpu::Queue owner(&call);
  const gpu::Scratch<f32> in(owner, "in", {kRows, kWidth}), out(owner, "out", {kRows, kWidth});
  CHECK(owner.launch(fill, {kRows * kWidth / 256}, {256}, 0, in.data()) == SL_OK);
  printf("%ld x %ld f32:\n", kRows, kWidth);
  const auto stream_through = [&](const char* name, auto kernel, i64 blocks) {
    measure(name, 10, nullptr, [&](gpu::Queue& queue) {
      return queue.launch(kernel, {blocks}, {256}, 0, in.data(), out.data());
    });
  };
  stream_through("  copy", copy, kRows * kWidth / 1024);
  stream_through("  softmax", softmax<false>, kRows);
  stream_through("  softmax with exp<true>", softmax<true>, kRows);
}
