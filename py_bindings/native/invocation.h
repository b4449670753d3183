#pragma once

#include <optional>
#include <vector>

#include "device_arrays.h"
#include "library.h"
#include "scalars.h"
#include "variant.h"

namespace sl::python {

// One call from Python.
class Invocation {
 public:
  // Reads the arguments, and checks what can be checked before the kernel is compiled.
  // `library_of` is None unless the arrays are to be on a GPU.
  Invocation(const Signature& signature, nb::handle library_of, PyObject* args, PyObject* kwargs,
             std::span<PyObject* const> hidden = {});

  const runtime::Arguments& arguments() const { return arguments_; }
  VariantKey variant() const { return {signature_, arguments_}; }
  std::optional<int> device() const { return arguments_.device; }

  nb::object run(const Library& library);

 private:
  struct Held {
    nb::object owner;         // It keeps the memory alive.
    nb::handle torch_tensor;  // Null unless the call writes one.
  };

  [[gnu::always_inline]] inline void read_parameter(int position);
  void read_tensor(int position);
  void hold_if_lent(PyObject* array);
  void record_writes() const;
  void use_summary(int position, const IndexSummary& summary);
  void read_sizes(const Library& library);
  nb::object allocate_output(int position);

  const Signature& signature_;
  const bool has_keywords_;
  int omitted_count_ = 0;
  CallState call_;
  PyObject* matched_[kMaxParameters + kMaxSizes];
  ScalarStorage scalars_[kMaxParameters];
  runtime::Arguments arguments_;
  std::vector<Held> tensors_;
  std::optional<DeviceArrays> on_device_;
};

}  // namespace sl::python
