// nanobind's own importer hides why an export failed and cannot forbid a copy, so this one asks
// the producer directly.
#include <algorithm>

#include "arrays.h"
#include "runtime_cc/src/dtype.h"

namespace sl::python {
namespace {

using Code = nb::dlpack::dtype_code;

// In the order of sl_dtype, from SL_BOOL.
constexpr Code kCodes[runtime::kLastDtype] = {
    Code::Bool,        Code::Int,   Code::Int,   Code::Int,     Code::Int,     Code::UInt,
    Code::UInt,        Code::UInt,  Code::UInt,  Code::Float,   Code::Bfloat,  Code::Float8_E4M3FN,
    Code::Float8_E5M2, Code::Float, Code::Float, Code::Complex, Code::Complex,
};

void require_cpu(CallState& call, const char* name, int device) {
  if (is_host_memory(device)) return;
  refuse(call, name, " is not in CPU memory: its DLPack device type is ", device,
         is_cuda_memory(device) ? "; for arrays on a GPU, call compile(target=\"cuda\")" : "");
}

[[noreturn]] void refuse_unshared(CallState& call, const char* name, nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw std::move(error);
  refuse(call, name, " cannot be shared through DLPack: ", nb::str(error.value()).c_str());
}

nb::object ask_for_capsule(nb::handle tensor, std::optional<intptr_t> stream) {
  const nb::object ask = tensor.attr("__dlpack__");
  const nb::tuple version = nb::make_tuple(1, 1);
  try {
    if (!stream) return ask(nb::arg("max_version") = version, nb::arg("copy") = false);
    return ask(nb::arg("stream") = *stream, nb::arg("max_version") = version,
               nb::arg("copy") = false);
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  // Producers older than DLPack 1.0 take only the stream.
  return stream ? ask(nb::arg("stream") = *stream) : ask();
}

}  // namespace

sl_dtype to_sl(nb::dlpack::dtype given) {
  for (sl_dtype dtype = SL_BOOL; dtype <= runtime::kLastDtype; ++dtype) {
    if (given.code == static_cast<uint8_t>(kCodes[dtype - SL_BOOL]) &&
        given.bits == 8 * runtime::info(dtype).size && given.lanes == 1) {
      return dtype;
    }
  }
  return 0;
}

Place place_of(CallState& call, const char* name, nb::handle tensor) {
  nb::object place;
  try {
    place = tensor.attr("__dlpack_device__")();
  } catch (nb::python_error& error) {
    refuse_unshared(call, name, error);
  }
  const auto part = [&](int position) {
    return nb::cast<int>(nb::int_(nb::object(place[position])));
  };
  const int type = part(0);
  return {type, is_cuda_memory(type) ? part(1) : 0};
}

const ExchangeApi* exchange_api_of(nb::handle tensor) {
  constexpr char kName[] = "dlpack_exchange_api";
  static PyObject* const attribute = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  if (!nb::hasattr(tensor, attribute)) return nullptr;
  // Asked of the type, since a wrapper may pass on the attributes of what it wraps.
  const nb::object capsule = nb::getattr(tensor.type(), attribute, nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), kName)) return nullptr;
  const auto* api = static_cast<ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return api->major == 1 && api->view ? api : nullptr;
}

// The fast way does not say whether a complex tensor is a conjugated view.
bool view_directly(const ExchangeApi* exchange, nb::handle object, dltensor& tensor) {
  if (!exchange) return false;
  if (exchange->view(object.ptr(), &tensor) != 0) {
    PyErr_Clear();
    return false;
  }
  return tensor.dtype.code != static_cast<uint8_t>(Code::Complex);
}

Exported export_tensor(CallState& call, const char* name, const Admitted& admitted,
                       std::optional<intptr_t> stream) {
  require_unconjugated(call, name, admitted);
  // The capsule is never marked as consumed, so its own destructor releases the tensor.
  nb::object capsule;
  try {
    capsule = ask_for_capsule(admitted.object, stream);
  } catch (nb::python_error& error) {
    refuse_unshared(call, name, error);
  }
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor")) {
    const auto* tensor = static_cast<dltensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
    require_cells(call, name, admitted, *tensor);
    // Such a capsule cannot say that it is read-only, so the class must show that it is not.
    return {capsule, tensor, admitted.type.has_assignment};
  }
  if (!PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned")) {
    refuse(call, name, ".__dlpack__() did not return a DLPack capsule");
  }
  const auto* versioned =
      static_cast<VersionedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (versioned->major != 1) refuse(call, name, " uses DLPack ", versioned->major, ", not 1");
  if (versioned->flags & VersionedTensor::kCopied) {
    refuse(call, name, " can only be exported as a copy");
  }
  require_cells(call, name, admitted, versioned->tensor);
  return {capsule, &versioned->tensor, !(versioned->flags & VersionedTensor::kReadOnly)};
}

Exported export_from_cpu(CallState& call, const char* name, const Admitted& admitted) {
  // Exporting from a device can fail or synchronise, so ask where the tensor is first.
  if (nb::hasattr(admitted.object, "__dlpack_device__")) {
    require_cpu(call, name, place_of(call, name, admitted.object).type);
  }
  Exported exported = export_tensor(call, name, admitted);
  require_cpu(call, name, exported.tensor->device.device_type);
  return exported;
}

void describe_cells(const dltensor& tensor, Argument& array) {
  array.data = tensor.data ? static_cast<char*>(tensor.data) + tensor.byte_offset : nullptr;
  array.rank = tensor.ndim;
  std::copy_n(tensor.shape, array.rank, array.shape);
  if (tensor.strides) {
    // CuPy divides a negative step in bytes as if it were unsigned. The product undoes that.
    const int64_t bytes = tensor.dtype.bits / 8;
    std::transform(tensor.strides, tensor.strides + array.rank, array.strides,
                   [&](uint64_t stride) { return int64_t(stride * bytes) / bytes; });
  } else {
    runtime::set_row_major_strides(array);
  }
}

void describe_any_cells(CallState& call, const char* name, const dltensor& tensor,
                        Argument& array) {
  array.dtype = to_sl(tensor.dtype);
  if (array.dtype == 0) refuse(call, name, " has a dtype that a kernel cannot take");
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank) {
    refuse(call, name, " has more than ", kMaxRank, " axes");
  }
  describe_cells(tensor, array);
}

void read_cells(CallState& call, const Signature::Entry& parameter, const dltensor& tensor,
                Argument& array) {
  array.dtype = to_sl(tensor.dtype);
  array.rank = tensor.ndim;
  raise_unless_ok(call, check_type(call, parameter.type(), array));
  describe_cells(tensor, array);
}

nb::object read_dlpack_tensor(CallState& call, const Signature::Entry& parameter,
                              const Admitted& admitted, Argument& array) {
  const char* name = parameter.name.c_str();
  const bool is_written = runtime::is_written(parameter.role);
  dltensor view;
  if (!is_written && view_directly(exchange_api_of(admitted.object), admitted.object, view)) {
    require_cpu(call, name, view.device.device_type);
    require_cells(call, name, admitted, view);
    read_cells(call, parameter, view, array);
    return {};
  }
  Exported exported = export_from_cpu(call, name, admitted);
  if (is_written && !exported.is_writable) refuse_read_only(call, name);
  read_cells(call, parameter, *exported.tensor, array);
  return std::move(exported.capsule);
}

}  // namespace sl::python
