// A domain of its own keeps the leak setting below from reaching other nanobind modules.
#define NB_DOMAIN sureloop

#include <nanobind/nanobind.h>

#include "device_arrays.h"
#include "dispatcher.h"
#include "errors.h"
#include "frozen.h"
#include "heaps.h"
#include "matcher.h"
#include "plain_values.h"
#include "runtime_cc/src/instruction_set.h"
#include "runtime_cc/src/thread_count.h"
#include "signals.h"
#include "untraced.h"
#include "watch.h"

// threadpoolctl knows a library by its file's name and by a symbol.
extern "C" [[gnu::visibility("default")]] void sureloop_has_pool() {}

NB_MODULE(_native, module) {
  using namespace sl::python;
  using namespace sl::runtime;

  // Kernels are module globals, which Python does not promise to free at exit.
  nb::set_leak_warnings(false);
  numpy::load();
  watch_for_signals();
  define_dispatcher(module);
  define_device_arrays(module);
  define_matcher(module);
  define_watch(module);
  define_frozen_tensor(module);
  define_heap(module);
  define_plain_values(module);
  define_untraced(module);
  module.def("host_instruction_set", host_instruction_set);
  module.def("thread_count", [] {
    CallState call("sureloop");
    const int count = thread_count(call);
    raise_unless_ok(call, call.status());
    return count;
  });
  module.def(
      "_set_thread_count",
      [](int count) {
        if (count < 0 || count > kMaxThreads) throw nb::value_error("thread count out of range");
        set_thread_count(count);
      },
      nb::arg("count"));
  module.def("_freeze_indices", freeze_indices, nb::arg("values"));
}
