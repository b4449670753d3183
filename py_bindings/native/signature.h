// What Python knows of a kernel before compiling it, and the matching of a call's arguments to it.
#pragma once

#include <nanobind/nanobind.h>

#include <span>
#include <string>
#include <vector>

#include "runtime_cc/src/contract.h"

namespace sl::python {

namespace nb = nanobind;

struct Signature {
  struct Entry {
    std::string name;
    Role role;
    sl_dtype dtype;
    int rank;
    bool holds_indices;
    bool starts_at_zero;  // If it is allocated, since the kernel writes only some cells.
    nb::object default_value;

    runtime::ArrayType type() const { return {name.c_str(), dtype, rank, holds_indices}; }
  };

  // From the pair that _native.pyi describes.
  Signature(const std::string& kernel_name, nb::handle description);

  // Fills `matched` with borrowed references: the parameters, then the sizes if there are keywords.
  // It is null for an output or a size that was left off. Throws TypeError where Python would.
  // `hidden` are the last parameters' values, which the caller does not pass.
  void match(PyObject* args, PyObject* kwargs, std::span<PyObject* const> hidden,
             PyObject** matched) const;

  std::string kernel_name;
  std::vector<Entry> parameters;
  std::vector<std::string> sizes;
  nb::dict positions;  // In `matched`, by keyword.
};

}  // namespace sl::python
