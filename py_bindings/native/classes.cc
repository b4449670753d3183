#include "classes.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "numpy_api.h"

namespace sl::python {
namespace {

// They make, print, hash or store an object, and have no part in what is computed from it.
constexpr std::string_view kHarmless =
    " __array_finalize__ __array_priority__ __class_getitem__ __copy__ __deepcopy__ __delattr__"
    " __dict__ __dir__ __dlpack__ __dlpack_device__ __doc__ __format__ __getnewargs__ __getstate__"
    " __hash__ __init__ __init_subclass__ __module__ __new__ __reduce__ __reduce_ex__ __repr__"
    " __setattr__ __setstate__ __sizeof__ __slots__ __str__ __subclasshook__ __weakref__"
    " __annotations__ __firstlineno__ __static_attributes__ __slotnames__ ";

// Their overrides give the base class's values.
constexpr std::string_view kTrusted[] = {"numpy.memmap", "numpy.rec.recarray", "torch.Size"};

std::string text_of(nb::handle type, const char* attribute) {
  return nb::str(nb::getattr(type, attribute, nb::none())).c_str();
}

std::string full_name(nb::handle type) {
  return text_of(type, "__module__") + "." + text_of(type, "__name__");
}

std::string package_of(nb::handle type) {
  const std::string module = text_of(type, "__module__");
  const std::string package = module.substr(0, module.find('.'));
  return package == "jaxlib" ? "jax" : package;
}

PyTypeObject* as_type(nb::handle type) { return reinterpret_cast<PyTypeObject*>(type.ptr()); }
nb::handle as_handle(PyTypeObject* type) { return reinterpret_cast<PyObject*>(type); }
nb::tuple ancestors(nb::handle type) { return nb::borrow<nb::tuple>(as_type(type)->tp_mro); }

bool is_sequence(nb::handle base) {
  return as_type(base) == &PyTuple_Type || as_type(base) == &PyList_Type;
}

bool changes_values(nb::handle base, nb::handle key, nb::handle member) {
  const std::string name = nb::str(key).c_str();
  if (kHarmless.find(" " + name + " ") != std::string_view::npos) return false;
  // This is how torch.nn.Parameter says that it has no such hook.
  if (text_of(member, "__name__") == "_disabled_torch_function_impl") return false;
  // An array's operators count for any base, since NumPy defers to `__radd__` or `__array_ufunc__`.
  if (name.starts_with("__")) {
    return nb::hasattr(base, key) || nb::hasattr(as_handle(numpy::array_type), key);
  }
  // A named tuple may have a field called `count` or `index`.
  return !name.starts_with("_") && !is_sequence(base) && nb::hasattr(base, key);
}

// The name of a member that makes `type` differ from `base`, or nothing. `library` is a package
// whose own classes are taken to be what it means by an array.
std::string overridden(nb::handle type, nb::handle base, const std::string& library = "") {
  for (nb::handle ancestor : ancestors(type)) {
    if (PyType_IsSubtype(as_type(base), as_type(ancestor)) || package_of(ancestor) == library ||
        std::ranges::count(kTrusted, full_name(ancestor))) {
      continue;
    }
    for (nb::handle item : nb::list(ancestor.attr("__dict__").attr("items")())) {
      if (changes_values(base, item[0], item[1])) return nb::str(nb::object(item[0])).c_str();
    }
  }
  if (as_type(base) != &PyTuple_Type) return "";
  for (nb::handle field : nb::getattr(type, "_fields", nb::tuple())) {
    const nb::object getter = nb::getattr(type, field, nb::none());
    if (text_of(getter.type(), "__name__") != "_tuplegetter") return nb::str(field).c_str();
  }
  return "";
}

// The advice names no conversion, since `np.asarray` would drop the very thing that is at stake.
[[noreturn]] void refuse_class(CallState& call, const char* name, nb::handle type,
                               const std::string& member, const char* noun) {
  for (nb::handle ancestor : ancestors(type)) {
    if (full_name(ancestor) == "numpy.ma.MaskedArray") {
      refuse(call, name, " is a masked array, and a kernel would ignore its mask; pass the data ",
             "and np.ma.getmaskarray of it as two arguments, and test the mask in the kernel");
    }
  }
  refuse(call, name, " is a ", text_of(type, "__name__"), ", whose own ", member,
         " a kernel would ignore; pass a plain ", noun, ", and write out in the kernel what the ",
         "class adds, such as units or another meaning of an operator");
}

// The classes that were last accepted. Python gives a class a new version tag whenever it or a base
// changes, and never gives one twice, so no class is kept alive and no verdict outlives an edit.
struct Accepted {
  PyTypeObject* type;
  unsigned version;
  TensorClass tensor;
};

class Memo {
 public:
  const Accepted* find(PyTypeObject* type) const {
    const Accepted& entry = entries_[type->tp_version_tag % kCount];
    const bool is_valid = entry.type == type && entry.version == type->tp_version_tag;
    return is_valid && entry.version != 0 ? &entry : nullptr;
  }

