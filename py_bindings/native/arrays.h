// Describes an array argument to the runtime, without copying it, and checks its dtype and rank.
#pragma once

#include <optional>

#include "dlpack.h"
#include "errors.h"
#include "signature.h"
#include "tensors.h"

namespace sl::python {

void read_numpy_array(CallState& call, const Signature::Entry& parameter, PyObject* object,
                      Argument& array);

inline constexpr char kArrayOnCpu[] = "a NumPy array or a DLPack tensor";

// For anything that is not a NumPy array. The result, if any, keeps the memory alive.
nb::object read_dlpack_tensor(CallState& call, const Signature::Entry& parameter,
                              const Admitted& admitted, Argument& array);

// The steps of that, which arrays on a GPU take too.

struct Place {
  int type;  // DLPack's.
  int number;
};

struct Exported {
  nb::object capsule;
  const dltensor* tensor;
  bool is_writable;
};

Place place_of(CallState& call, const char* name, nb::handle tensor);
// Null unless the tensor's type offers DLPack's fast way.
const ExchangeApi* exchange_api_of(nb::handle tensor);
// False where export_tensor must judge. A view does not say whether it is read-only.
bool view_directly(const ExchangeApi* exchange, nb::handle object, dltensor& tensor);
Exported export_tensor(CallState& call, const char* name, const Admitted& admitted,
                       std::optional<intptr_t> stream = {});
Exported export_from_cpu(CallState& call, const char* name, const Admitted& admitted);
// 0 if sureloop has no such type.
sl_dtype to_sl(nb::dlpack::dtype given);
// For a tensor of at most kMaxRank axes.
void describe_cells(const dltensor& tensor, Argument& array);
// With whatever dtype and rank it has, if a kernel can take those.
void describe_any_cells(CallState& call, const char* name, const dltensor& tensor, Argument& array);
void read_cells(CallState& call, const Signature::Entry& parameter, const dltensor& tensor,
                Argument& array);

[[noreturn]] inline void refuse_read_only(CallState& call, const char* name) {
  refuse(call, name, " is written, but is read-only");
}

}  // namespace sl::python
