#include <bit>

#include "arrays.h"
#include "numpy_api.h"

namespace sl::python {
namespace {

constexpr char kForeignByteOrder = std::endian::native == std::endian::little ? '>' : '<';

// Apart, so that the usual call keeps its values in registers.
[[gnu::noinline]] void read_type(CallState& call, const Signature::Entry& parameter,
                                 PyObject* object, Argument& array) {
  const char* name = parameter.name.c_str();
  if (Py_TYPE(object) != numpy::array_type) require_plain_class(call, name, object);
  const NumpyArray& source = numpy::fields(object);
  array.dtype = numpy::to_sl(*source.dtype);
  array.rank = source.rank;
  if (array.dtype == 0) {
    const nb::str dtype_name(nb::handle(reinterpret_cast<PyObject*>(source.dtype)));
    raise_unless_ok(call, check_type(call, parameter.type(), array, dtype_name.c_str()));
  }
  raise_unless_ok(call, check_type(call, parameter.type(), array));
  if (source.dtype->byte_order == kForeignByteOrder) {
    refuse(call, name, " is byte-swapped; pass a copy in the native byte order, made with astype",
           runtime::is_written(parameter.role) ? ", and copy it back afterwards" : "");
  }
}

[[gnu::cold, gnu::noinline]] void refuse_strides_unless_empty(CallState& call,
                                                              const Signature::Entry& parameter,
                                                              const NumpyArray& source,
                                                              const Argument& array) {
  if (runtime::is_empty(array)) return;
  const runtime::Tuple strides = {reinterpret_cast<const int64_t*>(source.strides),
                                  static_cast<size_t>(array.rank)};
  refuse(call, parameter.name, " has byte strides ", strides,
         ", which are not multiples of its item size, ", source.dtype->item_size);
}

}  // namespace

void read_numpy_array(CallState& call, const Signature::Entry& parameter, PyObject* object,
                      Argument& array) {
  const NumpyArray& source = numpy::fields(object);
  if (Py_TYPE(object) == numpy::array_type && source.rank == parameter.rank &&
      source.dtype == numpy::usual_dtypes[parameter.dtype]) {
    array.dtype = parameter.dtype;
    array.rank = parameter.rank;
  } else {
    read_type(call, parameter, object, array);
  }
  array.data = source.data;
  if (runtime::is_written(parameter.role) && !(source.flags & NumpyArray::kWritable)) {
    refuse_read_only(call, parameter.name.c_str());
  }

  // Every supported item size is a power of two.
  const int64_t item_size = source.dtype->item_size;
  const int rank = source.rank, shift = __builtin_ctzll(item_size);
  int64_t remainders = 0;
  for (int axis = 0; axis < rank; ++axis) {
    array.shape[axis] = source.shape[axis];
    array.strides[axis] = source.strides[axis] >> shift;
    if (array.shape[axis] > 1) remainders |= source.strides[axis] & (item_size - 1);
  }
  if (remainders != 0) refuse_strides_unless_empty(call, parameter, source, array);
}

}  // namespace sl::python
