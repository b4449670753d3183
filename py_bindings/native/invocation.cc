#include "invocation.h"

#include <unistd.h>

#include "arrays.h"
#include "frozen.h"
#include "plain_values.h"
#include "signals.h"

namespace sl::python {
namespace {

// Before Python 3.14, a daemon thread that asks for the GIL during shutdown is unwound, which would
// run our destructors without the GIL. Such a thread stops here instead, as later Pythons' do.
void take_gil_back(PyThreadState* thread) {
  struct StopIfUnwound {
    bool returned = false;
    ~StopIfUnwound() {
      while (!returned) pause();
    }
  } guard;
  PyEval_RestoreThread(thread);
  guard.returned = true;
}

nb::object pack(std::vector<nb::object>& values) {
  nb::object tuple = checked(PyTuple_New(values.size()));
  for (size_t i = 0; i < values.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, values[i].release().ptr());
  }
  return tuple;
}

}  // namespace

Invocation::Invocation(const Signature& signature, nb::handle library_of, PyObject* args,
                       PyObject* kwargs, std::span<PyObject* const> hidden)
    : signature_(signature), has_keywords_(kwargs), call_(signature.kernel_name.c_str()) {
  signature.match(args, kwargs, hidden, matched_);
  if (!library_of.is_none()) on_device_.emplace(call_, library_of);
  const int count = static_cast<int>(signature.parameters.size());
  for (int position = 0; position < count; ++position) read_parameter(position);
  if (on_device_) on_device_->settle(arguments_);
}

void Invocation::read_parameter(int position) {
  const Signature::Entry& parameter = signature_.parameters[position];
  PyObject* object = matched_[position];
  Argument& argument = arguments_.values[position];
  if (parameter.role == Role::kScalar) {
    argument.data = &scalars_[position];
    read_scalar(call_, parameter.name.c_str(), parameter.dtype, object, argument.data);
  } else if (!object) {
    arguments_.omitted.add(position);
    ++omitted_count_;
    argument.dtype = parameter.dtype;
    argument.rank = parameter.rank;
  } else if (on_device_ || !numpy::is_array(object)) {
    read_tensor(position);
  } else {
    read_numpy_array(call_, parameter, object, argument);
    if (runtime::is_written(parameter.role) && numpy::fields(object).base) hold_if_lent(object);
    if (const auto* summary =
            parameter.holds_indices ? use_frozen_copy(object, argument) : nullptr) {
      use_summary(position, *summary);
    }
  }
}

void Invocation::read_tensor(int position) {
  const Signature::Entry& parameter = signature_.parameters[position];
  PyObject* object = matched_[position];
  Argument& array = arguments_.values[position];
  const char* name = parameter.name.c_str();
  const bool is_written = runtime::is_written(parameter.role);
  if (const FrozenTensor* frozen = as_frozen_tensor(object)) {
    if (is_written) refuse_read_only(call_, name);
    use_summary(position, frozen->summary);
    object = frozen->tensor.ptr();
  }
  if (on_device_ && numpy::is_array(object)) return on_device_->note_host_array(parameter);
  const nb::object shown = on_device_ ? on_device_->exportable(object) : nb::borrow(object);
  const Admitted tensor = admit_tensor(call_, name, shown, on_device_ ? kArrayOnGpu : kArrayOnCpu);
  if (is_written && !is_mutable(tensor)) refuse_read_only(call_, name);
  Held held = {on_device_ ? on_device_->read(parameter, object, tensor, array)
                          : read_dlpack_tensor(call_, parameter, tensor, array),
               is_written && tensor.type.is_torch ? object : nullptr};
  if (held.owner || held.torch_tensor) tensors_.push_back(std::move(held));
}

void Invocation::hold_if_lent(PyObject* array) {
  if (PyObject* tensor = torch_tensor_behind(array)) tensors_.push_back({{}, tensor});
}

void Invocation::record_writes() const {
  for (const Held& held : tensors_) {
    if (held.torch_tensor) record_write(held.torch_tensor);
  }
}

void Invocation::use_summary(int position, const IndexSummary& summary) {
  arguments_.summarised.add(position);
  arguments_.summaries[position] = summary;
}

void Invocation::read_sizes(const Library& library) {
  PyObject** given = matched_ + signature_.parameters.size();
  for (size_t i = 0; i < signature_.sizes.size(); ++i) {
    if (!given[i]) continue;
    int64_t value;
    read_scalar(call_, signature_.sizes[i].c_str(), SL_I64, given[i], &value);
    if (library.size_position(i) >= 0) arguments_.sizes.set(library.size_position(i), value);
  }
}

nb::object Invocation::allocate_output(int position) {
  Argument& output = arguments_.values[position];
  try {
    if (on_device_) return on_device_->allocate(signature_.parameters[position], output);
    const auto make = signature_.parameters[position].starts_at_zero ? numpy::zeros : numpy::empty;
    nb::object array = make(output.dtype, output.rank, output.shape);
    output.data = numpy::fields(array).data;
    runtime::set_row_major_strides(output);
    return array;
  } catch (nb::python_error& error) {
    // NumPy raises ValueError when the byte count overflows.
    if (!error.matches(PyExc_MemoryError) && !error.matches(PyExc_ValueError)) throw;
  }
  call_.fail(SL_MEMORY_ERROR, "the output ", signature_.parameters[position].name, " of shape ",
             runtime::shape_of(output), " is too large to allocate");
  raise_failure(call_);
}

nb::object Invocation::run(const Library& library) {
  const Kernel& kernel = library.kernel();
  if (has_keywords_) read_sizes(library);
  raise_unless_ok(call_, bind_sizes(call_, kernel, arguments_));
  // A call that allocates one output, or none, needs no list of them.
  nb::object only_output;
  std::vector<nb::object> returned;
  for (int position = 0, left = omitted_count_; left > 0; ++position) {
    if (!arguments_.omitted.has(position)) continue;
    --left;
    if (omitted_count_ == 1 && !kernel.result.dtype) {
      only_output = allocate_output(position);
    } else {
      returned.push_back(allocate_output(position));
    }
  }

  if (prints_in_python()) call_.printer = print_in_python, call_.python = run_in_python;
  call_.is_interrupted = handler_raised;
  PyThreadState* thread = PyEval_SaveThread();
  const sl_status status = check_and_run(call_, kernel, arguments_);
  take_gil_back(thread);
  if (call_.python && call_.has_asked_python) finish_in_python();
  // A guard may fail after some cells are written, but the contract is checked before any is.
  if (!tensors_.empty() && status != SL_CONTRACT_ERROR) record_writes();
  raise_unless_ok(call_, status);

  if (kernel.result.dtype) {
    nb::object result = box_result(kernel.result, arguments_.result);
    if (returned.empty()) return result;
    returned.insert(returned.begin(), std::move(result));
  }
  if (only_output) return only_output;
  return returned.empty() ? nb::none() : pack(returned);
}

}  // namespace sl::python
