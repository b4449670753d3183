#include "py_bindings/extension/extension.h"

#include <nanobind/eval.h>

#include "py_bindings/native/dispatcher.h"
#include "py_bindings/native/errors.h"
#include "py_bindings/native/frozen.h"
#include "py_bindings/native/signals.h"

namespace sl::python {
namespace {

// A class for each kernel, so that `help` shows its text and pickle finds it by name.
constexpr char kHelpers[] = R"(
inf, nan, infj, nanj = float("inf"), float("nan"), complex("infj"), complex("nanj")

def error(module, name):
    try:
        from sureloop import errors
    except ImportError:
        return type(name, (Exception,), {"__module__": module.__name__})
    return getattr(errors, name)

def fail(base, text, errors, *_):
    import builtins
    known = [getattr(builtins, name) for name in errors.split() if hasattr(builtins, name)]
    raise type(base.__name__, (*known, base), {"__module__": base.__module__})(text)

def kernel(module, name, doc, signature, address):
    members = {"__doc__": doc, "__module__": module.__name__, "__reduce__": lambda self: name,
               "__repr__": lambda self: f"<sureloop kernel {name}>"}
    made = type(name, (Dispatcher,), members)(name, eval(signature), lambda _: address)
    made.__name__ = made.__qualname__ = name
    return made
)";

}  // namespace

void define_extension(nb::module_& module, const Versions& versions,
                      std::initializer_list<Exported> kernels) {
  nb::set_leak_warnings(false);
  numpy::load();
  watch_for_signals();
  nb::module_ types = module.def_submodule("_types");
  define_dispatcher(types);
  define_frozen_tensor(types);
  nb::dict helpers;
  helpers["Dispatcher"] = types.attr("Dispatcher");
  nb::exec(kHelpers, helpers);
  for (const char* name : {"ContractError", "GuardError"}) {
    const nb::object error = helpers["error"](module, name);
    module.attr(name) = error;
    types.attr(name) = error;
  }
  types.attr("fail") = helpers["fail"];
  take_errors_from(types);
  int number = 0;
  for (const Exported& each : kernels) {
    const auto address = reinterpret_cast<uintptr_t>(&best(versions, number++));
    module.attr(each.name) =
        helpers["kernel"](module, each.name, each.doc, each.signature, address);
  }
}

}  // namespace sl::python
