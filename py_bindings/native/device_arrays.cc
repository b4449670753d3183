#include "device_arrays.h"

#include <algorithm>
#include <forward_list>

#include "numpy_api.h"
#include "runtime_cc/src/dtype.h"

namespace sl::python {

// What is asked once of each Python type.
struct TensorType {
  nb::object type;
  nb::object library;
  bool has_streams;
  const ExchangeApi* exchange;  // Null unless the type offers DLPack's fast way.
};

namespace {

const TensorType& type_of(nb::handle object, nb::handle library_of) {
  // Never freed, since Python may be gone by the time that statics are.
  static auto& known = *new std::forward_list<TensorType>;
  for (const TensorType& entry : known) {
    if (entry.type.is(object.type())) return entry;
  }
  const nb::object library = library_of(object.type());
  const bool has_streams = nb::cast<bool>(library.attr("has_streams"));
  known.push_front({nb::borrow(object.type()), library, has_streams,
                    has_streams ? exchange_api_of(object) : nullptr});
  return known.front();
}

}  // namespace

void DeviceArrays::adopt_stream(nb::handle object, const TensorType& type, Place place) {
  leader_ = object;
  leader_type_ = &type;
  if (!type.exchange) {
    const auto stream = nb::cast<uintptr_t>(type.library.attr("stream")(place.number));
    call_.stream = reinterpret_cast<void*>(stream);
  } else if (type.exchange->current_stream(place.type, place.number, &call_.stream) != 0) {
    throw nb::python_error();
  }
}

Place DeviceArrays::share(const Signature::Entry& parameter, const Admitted& admitted,
                          Argument& array, Exported& exported) {
  const char* name = parameter.name.c_str();
  const nb::handle object = admitted.object;
  const TensorType& type = type_of(object, library_of_);
  const bool is_in_order = type.has_streams && (!leader_ || type.library.is(leader_type_->library));
  dltensor tensor;
  const bool is_viewed = is_in_order && view_directly(type.exchange, object, tensor);
  const Place place = is_viewed ? Place{tensor.device.device_type, tensor.device.device_id}
                                : place_of(call_, name, object);
  if (is_host_memory(place.type)) return {place.type, kHostMemory};
  if (!is_cuda_memory(place.type)) {
    refuse(call_, name, " is not in CUDA memory: its DLPack device type is ", place.type);
  }
  if (!leader_) adopt_stream(object, type, place);
  if (is_viewed) {
    require_cells(call_, name, admitted, tensor);
    read_cells(call_, parameter, tensor, array);
    return place;
  }
  // Another library's next use of the array, or of its memory, would not wait for our stream.
  waits_ |= !is_in_order;
  const intptr_t stream = call_.stream ? reinterpret_cast<intptr_t>(call_.stream) : kDefaultStream;
  exported = export_tensor(call_, name, admitted, is_in_order ? kNoOrdering : stream);
  if (exported.tensor->device.device_type != place.type ||
      exported.tensor->device.device_id != place.number) {
    refuse(call_, name, " is not on the device that its __dlpack_device__() names");
  }
  read_cells(call_, parameter, *exported.tensor, array);
  return place;
}

nb::object DeviceArrays::read(const Signature::Entry& parameter, const Admitted& admitted,
                              Argument& array) {
  const char* name = parameter.name.c_str();
  Exported exported = {};
  placed_[count_++] = {name, share(parameter, admitted, array, exported).number};
  if (exported.tensor && !exported.is_writable && runtime::is_written(parameter.role)) {
    refuse_read_only(call_, name);
  }
  return std::move(exported.capsule);
}

void DeviceArrays::settle(runtime::Arguments& arguments) const {
  raise_unless_ok(call_, check_one_device(call_, {placed_, count_}));
  if (count_ > 0) arguments.device = placed_[0].device;
  arguments.waits = waits_;
}

nb::object DeviceArrays::allocate(const Signature::Entry& parameter, Argument& output) {
  const char* name = parameter.name.c_str();
  if (!leader_) refuse(call_, name, " must be passed, since no other array shows where to make it");
  nb::object shape = checked(PyTuple_New(output.rank));
  for (int axis = 0; axis < output.rank; ++axis) {
    PyTuple_SET_ITEM(shape.ptr(), axis, nb::int_(output.shape[axis]).release().ptr());
  }
  nb::object made = leader_type_->library.attr("allocate")(
      leader_, shape, runtime::info(output.dtype).name, parameter.starts_at_zero);
  if (made.is_none()) {
    refuse(call_, name, " must be passed, since there is no known way to make a ",
           Py_TYPE(leader_.ptr())->tp_name);
  }
  // Sizes are bound already, so nothing later would notice an array that is not what was asked for.
  Argument found;
  Exported exported = {};
  // Nobody else has seen it yet, so it may be written even if its library's arrays are immutable.
  const Admitted admitted = {made, require_tensor_class(call_, name, made, kArrayOnGpu)};
  const int device = share(parameter, admitted, found, exported).number;
  if (device != placed_[0].device || found.dtype != output.dtype ||
      !std::equal(found.shape, found.shape + found.rank, output.shape)) {
    refuse(call_, name, " must be passed, since its library did not make it a ",
           runtime::info(output.dtype).name, " array of shape ", runtime::shape_of(output),
           " on device ", placed_[0].device);
  }
  output = found;
  return made;
}

}  // namespace sl::python
