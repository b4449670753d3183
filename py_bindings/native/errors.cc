#include "errors.h"

#include <vector>

namespace sl::python {
namespace {

PyObject* errors_module = nullptr;

nb::object exception_type(sl_status status) {
  if (status == SL_MEMORY_ERROR) return nb::borrow(PyExc_MemoryError);
  if (status == SL_SETUP_ERROR) return nb::borrow(PyExc_ValueError);
  if (status == SL_DEVICE_ERROR) return nb::borrow(PyExc_RuntimeError);
  const char* name = status == SL_CONTRACT_ERROR ? "ContractError" : "GuardError";
  if (errors_module) return nb::handle(errors_module).attr(name);
  return nb::module_::import_("sureloop.errors").attr(name);
}

nb::object reports() {
  return errors_module ? nb::borrow(errors_module)
                       : nb::module_::import_("sureloop.capture.reports");
}

}  // namespace

void take_errors_from(nb::object module) { errors_module = module.release().ptr(); }

void raise_failure(const CallState& call) {
  if (PyErr_Occurred()) throw nb::python_error();  // From print, or a signal's handler.
  std::string_view message(call.message().c_str(), call.message().size());
  // A call with no name leaves it to its Python caller to add one.
  if (message.starts_with(": ")) message.remove_prefix(2);
  const nb::object text = checked(PyUnicode_DecodeUTF8(message.data(), message.size(), "replace"));
  const nb::object type = exception_type(call.status());
  if (!call.failure.file) {
    PyErr_SetObject(type.ptr(), text.ptr());
    throw nb::python_error();
  }
  const auto& site = call.failure;
  const nb::bytes words(reinterpret_cast<const char*>(site.values), 8 * site.count);
  reports().attr("fail")(type, text, site.errors, site.recipe, words, site.file, site.line);
  __builtin_unreachable();
}

// An exception is still set when the call returns, unless a worker met it.
template <class Body>
static bool with_the_gil(Body body) {
  const nb::gil_scoped_acquire gil;
  try {
    return body(), true;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  }
  return false;
}

bool print_in_python(const Site& site, std::initializer_list<Reported> values) {
  return with_the_gil([&] {
    std::vector<int64_t> bits;
    for (const Reported value : values) bits.push_back(runtime::bits_of(value));
    const nb::bytes words(reinterpret_cast<const char*>(bits.data()), 8 * bits.size());
    reports().attr("show")(site.recipe, words);
  });
}

bool run_in_python(const char* name, std::initializer_list<Lent> arrays) {
  return with_the_gil([&] {
    nb::list given;
    for (const Lent& array : arrays) {
      nb::list lengths, strides;
      for (int axis = 0; axis < array.rank; ++axis) {
        lengths.append(array.lengths[axis]), strides.append(array.strides[axis]);
      }
      const auto address = reinterpret_cast<uintptr_t>(array.first);
      given.append(
          nb::make_tuple(address, nb::str(&array.kind, 1), array.item_size, lengths, strides));
    }
    nb::module_::import_("sureloop.capture.lent_arrays").attr("run")(name, given);
  });
}

void finish_in_python() {
  const nb::error_scope pending;
  nb::module_::import_("sureloop.language.streams").attr("finish")();
}

bool prints_in_python() { return !errors_module; }

}  // namespace sl::python
