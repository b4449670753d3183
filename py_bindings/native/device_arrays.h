// One call's arrays on a GPU: where they are, the stream that orders their work, and new ones.
#pragma once

#include "arrays.h"

namespace sl::python {

struct TensorType;

inline constexpr char kArrayOnGpu[] = "a DLPack tensor on a GPU";

class DeviceArrays {
 public:
  // _native.pyi describes `library_of`.
  DeviceArrays(CallState& call, nb::handle library_of) : call_(call), library_of_(library_of) {}

  // The array itself, or what gives it DLPack. That is what a call admits.
  nb::object exportable(nb::handle given) const;
  // The first array that is read chooses the stream. The result keeps the memory alive.
  nb::object read(const Signature::Entry& parameter, nb::handle given, const Admitted& admitted,
                  Argument& array);
  // As `_layout_on_gpu` in _native.pyi.
  nb::object layout(const char* name, nb::handle given);
  void note_host_array(const Signature::Entry& parameter) {
    placed_[count_++] = {parameter.name.c_str(), kHostMemory};
  }
  // Refuses host memory and a mix of GPUs, once all the arrays are read.
  void settle(runtime::Arguments& arguments) const;
  // Of the first array's library, with the dtype and shape that `output` has.
  nb::object allocate(const Signature::Entry& parameter, Argument& output);

 private:
  struct Shared {
    int device;  // With kHostMemory there is no tensor.
    dltensor tensor;
    Exported exported;
  };

  Shared share(const char* name, nb::handle given, const Admitted& admitted);
  void adopt_stream(nb::handle object, const TensorType& type, Place place);

  CallState& call_;
  nb::handle library_of_;
  nb::handle leader_;
  const TensorType* leader_type_ = nullptr;
  bool waits_ = false;
  size_t count_ = 0;
  runtime::Placed placed_[kMaxParameters];
};

void define_device_arrays(nb::module_& module);

}  // namespace sl::python
