#include "untraced.h"

#include <structmember.h>

namespace sl::python {
namespace {

struct Untraced {
  PyObject_HEAD vectorcallfunc vectorcall;
  PyObject* function;
  PyObject* disabled;  // From torch.compiler.disable, once it has been needed.
};

Untraced& fields(PyObject* self) { return *reinterpret_cast<Untraced*>(self); }

// Borrowed, or null with an exception set.
[[gnu::cold]] PyObject* without_dynamo(Untraced& self) {
  if (self.disabled) return self.disabled;
  // Debuggers and profilers install frame evaluators too.
  PyObject* dynamo = PyDict_GetItemString(PyImport_GetModuleDict(), "torch._dynamo");
  if (!dynamo) return self.function;
  PyObject* disabled = PyObject_CallMethod(dynamo, "disable", "(O)", self.function);
  if (!disabled) return nullptr;
  if (self.disabled) {
    Py_DECREF(disabled);  // Another thread came first.
  } else {
    self.disabled = disabled;
  }
  return self.disabled;
}

PyObject* call(PyObject* self, PyObject* const* args, size_t count, PyObject* names) {
  const bool is_watched =
      _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get()) != _PyEval_EvalFrameDefault;
  PyObject* function = is_watched ? without_dynamo(fields(self)) : fields(self).function;
  return function ? PyObject_Vectorcall(function, args, count, names) : nullptr;
}

PyObject* make(PyTypeObject* type, PyObject* args, PyObject*) {
  PyObject* function;
  if (!PyArg_ParseTuple(args, "O:_untraced", &function)) return nullptr;
  PyObject* self = type->tp_alloc(type, 0);
  if (!self) return nullptr;
  fields(self).vectorcall = call;
  fields(self).function = Py_NewRef(function);
  return self;
}

// As a class's attribute, it is a method.
PyObject* bind(PyObject* self, PyObject* instance, PyObject*) {
  return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

// The name, the docstring and the rest are the function's, for `help` and `inspect`.
PyObject* attribute(PyObject* self, PyObject* name) {
  const auto is = [&](const char* text) { return !PyUnicode_CompareWithASCIIString(name, text); };
  if (is("__wrapped__")) return Py_NewRef(fields(self).function);
  if (is("__name__") || is("__qualname__") || is("__doc__") || is("__module__")) {
    return PyObject_GetAttr(fields(self).function, name);
  }
  return PyObject_GenericGetAttr(self, name);
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(fields(self).function);
  Py_VISIT(fields(self).disabled);
  return 0;
}

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  Py_XDECREF(fields(self).function);
  Py_XDECREF(fields(self).disabled);
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

void define_untraced(nb::module_& module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Untraced, vectorcall), READONLY, nullptr}, {}};
  static PyType_Slot slots[] = {
      {Py_tp_new, reinterpret_cast<void*>(make)},
      {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
      {Py_tp_descr_get, reinterpret_cast<void*>(bind)},
      {Py_tp_getattro, reinterpret_cast<void*>(attribute)},
      {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
      {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
      {Py_tp_members, members},
      {0, nullptr},
  };
  static PyType_Spec spec = {"sureloop._native._untraced", sizeof(Untraced), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                                 Py_TPFLAGS_METHOD_DESCRIPTOR | Py_TPFLAGS_IMMUTABLETYPE,
                             slots};
  module.attr("_untraced") = checked(PyType_FromSpec(&spec));
}

}  // namespace sl::python
