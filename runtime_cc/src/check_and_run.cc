#include "contract.h"
#include "dtype.h"
#include "float_environment.h"
#include "thread_count.h"

namespace sl::runtime {
namespace {

bool fits(const Variant& variant, const Kernel& kernel, const Arguments& arguments) {
  const Layout* layout = variant.arrays.begin();
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const Parameter& parameter = kernel.parameters.begin()[i];
    if (!is_array(parameter)) continue;
    if (layout == variant.arrays.end()) return false;
    const Argument& array = arguments.values[i];
    if (holds_indices(parameter) && layout->index_bits != 8 * info(array.dtype).size) return false;
    if (layout->unit_axis != kNoAxis && !fits_unit_stride(array, layout->unit_axis)) return false;
    ++layout;
  }
  return true;
}

[[gnu::cold]] sl_status refuse_layouts(CallState& call, const Kernel& kernel,
                                       const Arguments& arguments) {
  Message layouts;
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const Parameter& parameter = kernel.parameters.begin()[i];
    if (!is_array(parameter)) continue;
    const Argument& array = arguments.values[i];
    layouts.add(layouts.size() ? ", " : "", parameter.name, " is ", info(array.dtype).name,
                " with strides ", Tuple{array.strides, shape_of(array).length});
  }
  return call.refuse("no variant was compiled for these layouts: ", layouts);
}

sl_status check_contents_and_run(CallState& call, const Kernel& kernel, Arguments& arguments) {
  if (check_indices(call, kernel, arguments) != SL_OK) return call.status();
  for (const Variant& variant : kernel.variants) {
    if (!fits(variant, kernel, arguments)) continue;
    const Frame frame = {arguments.sizes.values, arguments.values, arguments.result};
    // Linking any part of a program with -ffast-math makes all its threads flush subnormals.
    const FloatEnvironment callers =
        kernel.resets_float_environment ? float_environment() : kDefaultEnvironment;
    const bool differs = (callers & ~kStatusFlags) != kDefaultEnvironment;
    if (differs) set_float_environment(kDefaultEnvironment);
    const sl_status status = variant.body(&call, frame);
    if (differs) set_float_environment(callers);
    return call.absorb(status);
  }
  return refuse_layouts(call, kernel, arguments);
}

sl_status run_on_device(CallState& call, const Kernel& kernel, Arguments& arguments) {
  const Device& device = *kernel.device;
  if (!arguments.device && locate_arrays(call, kernel, arguments) != SL_OK) return call.status();
  const std::optional<int> wanted = arguments.device;
  int previous = 0;
  if (wanted && device.make_current(&call, *wanted, &previous) != SL_OK) return call.status();
  check_contents_and_run(call, kernel, arguments);
  // Even after a failure, since earlier launches may still be using the arrays.
  if (arguments.waits) device.wait(&call);
  if (wanted && previous != *wanted) device.make_current(&call, previous, &previous);
  return call.status();
}

}  // namespace

sl_status check_and_run(CallState& call, const Kernel& kernel, Arguments& arguments) {
  // A bad thread count is reported by every call, not first by one that happens to be large.
  if ((!call.executor && thread_count(call) == 0) ||
      check_memory(call, kernel, arguments) != SL_OK ||
      check_overlap(call, kernel, arguments) != SL_OK) {
    return call.status();
  }
  return kernel.device ? run_on_device(call, kernel, arguments)
                       : check_contents_and_run(call, kernel, arguments);
}

}  // namespace sl::runtime
