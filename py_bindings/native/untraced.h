// `_untraced(function)`: the function, hidden from torch.compile.
//
// TorchDynamo would otherwise trace the Python that a kernel's call runs, the compiler included,
// and put PyTorch's emulation of NumPy in place of NumPy. It cannot look into a native callable.
#pragma once

#include "errors.h"

namespace sl::python {

void define_untraced(nb::module_& module);

}  // namespace sl::python
