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

// Python's `with`, for a manager that handles no exception.
class Entered {
 public:
  explicit Entered(nb::object manager) : manager_(std::move(manager)) {
    manager_.attr("__enter__")();
  }
  ~Entered() {
    PyObject* result =
        PyObject_CallMethod(manager_.ptr(), "__exit__", "OOO", Py_None, Py_None, Py_None);
    if (!result) PyErr_WriteUnraisable(manager_.ptr());
    Py_XDECREF(result);
  }

 private:
  nb::object manager_;
};

nb::object place_on_gpu(nb::object capsule, int device) {
  void* described = PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned");
  if (!described) throw nb::python_error();
  static_cast<VersionedTensor*>(described)->tensor.device = {nb::device::cuda::value, device};
  return capsule;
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

DeviceArrays::Shared DeviceArrays::share(const char* name, nb::handle given,
                                         const Admitted& admitted) {
  const nb::handle object = admitted.object;
  const TensorType& type = type_of(given, library_of_);
  const bool is_in_order = type.has_streams && (!leader_ || type.library.is(leader_type_->library));
  Shared shared = {};
  dltensor& tensor = shared.tensor;
  const bool is_viewed = is_in_order && view_directly(type.exchange, object, tensor);
  const Place place = is_viewed ? Place{tensor.device.device_type, tensor.device.device_id}
                                : place_of(call_, name, object);
  shared.device = is_host_memory(place.type) ? kHostMemory : place.number;
  if (shared.device == kHostMemory) return shared;
  if (!is_cuda_memory(place.type)) {
    refuse(call_, name, " is not in CUDA memory: its DLPack device type is ", place.type);
  }
  if (!leader_) adopt_stream(given, type, place);
  if (is_viewed) {
    require_cells(call_, name, admitted, tensor);
    return shared;
  }
  // Another library's next use of the array, or of its memory, would not wait for our stream.
  waits_ |= !is_in_order;
  const intptr_t stream = call_.stream ? reinterpret_cast<intptr_t>(call_.stream) : kDefaultStream;
  const Entered current(type.library.attr("current")(place.number));
  shared.exported = export_tensor(call_, name, admitted, is_in_order ? kNoOrdering : stream);
  tensor = *shared.exported.tensor;
  if (tensor.device.device_type != place.type || tensor.device.device_id != place.number) {
    refuse(call_, name, " is not on the device that its __dlpack_device__() names");
  }
  return shared;
}

nb::object DeviceArrays::exportable(nb::handle given) const {
  // Asked of the class, since a wrapper may pass on the attributes of what it wraps.
  if (nb::hasattr(given.type(), "__dlpack__") ||
      !nb::hasattr(given.type(), "__cuda_array_interface__")) {
    return nb::borrow(given);
  }
  return type_of(given, library_of_).library.attr("adapted")(given);
}

nb::object DeviceArrays::read(const Signature::Entry& parameter, nb::handle given,
                              const Admitted& admitted, Argument& array) {
  const char* name = parameter.name.c_str();
  Shared shared = share(name, given, admitted);
  placed_[count_++] = {name, shared.device};
  if (shared.device != kHostMemory) read_cells(call_, parameter, shared.tensor, array);
  Exported& exported = shared.exported;
  if (exported.tensor && !exported.is_writable && runtime::is_written(parameter.role)) {
    refuse_read_only(call_, name);
  }
  return std::move(exported.capsule);
}

nb::object DeviceArrays::layout(const char* name, nb::handle given) {
  const nb::object object = exportable(given);
  if (!nb::hasattr(object, "__dlpack_device__")) return nb::none();
  // A subclass that is refused may also fail to say where it is.
  require_tensor_class(call_, name, object, kArrayOnGpu);
  if (!is_cuda_memory(place_of(call_, name, object).type)) return nb::none();
  const Shared shared = share(name, given, admit_tensor(call_, name, object, kArrayOnGpu));
  Argument cells;
  describe_any_cells(call_, name, shared.tensor, cells);
  nb::list shape;
  bool is_contiguous = true;
  int64_t step = 1;
  for (int axis = cells.rank - 1; axis >= 0; --axis) {
    is_contiguous &= cells.shape[axis] == 1 || cells.strides[axis] == step;
    step = static_cast<uint64_t>(step) * cells.shape[axis];
    shape.insert(0, cells.shape[axis]);
  }
  const nb::object dtype = numpy::empty(cells.dtype, 0, cells.shape).attr("dtype");
  return nb::make_tuple(dtype, nb::tuple(shape), is_contiguous || step == 0);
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
  // Nobody else has seen it yet, so it may be written even if its library's arrays are immutable.
  const nb::object object = exportable(made);
  const Admitted admitted = {object, require_tensor_class(call_, name, object, kArrayOnGpu)};
  const Shared shared = share(name, made, admitted);
  if (shared.device != kHostMemory) read_cells(call_, parameter, shared.tensor, found);
  if (shared.device != placed_[0].device || found.dtype != output.dtype ||
      !std::equal(found.shape, found.shape + found.rank, output.shape)) {
    refuse(call_, name, " must be passed, since its library did not make it a ",
           runtime::info(output.dtype).name, " array of shape ", runtime::shape_of(output),
           " on device ", placed_[0].device);
  }
  output = found;
  return made;
}

void define_device_arrays(nb::module_& module) {
  module.def("_place_on_gpu", place_on_gpu);
  module.def("_layout_on_gpu", [](const char* name, nb::handle tensor, nb::handle library_of) {
    CallState call("");
    return DeviceArrays(call, library_of).layout(name, tensor);
  });
}

}  // namespace sl::python
