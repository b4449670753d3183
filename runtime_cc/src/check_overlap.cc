#include "contract.h"
#include "overlap.h"

namespace sl::runtime {
namespace {

const char* verb(Overlap found) { return found == Overlap::kYes ? "overlaps " : "may overlap "; }

// The names of the other arguments that `written` is not known to be apart from.
[[gnu::cold]] sl_status refuse_sharing(CallState& call, const Kernel& kernel,
                                       const Arguments& arguments, size_t written) {
  Message others;
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    if (i == written) continue;
    const Overlap found = overlap(arguments.values[written], arguments.spans[written],
                                  arguments.values[i], arguments.spans[i]);
    if (found == Overlap::kNo) continue;
    others.add(others.size() ? " and " : "", verb(found), kernel.parameters.begin()[i].name);
    if (found == Overlap::kUndecided) others.add(" (their strides are too irregular to tell)");
  }
  return call.refuse(kernel.parameters.begin()[written].name, " is written, but ", others,
                     "; pass a copy of one, and copy it back if it is written");
}

}  // namespace

sl_status check_overlap(CallState& call, const Kernel& kernel, const Arguments& arguments) {
  const size_t count = kernel.parameters.size();
  for (size_t i = 0; i < count; ++i) {
    const Parameter& parameter = kernel.parameters.begin()[i];
    const Argument& array = arguments.values[i];
    const Span span = arguments.spans[i];
    if (!is_written(parameter.role) || span.begin == span.end) continue;
    if (const Overlap found = self_overlap(array); found != Overlap::kNo) {
      return call.refuse(parameter.name, " is written, but ", verb(found), "itself, with shape ",
                         shape_of(array), " and element strides ",
                         Tuple{array.strides, shape_of(array).length});
    }
    for (size_t j = 0; j < count; ++j) {
      if (j != i && overlap(array, span, arguments.values[j], arguments.spans[j]) != Overlap::kNo) {
        return refuse_sharing(call, kernel, arguments, i);
      }
    }
  }
  return SL_OK;
}

}  // namespace sl::runtime
