// What an argument's class says about it. A kernel reads only cells, so it refuses a class that
// gives them another meaning, such as an array with a mask or with units.
#pragma once

#include "errors.h"

namespace sl::python {

struct TensorClass {
  bool is_torch;
  bool is_immutable;    // Whatever its DLPack capsule says.
  bool has_assignment;  // It defines `__setitem__`.
};

// Refuses a subclass of ndarray, tuple, list or a number that overrides what a kernel would use.
void require_plain_class(CallState& call, const char* name, nb::handle value);

// Refuses any object but a DLPack tensor whose class is plain in the same sense.
TensorClass require_tensor_class(CallState& call, const char* name, nb::handle value,
                                 const char* wanted);

}  // namespace sl::python