  void add(PyTypeObject* type, TensorClass tensor = {}) {
    entries_[type->tp_version_tag % kCount] = {type, type->tp_version_tag, tensor};
  }

 private:
  static constexpr unsigned kCount = 61;
  Accepted entries_[kCount] = {};
};

Memo plain_classes, tensor_classes;

struct Base {
  PyTypeObject* type;
  const char* noun;
};

Base base_of(PyObject* value) {
  if (numpy::is_array(value)) return {numpy::array_type, "array"};
  if (PyObject_TypeCheck(value, numpy::scalar_type))
    return {numpy::class_of_scalar(value), "number"};
  if (PyLong_Check(value)) return {PyBool_Check(value) ? &PyBool_Type : &PyLong_Type, "int"};
  if (PyFloat_Check(value)) return {&PyFloat_Type, "float"};
  if (PyComplex_Check(value)) return {&PyComplex_Type, "complex"};
  if (PyTuple_Check(value)) return {&PyTuple_Type, "tuple"};
  if (PyList_Check(value)) return {&PyList_Type, "list"};
  return {Py_TYPE(value), "value"};
}

}  // namespace

void require_plain_class(CallState& call, const char* name, nb::handle value) {
  if (plain_classes.find(Py_TYPE(value.ptr()))) return;
  const Base base = base_of(value.ptr());
  const std::string member = overridden(value.type(), as_handle(base.type));
  if (!member.empty()) refuse_class(call, name, value.type(), member, base.noun);
  plain_classes.add(Py_TYPE(value.ptr()));
}

TensorClass require_tensor_class(CallState& call, const char* name, nb::handle value,
                                 const char* wanted) {
  if (const Accepted* known = tensor_classes.find(Py_TYPE(value.ptr()))) return known->tensor;
  const nb::handle type = value.type();
  // Asked of the class, since a wrapper may pass on the attributes of what it wraps.
  if (!nb::hasattr(type, "__dlpack__")) {
    const char* fix = nb::hasattr(type, "to_numpy") ? "; pass its .to_numpy()" : "";
    refuse(call, name, " must be ", wanted, ", not ", as_type(type)->tp_name, fix);
  }
  TensorClass found = {false, false, nb::hasattr(type, "__setitem__")};
  nb::handle base = type;
  for (nb::handle ancestor : ancestors(type)) {
    found.is_immutable |= package_of(ancestor) == "jax";
    if (!found.is_torch && nb::hasattr(ancestor, "__dlpack__")) base = ancestor;
    found.is_torch |= full_name(ancestor) == "torch.Tensor";
  }
  // PyTorch has subclasses of its own with other meanings, such as MaskedTensor.
  const std::string library = found.is_torch ? "" : package_of(base);
  for (nb::handle ancestor : ancestors(type)) {
    if (package_of(ancestor) != library) continue;
    base = ancestor;
    break;
  }
  const std::string member = overridden(type, base, library);
  if (!member.empty()) refuse_class(call, name, type, member, "tensor");
  tensor_classes.add(as_type(type), found);
  return found;
}

}  // namespace sl::python
