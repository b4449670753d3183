#ifndef SL_SERIAL

#include "thread_count.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "cpu_quota.h"

namespace sl::runtime {
namespace {

std::atomic<int> overridden = 0;
std::atomic<int> configured = 0;
// What the environment would allow, if it is the affinity mask that leaves only one thread.
std::atomic<int> unless_pinned = 0;

// Worker processes often narrow their affinity or set the variable just after the fork.
[[maybe_unused]] const int count_at_fork = pthread_atfork(nullptr, nullptr, [] { configured = 0; });

#ifdef __linux__
// Linux has a mask for each thread. The main thread's stands for that of the process.
bool read_mask(cpu_set_t& mask) {
  cpu_set_t own;
  if (sched_getaffinity(getpid(), sizeof mask, &mask) || sched_getaffinity(0, sizeof own, &own)) {
    return false;
  }
  CPU_OR(&mask, &mask, &own);
  return true;
}
#endif

int available_cpus() {
#ifdef __linux__
  if (cpu_set_t mask; read_mask(mask)) return std::clamp(CPU_COUNT(&mask), 1, kMaxThreads);
#endif
  return static_cast<int>(std::clamp<long>(sysconf(_SC_NPROCESSORS_ONLN), 1, kMaxThreads));
}

// Other libraries own these variables, so a value that means nothing here is ignored. OpenMP's may
// be a list, whose first number is for the outermost level.
int default_count() {
  int limit = kMaxThreads;
  const auto lower_to = [&](long wanted) { limit = wanted > 0 && wanted < limit ? wanted : limit; };
  for (const char* name : {"OMP_NUM_THREADS", "NUMBA_NUM_THREADS"}) {
    if (const char* text = getenv(name)) lower_to(strtol(text, nullptr, 10));
  }
  lower_to(cpu_quota());
  const int cpus = available_cpus();
  unless_pinned = cpus == 1 && limit > 1 ? limit : 0;
  return std::min(limit, cpus);
}

int read_configuration(CallState& call) {
  const char* variable = getenv("SURELOOP_THREADS");
  const std::string_view text = variable ? variable : "";
  if (text.empty()) return default_count();
  unless_pinned = 0;
  int count = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr == end && count >= 1 && count <= kMaxThreads) {
    return count;
  }
  call.fail_with_text(SL_SETUP_ERROR, "SURELOOP_THREADS must be a whole number from 1 to ",
                      kMaxThreads, ", not '", Clipped{text, 100}, "'");
  return 0;
}

}  // namespace

int thread_count(CallState& call) {
  if (const int count = overridden.load(std::memory_order_relaxed)) return count;
  if (const int count = configured.load(std::memory_order_relaxed)) return count;
  return configured = read_configuration(call);
}

int threads_for_work(CallState& call) {
  if (call.executor) return call.executor->threads;
  // A program may pin its main thread for a while.
  if (thread_count(call) == 1 && unless_pinned) {
    configured = std::min<int>(unless_pinned, available_cpus());
  }
  return thread_count(call);
}

void unpin_this_thread() {
#ifdef __linux__
  if (cpu_set_t mask; read_mask(mask)) sched_setaffinity(0, sizeof mask, &mask);
#endif
}

void set_thread_count(int count) {
  overridden = count;
  configured = 0;
}

}  // namespace sl::runtime

#endif
