// Runs the filter with 0 to 20 landmarks. It prints how many allocations and threads the ticks
// made, the bytes of stack that they used, and the header's bound on that.
#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>

#include "filter.hpp"

static long allocations;
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_memalign(size_t, size_t);
void* malloc(size_t size) { return ++allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) { return ++allocations, __libc_calloc(count, size); }
void* aligned_alloc(size_t to, size_t size) { return ++allocations, __libc_memalign(to, size); }
int posix_memalign(void** found, size_t to, size_t size) {
  return *found = aligned_alloc(to, size), 0;
}
}

namespace {

constexpr int kMost = 20;
constexpr char kPaint = 0x5a;
constexpr size_t kStackBound =
    std::max<size_t>(filter_predict_stack_size, filter_update_stack_size);
alignas(4096) char stack[kStackBound + (1 << 20)];
sl_context context = sl_make_context();
long ticks, allocated;
char* top;

int threads() {
  DIR* tasks = opendir("/proc/self/task");
  int count = 0;
  while (readdir(tasks)) ++count;
  closedir(tasks);
  return count;
}

[[gnu::noinline]] bool tick(int count) {
  static double x[16] = {0, 0, 0, 0, 0, 0, 1}, covariance[15 * 15], marks[3 * kMost];
  static const double still[3] = {0, 0, 9.81}, no_turn[3] = {};
  for (int i = 0; i < 3 * count; ++i) marks[i] = (i * i % 17) - 8.0;
  return filter::predict(x, {covariance, {15, 15}}, still, no_turn, 1e-3, &context).ok() &&
         filter::update(x, {covariance, {15, 15}}, {marks, {count, 3}}, {marks, {count, 3}}, 0.1,
                        &context)
             .ok();
}

void* run(void*) {
  top = static_cast<char*>(__builtin_frame_address(0));
  const long before = allocations;
  for (long i = 0; i < ticks; ++i) {
    if (!tick(i * 8 % (kMost + 1))) puts(context.message), exit(1);
  }
  allocated = allocations - before;
  return nullptr;
}

}  // namespace

int main(int, char** words) {
  ticks = atol(words[1]);
  context.scratch_size = std::max(filter_predict_scratch_size(), filter_update_scratch_size(kMost));
  context.scratch = malloc(context.scratch_size);
  // Before any other thread, so that the count is exact.
  const int threads_before = threads();
  if (!tick(kMost)) return 1;
  const int started = threads() - threads_before;
  memset(stack, kPaint, sizeof stack);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, sizeof stack);
  pthread_t thread;
  pthread_create(&thread, &attributes, run, nullptr);
  pthread_join(thread, nullptr);
  const char* lowest = std::find_if(stack, top, [](char byte) { return byte != kPaint; });
  printf("%ld %d %td %zu\n", allocated, started, top - lowest, kStackBound);
}
