// The checks of a call's arguments, for the callers that are written in Python: kernels with no
// signature, references, graphs and ranks.
#pragma once

#include "numpy_api.h"

namespace sl::python {

void define_plain_values(nb::module_& module);

// The PyTorch tensor whose cells `_as_array` lent to this array, or null.
PyObject* torch_tensor_behind(PyObject* array);

}  // namespace sl::python
