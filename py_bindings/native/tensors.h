// The rules that a tensor's library has and DLPack does not carry. Every tensor comes in through
// `admit_tensor`, on the CPU or on a GPU, and a write to one is reported with `record_write`.
#pragma once

#include "classes.h"
#include "dlpack.h"

namespace sl::python {

struct Admitted {
  nb::handle object;
  TensorClass type;
};

// Refuses a tensor whose cells are not all that there is to it. `wanted` is for the message.
Admitted admit_tensor(CallState& call, const char* name, nb::handle object, const char* wanted);

// Whether its library lets it be changed in place.
bool is_mutable(const Admitted& tensor);

// Refuses a tensor whose description points at no cells, or at cells with other values.
void require_cells(CallState& call, const char* name, const Admitted& tensor,
                   const dltensor& described);
void require_unconjugated(CallState& call, const char* name, const Admitted& tensor);

// Advances a PyTorch tensor's version, so that autograd notices if it had saved the old values.
void record_write(nb::handle torch_tensor);

}  // namespace sl::python
