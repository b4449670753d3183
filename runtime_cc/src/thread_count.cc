#ifndef SL_FREESTANDING

#include "thread_count.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

namespace sl::runtime {
namespace {

std::atomic<int> overridden = 0;
std::atomic<int> configured = 0;

// Worker processes often narrow their affinity or set the variable just after the fork.
[[maybe_unused]] const int count_at_fork = pthread_atfork(nullptr, nullptr, [] { configured = 0; });

int available_cpus() {
  long count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) count = CPU_COUNT(&mask);
#endif
  return static_cast<int>(std::clamp<long>(count, 1, kMaxThreads));
}

int read_configuration(CallState& call) {
  const char* variable = getenv("SURELOOP_THREADS");
  const std::string_view text = variable ? variable : "";
  if (text.empty()) return available_cpus();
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

void set_thread_count(int count) {
  overridden = count;
  configured = 0;
}

}  // namespace sl::runtime

#endif
