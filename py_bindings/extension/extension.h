// What the module that `sureloop emit --python-module` writes is made of.
#pragma once

#include <nanobind/nanobind.h>

#include "sureloop/kernel.h"

namespace sl::python {

struct Exported {
  const char* name;
  const char* doc;
  const char* signature;  // A Python literal, in the form that _native.pyi describes.
};

// One for each of the library's kernels, in their order.
void define_extension(nanobind::module_& module, const Versions& versions,
                      std::initializer_list<Exported> kernels);

}  // namespace sl::python
