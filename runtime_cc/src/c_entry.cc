// The way in for C callers.
#include <algorithm>
#include <cstring>

#include "contract.h"
#include "dtype.h"
#include "sureloop/kernel.h"
#include "thread_count.h"

namespace sl {
namespace {

using namespace runtime;

// The sizes of the first published structs. Fields added later are read only if they are there.
constexpr size_t kFirstArraySize = offsetof(sl_array, strides) + sizeof(sl_array::strides);
constexpr size_t kFirstExecutorSize = offsetof(sl_executor, run) + sizeof(sl_executor::run);
constexpr size_t kFirstContextSize = offsetof(sl_context, message) + SL_MESSAGE_SIZE;

sl_status read_array(CallState& state, const Parameter& parameter, const sl_array* given,
                     Argument& array) {
  if (!given) return state.refuse(parameter.name, " is null");
  if (given->struct_size < kFirstArraySize) {
    return state.refuse(parameter.name, " has struct_size ", given->struct_size,
                        "; make it with sl_make_array");
  }
  array.data = given->data;
  array.dtype = given->dtype;
  array.rank = given->rank;
  const ArrayType type = {parameter.name, parameter.element.dtype,
                          static_cast<int>(parameter.axes.size()), holds_indices(parameter)};
  if (check_type(state, type, array) != SL_OK) return state.status();
  if (array.rank > kMaxRank) {
    return state.fail(SL_SETUP_ERROR, parameter.name, " has more than ", kMaxRank, " axes");
  }
  if (array.rank > 0 && !given->shape) return state.refuse(parameter.name, " has a null shape");
  std::copy_n(given->shape, array.rank, array.shape);
  if (given->strides) {
    std::copy_n(given->strides, array.rank, array.strides);
  } else {
    set_row_major_strides(array);
  }
  return SL_OK;
}

sl_status run(CallState& state, const Kernel& kernel, std::initializer_list<const void*> given,
              std::initializer_list<GivenSize> sizes, void* result) {
  const sl_executor* executor = state.executor;
  if (executor &&
      (executor->struct_size < kFirstExecutorSize || !executor->run || executor->threads < 1)) {
    return state.fail(SL_SETUP_ERROR, "the executor needs its struct_size, run, and threads >= 1");
  }
  if (kernel.parameters.size() > kMaxParameters || kernel.sizes.size() > kMaxSizes) {
    return state.fail(SL_SETUP_ERROR, "a kernel has at most ", kMaxParameters, " parameters and ",
                      kMaxSizes, " sizes");
  }
  if (given.size() != kernel.parameters.size()) {
    return state.fail(SL_SETUP_ERROR, "the entry does not match the kernel's parameters");
  }
  if (kernel.result.dtype && !result) return state.refuse("result is null");

  Arguments arguments;
  for (size_t i = 0; i < given.size(); ++i) {
    const Parameter& parameter = kernel.parameters.begin()[i];
    const void* argument = given.begin()[i];
    if (!is_array(parameter)) {
      arguments.values[i].data = const_cast<void*>(argument);
    } else if (read_array(state, parameter, static_cast<const sl_array*>(argument),
                          arguments.values[i]) != SL_OK) {
      return state.status();
    }
  }
  for (const GivenSize& size : sizes) arguments.sizes.set(size.position, size.value);
  if (bind_sizes(state, kernel, arguments) != SL_OK ||
      check_and_run(state, kernel, arguments) != SL_OK) {
    return state.status();
  }
  if (kernel.result.dtype) std::memcpy(result, arguments.result, info(kernel.result.dtype).size);
  return SL_OK;
}

}  // namespace

int most_threads() noexcept {
  CallState state("");
  return std::max(threads_for_work(state), 1);
}

sl_status call(sl_context* context, const Kernel& kernel,
               std::initializer_list<const void*> arguments, std::initializer_list<GivenSize> sizes,
               void* result) noexcept {
  // Such a context may have no room for a message.
  if (context && context->struct_size < kFirstContextSize) return SL_SETUP_ERROR;
  CallState state(kernel.name, context);
  const sl_status status = run(state, kernel, arguments, sizes, result);
  if (context) {
    context->status = status;
    std::memcpy(context->message, state.message().c_str(), state.message().size() + 1);
  }
  return status;
}

}  // namespace sl
