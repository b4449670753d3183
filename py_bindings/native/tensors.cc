#include "tensors.h"

#include <algorithm>

namespace sl::python {
namespace {

PyObject* interned(const char* text) { return PyUnicode_InternFromString(text); }

nb::object ask(nb::handle object, PyObject* method) {
  return checked(PyObject_CallMethodNoArgs(object.ptr(), method));
}

bool says(nb::handle tensor, PyObject* method) {
  return nb::hasattr(tensor, method) && ask(tensor, method).is(Py_True);
}

// Quicker than an import, which it falls back on.
nb::object module_named(PyObject* name) {
  PyObject* module = PyDict_GetItem(PyImport_GetModuleDict(), name);
  return module ? nb::borrow(module) : checked(PyImport_Import(name));
}

nb::object torch() {
  static PyObject* const name = interned("torch");
  return module_named(name);
}

bool has_tangent(nb::handle tensor) {
  static PyObject* const name = interned("torch.autograd.forward_ad");
  static PyObject* const level = interned("_current_level");
  const nb::object forward = module_named(name);
  // The level is private, and only saves time.
  if (nb::getattr(forward, level, nb::none()).equal(nb::int_(-1))) return false;
  return !forward.attr("unpack_dual")(tensor).attr("tangent").is_none();
}

bool is_being_traced() {
  static PyObject* const core = interned("_C");
  static PyObject* const is_tracing = interned("_is_tracing");
  return says(nb::getattr(torch(), core), is_tracing);
}

// By make_fx, on which torch.export and AOTAutograd build.
bool is_being_recorded() {
  static PyObject* const modes = interned("torch.utils._python_dispatch");
  static PyObject* const is_in_mode = interned("_is_in_torch_dispatch_mode");
  static PyObject* const proxies = interned("torch.fx.experimental.proxy_tensor");
  PyObject* recorder = PyDict_GetItem(PyImport_GetModuleDict(), proxies);
  // The flag is private, and only saves time.
  if (!recorder || nb::getattr(module_named(modes), is_in_mode, nb::none()).is(Py_False)) {
    return false;
  }
  return !nb::borrow(recorder).attr("get_proxy_mode")().is_none();
}

[[noreturn]] void refuse_lazy_view(CallState& call, const char* name, const char* kind,
                                   const char* method) {
  refuse(call, name, " is a ", kind, " view, which DLPack cannot describe; pass the copy that ",
         method, "() makes, and copy it back if the kernel writes it");
}

}  // namespace

Admitted admit_tensor(CallState& call, const char* name, nb::handle object, const char* wanted) {
  static PyObject* const requires_grad = interned("requires_grad");
  static PyObject* const is_neg = interned("is_neg");
  const TensorClass type = require_tensor_class(call, name, object, wanted);
  if (nb::getattr(object, requires_grad, Py_False).is(Py_True)) {
    refuse(call, name, " requires a gradient, and autograd cannot see a kernel's call; use ",
           "sl.torch_operator, or detach() it if no gradient should flow through the call");
  }
  // Such as `z.conj().imag`, whose cells hold the opposite of its values.
  if (says(object, is_neg)) refuse_lazy_view(call, name, "negated", "resolve_neg");
  if (type.is_torch && has_tangent(object)) {
    refuse(call, name, " has a forward-mode tangent, which a kernel would drop; use ",
           "sl.torch_operator with reverse mode");
  }
  if (type.is_torch && (is_being_traced() || is_being_recorded())) {
    refuse(call, name, " is being traced, and PyTorch would take the kernel's results for ",
           "constants; use sl.torch_operator");
  }
  return {object, type};
}

bool is_mutable(const Admitted& tensor) {
  static PyObject* const is_inference = interned("is_inference");
  static PyObject* const in_inference_mode = interned("is_inference_mode_enabled");
  if (!tensor.type.is_torch) return !tensor.type.is_immutable;
  return !says(tensor.object, is_inference) || says(torch(), in_inference_mode);
}

void require_unconjugated(CallState& call, const char* name, const Admitted& tensor) {
  static PyObject* const is_conj = interned("is_conj");
  if (says(tensor.object, is_conj)) refuse_lazy_view(call, name, "conjugated", "resolve_conj");
}

void require_cells(CallState& call, const char* name, const Admitted& tensor,
                   const dltensor& described) {
  static PyObject* const storage_offset = interned("storage_offset");
  if (std::count(described.shape, described.shape + described.ndim, 0) > 0) return;
  auto start = reinterpret_cast<uintptr_t>(described.data);
  // PyTorch adds a view's offset to the address of its storage, even if that is null.
  if (start != 0 && tensor.type.is_torch) {
    const auto offset = nb::cast<uintptr_t>(ask(tensor.object, storage_offset));
    if (start + described.byte_offset == offset * (described.dtype.bits / 8)) start = 0;
  }
  if (start == 0)
    refuse(call, name, " has no storage of its own, so a kernel cannot reach its cells");
}

void record_write(nb::handle torch_tensor) {
  static PyObject* const graph = interned("torch.autograd.graph");
  static PyObject* const increment = interned("increment_version");
  checked(PyObject_CallMethodOneArg(module_named(graph).ptr(), increment, torch_tensor.ptr()));
}

}  // namespace sl::python
