#include "numpy_api.h"

#include <string_view>

#include "errors.h"
#include "runtime_cc/src/dtype.h"

namespace sl::python::numpy {
namespace {

static_assert(sizeof(Py_ssize_t) == sizeof(int64_t));

constexpr int kFirstUserType = 256;

void** table;

template <class Function>
Function* entry(int position) {
  return reinterpret_cast<Function*>(table[position]);
}

bool is_from_ml_dtypes(sl_dtype dtype) { return dtype >= SL_BF16 && dtype <= SL_F8_E5M2; }

// Borrowed: each is made once and kept for good.
PyObject* dtype_object(sl_dtype dtype) {
  static PyObject* made[runtime::kLastDtype + 1];
  if (!made[dtype]) {
    // Importing it is what teaches NumPy these names.
    if (is_from_ml_dtypes(dtype)) nb::module_::import_("ml_dtypes");
    nb::object make = nb::module_::import_("numpy").attr("dtype");
    made[dtype] = make(runtime::info(dtype).name).release().ptr();
  }
  return made[dtype];
}

sl_dtype user_type_to_sl(std::string_view name) {
  constexpr std::string_view kPackage = "ml_dtypes.";
  if (!name.starts_with(kPackage)) return 0;
  for (sl_dtype dtype : {SL_BF16, SL_F8_E4M3FN, SL_F8_E5M2}) {
    if (name.substr(kPackage.size()) == runtime::info(dtype).name) return dtype;
  }
  return 0;
}

}  // namespace

void load() {
  nb::object capsule = nb::module_::import_("numpy._core._multiarray_umath").attr("_ARRAY_API");
  table = static_cast<void**>(PyCapsule_GetPointer(capsule.ptr(), nullptr));
  if (!table) throw nb::python_error();
  const unsigned abi_version = entry<unsigned()>(0)();  // PyArray_GetNDArrayCVersion
  if (abi_version >> 24 != 2) throw nb::import_error("sureloop needs NumPy 2");
  array_type = static_cast<PyTypeObject*>(table[2]);
  scalar_type = static_cast<PyTypeObject*>(table[10]);
  for (sl_dtype dtype = SL_BOOL; dtype <= runtime::kLastDtype; ++dtype) {
    if (is_from_ml_dtypes(dtype)) continue;
    usual_dtypes[dtype] = reinterpret_cast<NumpyDtype*>(dtype_object(dtype));
  }
}

sl_dtype to_sl(const NumpyDtype& dtype) {
  if (dtype.number < 0 || dtype.number >= kFirstUserType) {
    return dtype.scalar_type ? user_type_to_sl(dtype.scalar_type->tp_name) : 0;
  }
  const auto size = static_cast<unsigned>(dtype.item_size);
  switch (dtype.kind) {
    case 'b':
      return SL_BOOL;
    case 'i':
      return SL_I8 + __builtin_ctz(size);
    case 'u':
      return SL_U8 + __builtin_ctz(size);
    case 'f':
      return size == 8 ? SL_F64 : size == 4 ? SL_F32 : size == 2 ? SL_F16 : 0;
    case 'c':
      return size == 16 ? SL_C128 : size == 8 ? SL_C64 : 0;
    default:
      return 0;
  }
}

char kind_of_scalar(PyObject* scalar) {
  // PyArray_DescrFromScalar
  const nb::object object = checked(entry<PyObject*(PyObject*)>(57)(scalar));
  const auto& dtype = *reinterpret_cast<NumpyDtype*>(object.ptr());
  return is_from_ml_dtypes(to_sl(dtype)) ? 'f' : dtype.kind;
}

PyTypeObject* class_of_scalar(PyObject* scalar) {
  const nb::object dtype = checked(entry<PyObject*(PyObject*)>(57)(scalar));
  return reinterpret_cast<NumpyDtype*>(dtype.ptr())->scalar_type;
}

nb::object view(sl_dtype dtype, int rank, const int64_t* shape, void* data, int flags,
                nb::object owner, const int64_t* strides) {
  using NewFromDescr = PyObject*(PyTypeObject*, PyObject * stolen_dtype, int, const int64_t*,
                                 const int64_t* strides, void*, int, PyObject*);
  using SetBaseObject = int(PyObject*, PyObject * stolen_base);
  nb::object array = checked(entry<NewFromDescr>(94)(array_type, Py_NewRef(dtype_object(dtype)),
                                                     rank, shape, strides, data, flags, nullptr));
  if (owner.is_valid() && entry<SetBaseObject>(282)(array.ptr(), owner.release().ptr()) != 0) {
    throw nb::python_error();
  }
  return array;
}

nb::object empty(sl_dtype dtype, int rank, const int64_t* shape) {
  return view(dtype, rank, shape, nullptr, 0);
}

nb::object zeros(sl_dtype dtype, int rank, const int64_t* shape) {
  using Zeros = PyObject*(int, const int64_t*, PyObject* stolen_dtype, int fortran);
  return checked(entry<Zeros>(183)(rank, shape, Py_NewRef(dtype_object(dtype)), 0));
}

nb::object scalar(sl_dtype dtype, void* value) {
  // PyArray_Scalar
  return checked(
      entry<PyObject*(void*, PyObject*, PyObject*)>(60)(value, dtype_object(dtype), nullptr));
}

}  // namespace sl::python::numpy
