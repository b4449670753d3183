#include "plain_values.h"

#include <memory>

#include "arrays.h"
#include "runtime_cc/src/dtype.h"

namespace sl::python {
namespace {

// Capsules are recognised by this address, not by the text.
const char kCapsuleName[] = "sureloop.tensor";

// The base of an array over a tensor's cells.
struct Loan {
  nb::object capsule;
  nb::object torch_tensor;
};

nb::object as_array(const char* name, nb::handle object) {
  CallState call("");
  const Admitted admitted = admit_tensor(call, name, object, kArrayOnCpu);
  Exported exported = export_from_cpu(call, name, admitted);
  Argument cells;
  describe_any_cells(call, name, *exported.tensor, cells);
  const sl_dtype dtype = cells.dtype;
  for (int axis = 0; axis < cells.rank; ++axis) {
    cells.strides[axis] = static_cast<uint64_t>(cells.strides[axis]) * runtime::info(dtype).size;
  }
  auto loan = std::make_unique<Loan>(Loan{
      std::move(exported.capsule), admitted.type.is_torch ? nb::borrow(object) : nb::object()});
  nb::object owner = checked(PyCapsule_New(loan.get(), kCapsuleName, [](PyObject* capsule) {
    delete static_cast<Loan*>(PyCapsule_GetPointer(capsule, kCapsuleName));
  }));
  loan.release();
  // An empty tensor may have no address, and NumPy would then allocate.
  alignas(16) static char nothing;
  const bool is_writable = exported.is_writable && is_mutable(admitted);
  return numpy::view(dtype, cells.rank, cells.shape, cells.data ? cells.data : &nothing,
                     is_writable ? NumpyArray::kWritable : 0, std::move(owner), cells.strides);
}

}  // namespace

PyObject* torch_tensor_behind(PyObject* array) {
  PyObject* base = array;
  while (base && numpy::is_array(base)) base = numpy::fields(base).base;
  if (!base || !PyCapsule_CheckExact(base) || PyCapsule_GetName(base) != kCapsuleName) {
    return nullptr;
  }
  return static_cast<Loan*>(PyCapsule_GetPointer(base, kCapsuleName))->torch_tensor.ptr();
}

void define_plain_values(nb::module_& module) {
  module.def("_as_array", as_array, nb::arg("name"), nb::arg("tensor").none());
  module.def(
      "_require_plain_class",
      [](const char* name, nb::handle value) {
        CallState call("");
        require_plain_class(call, name, value);
      },
      nb::arg("name"), nb::arg("value").none());
  module.def(
      "_record_write",
      [](nb::handle array) {
        if (PyObject* tensor = torch_tensor_behind(array.ptr())) record_write(tensor);
      },
      nb::arg("array"));
}

}  // namespace sl::python
