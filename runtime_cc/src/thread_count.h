#pragma once

#include "call_state.h"

namespace sl::runtime {

inline constexpr int kMaxThreads = 1024;

// The override, else SURELOOP_THREADS, else the least of the affinity mask's CPUs, the CPU quota,
// OMP_NUM_THREADS and NUMBA_NUM_THREADS. Once it is valid it is read again only after a fork or
// set_thread_count. Returns 0, and fails `call`, if it is invalid.
int thread_count(CallState& call);

// For work that is worth threads: the executor's count, or else the pool's. A mask of one CPU is
// read again.
int threads_for_work(CallState& call);

// A new thread has the mask of the one that started it. This adds that of the process.
void unpin_this_thread();

// From 1 to kMaxThreads, or 0 to remove the override.
void set_thread_count(int count);

}  // namespace sl::runtime
