#pragma once

#include <nanobind/nanobind.h>

namespace sl::python {

void define_heap(nanobind::module_& module);

}  // namespace sl::python
