#pragma once

#include <memory>
#include <vector>

#include "signature.h"

namespace sl::python {

// A loaded shared object, whose kernel is known to agree with the signature.
class Library {
 public:
  // `place` is a path, or the address of a kernel that is in memory for good.
  Library(nb::handle place, const Signature& signature, bool on_device);

  const Kernel& kernel() const { return *kernel_; }
  // Where the kernel keeps the signature's size, or -1 if it does not use it.
  int size_position(size_t in_signature) const { return size_positions_[in_signature]; }

 private:
  struct Closer {
    void operator()(void* handle) const;
  };

  const Kernel* open(nb::handle path, const char* kernel_name);

  std::unique_ptr<void, Closer> handle_;
  const Kernel* kernel_;
  std::vector<int> size_positions_;
};

}  // namespace sl::python
