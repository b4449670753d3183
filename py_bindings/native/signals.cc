#include "signals.h"

#include <nanobind/nanobind.h>
#include <pthread.h>
#include <time.h>

namespace sl::python {
namespace {

namespace nb = nanobind;

// If another thread is running Python, taking the GIL costs 5 ms.
constexpr long long kMillisecondsBetween = 80;

unsigned long main_thread = 0;
long long next_check = 0;

long long milliseconds() {
  timespec now;
#ifdef CLOCK_MONOTONIC_COARSE
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

}  // namespace

void watch_for_signals() {
  const nb::object thread = nb::module_::import_("threading").attr("main_thread")();
  main_thread = nb::cast<unsigned long>(thread.attr("ident"));
  pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });
}

bool handler_raised() {
  if (PyThread_get_thread_ident() != main_thread || milliseconds() < next_check) return false;
  const nb::gil_scoped_acquire gil;
  // A failed print has left its exception, and no handler may run beside that.
  const bool has_raised = PyErr_Occurred() || PyErr_CheckSignals() != 0;
  next_check = milliseconds() + kMillisecondsBetween;
  return has_raised;
}

}  // namespace sl::python
