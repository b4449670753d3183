#include "scalars.h"

#include <bit>
#include <cstring>

#include "classes.h"
#include "numpy_api.h"
#include "runtime_cc/src/dtype.h"

namespace sl::python {
namespace {

// Each converts to those after it.
enum class Kind { kBool, kInteger, kReal, kComplex, kOther };

Kind kind_of(sl_dtype dtype) {
  if (dtype <= SL_U64) return Kind::kInteger;
  return dtype <= SL_F64 ? Kind::kReal : Kind::kComplex;
}

Kind kind_of(PyObject* value) {
  if (PyLong_Check(value)) return PyBool_Check(value) ? Kind::kBool : Kind::kInteger;
  if (PyFloat_Check(value)) return Kind::kReal;
  if (PyComplex_Check(value)) return Kind::kComplex;
  if (!PyObject_TypeCheck(value, numpy::scalar_type)) return Kind::kOther;
  const char kind = numpy::kind_of_scalar(value);
  if (kind == 'b') return Kind::kBool;
  if (kind == 'i' || kind == 'u') return Kind::kInteger;
  return kind == 'f' ? Kind::kReal : kind == 'c' ? Kind::kComplex : Kind::kOther;
}

template <class T>
void store(T value, void* storage) {
  std::memcpy(storage, &value, sizeof value);
}

// False if the value does not fit.
bool store_integer(sl_dtype dtype, PyObject* value, void* storage) {
  // The body reads only the low bytes of what is stored.
  static_assert(std::endian::native == std::endian::little);
  const nb::object integer =
      PyLong_CheckExact(value) ? nb::borrow(value) : checked(PyNumber_Long(value));
  if (dtype == SL_U64) {
    store(PyLong_AsUnsignedLongLong(integer.ptr()), storage);
    const bool fits = !PyErr_Occurred();
    PyErr_Clear();
    return fits;
  }
  int overflow;
  const int64_t number = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  store(number, storage);
  const int bits = dtype == SL_BOOL ? 1 : 8 * runtime::info(dtype).size;
  const bool is_signed = dtype >= SL_I8 && dtype <= SL_I64;
  return !overflow &&
         (is_signed ? (number < 0 ? ~number : number) >> (bits - 1) : number >> bits) == 0;
}

// False if the value is an integer beyond every float.
bool store_inexact(sl_dtype dtype, PyObject* value, void* storage) {
  const bool via_double = PyFloat_Check(value) || PyLong_Check(value);
  const double real = via_double ? PyFloat_AsDouble(value) : 0;
  if (real == -1 && PyErr_Occurred()) {
    PyErr_Clear();
    return false;
  }
  if (via_double && dtype == SL_F64) {
    store(real, storage);
  } else if (via_double && dtype == SL_F32) {
    store(static_cast<float>(real), storage);
  } else {
    // NumPy does the rarer conversions, so they round exactly as its own do.
    nb::object cell = numpy::view(dtype, 0, nullptr, storage, NumpyArray::kWritable);
    cell[nb::tuple()] = via_double ? nb::float_(real) : nb::borrow(value);
  }
  return true;
}

// Python refuses to print an integer of thousands of digits.
nb::str describe_integer(PyObject* value) {
  if (PyObject* text = PyObject_Str(value)) return nb::steal<nb::str>(text);
  PyErr_Clear();
  return nb::str("a huge integer");
}

}  // namespace

void read_scalar(CallState& call, const char* name, sl_dtype dtype, PyObject* value,
                 void* storage) {
  // The commonest case needs no conversion.
  if (dtype == SL_F64 && PyFloat_CheckExact(value)) return store(PyFloat_AS_DOUBLE(value), storage);
  const Kind wanted = kind_of(dtype);
  if (kind_of(value) > wanted) {
    const char* noun = dtype == SL_BOOL           ? "a bool"
                       : wanted == Kind::kInteger ? "an integer"
                       : wanted == Kind::kReal    ? "a real number"
                                                  : "a number";
    refuse(call, name, " must be ", noun, ", not ", Py_TYPE(value)->tp_name);
  }
  // A subclass that is written in Python is a heap type, unlike Python's numbers and NumPy's.
  if (Py_TYPE(value)->tp_flags & Py_TPFLAGS_HEAPTYPE) require_plain_class(call, name, value);
  const auto convert = wanted == Kind::kInteger ? store_integer : store_inexact;
  if (!convert(dtype, value, storage)) {
    refuse(call, name, " = ", runtime::Clipped{describe_integer(value).c_str(), 60},
           " does not fit in ", runtime::info(dtype).name);
  }
}

nb::object box_result(const Result& result, void* value) {
  if (result.weak && result.dtype == SL_F64) return nb::float_(*static_cast<double*>(value));
  if (result.weak && result.dtype == SL_I64) return nb::int_(*static_cast<int64_t*>(value));
  nb::object scalar = numpy::scalar(result.dtype, value);
  return result.weak ? scalar.attr("item")() : scalar;
}

}  // namespace sl::python
