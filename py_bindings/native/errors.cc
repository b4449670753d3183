#include "errors.h"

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

}  // namespace

void take_errors_from(nb::object module) { errors_module = module.release().ptr(); }

void raise_failure(const CallState& call) {
  std::string_view message(call.message().c_str(), call.message().size());
  // A call with no name leaves it to its Python caller to add one.
  if (message.starts_with(": ")) message.remove_prefix(2);
  const nb::object text = checked(PyUnicode_DecodeUTF8(message.data(), message.size(), "replace"));
  PyErr_SetObject(exception_type(call.status()).ptr(), text.ptr());
  throw nb::python_error();
}

}  // namespace sl::python
