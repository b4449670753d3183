// The little of NumPy's C interface that calls need. NumPy keeps these layouts and table positions
// fixed for all of 2.x, so the module is built without its headers.
#pragma once

#include <nanobind/nanobind.h>

#include "runtime_cc/src/dtype.h"
#include "sureloop/descriptor.h"

namespace sl::python {

namespace nb = nanobind;

struct NumpyDtype {
  PyObject_HEAD PyTypeObject* scalar_type;
  char kind;
  char code;
  char byte_order;
  char unused;
  int number;
  uint64_t flags;
  Py_ssize_t item_size;
};

struct NumpyArray {
  static constexpr int kRowMajor = 0x1, kWritable = 0x400;

  PyObject_HEAD char* data;
  int rank;
  Py_ssize_t* shape;
  Py_ssize_t* strides;
  PyObject* base;
  NumpyDtype* dtype;
  int flags;
};

namespace numpy {

inline PyTypeObject* array_type;
inline PyTypeObject* scalar_type;
// By sl_dtype: the object that nearly all arrays of the type share. Null for those of ml_dtypes.
inline const NumpyDtype* usual_dtypes[runtime::kLastDtype + 1];

// Imports NumPy. It precedes everything else here.
void load();

inline bool is_array(PyObject* object) { return PyObject_TypeCheck(object, array_type); }
inline NumpyArray& fields(nb::handle array) { return *reinterpret_cast<NumpyArray*>(array.ptr()); }

// 0 if sureloop has no such type. Byte order is not considered.
sl_dtype to_sl(const NumpyDtype& dtype);
// NumPy's one-letter kind, which is 'f' for the floats of ml_dtypes too.
char kind_of_scalar(PyObject* scalar);
// NumPy's own class, for an instance of it or of a subclass.
PyTypeObject* class_of_scalar(PyObject* scalar);

// Uninitialised and row-major.
nb::object empty(sl_dtype dtype, int rank, const int64_t* shape);
nb::object zeros(sl_dtype dtype, int rank, const int64_t* shape);
// Over memory that `owner` keeps alive, if it is given. Row-major unless it has strides, in bytes.
nb::object view(sl_dtype dtype, int rank, const int64_t* shape, void* data, int flags,
                nb::object owner = {}, const int64_t* strides = nullptr);
nb::object scalar(sl_dtype dtype, void* value);

}  // namespace numpy
}  // namespace sl::python
