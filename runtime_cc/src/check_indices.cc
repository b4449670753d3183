#include <algorithm>
#include <cstdlib>
#include <memory>

#include "contract.h"
#include "evaluate.h"
#include "index_scan.h"

namespace sl::runtime {
namespace {

// The check of one Index or Offsets argument that is not empty.
class IndexCheck {
 public:
  IndexCheck(CallState& call, const Kernel& kernel, const Arguments& arguments, int position)
      : call_(call),
        kernel_(kernel),
        sizes_(arguments.sizes),
        parameter_(kernel.parameters.begin()[position]),
        array_(arguments.values[position]),
        span_(arguments.spans[position]),
        data_(array_.data),
        summary_(arguments.summarised.has(position) ? &arguments.summaries[position] : nullptr) {}

  sl_status run() {
    const Residue residue = evaluate(parameter_.element.bound, sizes_);
    if (residue.kind != Residue::Kind::kConstant) return refuse("its bound overflows 64 bits");
    const int64_t bound = residue.offset;
    const bool offsets = parameter_.element.kind == Element::Kind::kOffsets;
    const int64_t most = offsets ? bound : std::max<int64_t>(bound, 0) - 1;
    const int64_t storable = array_.dtype == SL_I32 ? INT32_MAX : INT64_MAX;
    if (is_written(parameter_.role) && most > storable) {
      return refuse("it is int32, which cannot hold ", most);
    }
    if (parameter_.role == Role::kOut) return SL_OK;
    if (offsets && array_.rank != 1) return refuse("Offsets must have one axis");
    if (kernel_.device) return check_on_device(offsets, bound, most);
    if (offsets) return check_offsets(bound);
    const bool within = summary_
                            ? summary_->min >= 0 && summary_->max <= most
                            : most >= 0 && all_within(&call_, array_, std::min(most, storable));
    return within ? sl_status{SL_OK} : refuse_first_outside(bound);
  }

 private:
  int64_t at(int64_t offset) const {
    return array_.dtype == SL_I32 ? static_cast<const int32_t*>(data_)[offset]
                                  : static_cast<const int64_t*>(data_)[offset];
  }

  // The device says whether all is well. Only if not are the cells fetched, to name the culprit.
  sl_status check_on_device(bool offsets, [[maybe_unused]] int64_t bound, int64_t most) {
    const Device& device = *kernel_.device;
    if (!summary_) {
      if (device.summarise(&call_, array_, &scanned_) != SL_OK) return call_.status();
      summary_ = &scanned_;
    }
    const bool starts_well =
        offsets ? summary_->min == 0 && summary_->never_decreases : summary_->min >= 0;
    if (starts_well && summary_->max <= most) return SL_OK;

#ifdef SL_FREESTANDING
    return refuse("it is on a device");
#else
    const size_t bytes = span_.end - span_.begin;
    const std::unique_ptr<char, void (*)(void*)> copy(static_cast<char*>(std::malloc(bytes)),
                                                      std::free);
    if (!copy) return refuse("its cells, from ", summary_->min, " to ", summary_->max, ", are not");
    if (device.copy_to_host(&call_, copy.get(), reinterpret_cast<void*>(span_.begin), bytes)) {
      return call_.status();
    }
    data_ = copy.get() + (reinterpret_cast<uintptr_t>(array_.data) - span_.begin);
    if (!offsets) return refuse_first_outside(bound);
    return check_offsets(bound) ? call_.status() : refuse("it changed while it was being checked");
#endif
  }

  sl_status check_offsets(int64_t bound) {
    const char* name = parameter_.name;
    const int64_t stride = array_.strides[0];
    const int64_t last = array_.shape[0] - 1;
    if (at(0) != 0) return refuse(name, "[0] = ", at(0), " is not 0");
    if (!(summary_ ? summary_->never_decreases : never_decreases(&call_, array_))) {
      int64_t i = 1;
      while (i < last && at(i * stride) >= at((i - 1) * stride)) ++i;
      return refuse(name, "[", i, "] = ", at(i * stride), " is less than ", name, "[", i - 1,
                    "] = ", at((i - 1) * stride));
    }
    if (at(last * stride) > bound) {
      return refuse(name, "[", last, "] = ", at(last * stride), " is more than ", bound);
    }
    return SL_OK;
  }

  [[gnu::cold]] sl_status refuse_first_outside(int64_t bound) {
    int64_t index[kMaxRank] = {};
    int64_t offset = 0;
    while (at(offset) >= 0 && at(offset) < bound) {
      if (!advance(index, offset)) return refuse("it changed while it was being checked");
    }
    Message cell;
    for (int axis = 0; axis < array_.rank; ++axis) cell.add(axis ? ", " : "", index[axis]);
    return refuse(parameter_.name, "[", array_.rank ? cell.c_str() : "()", "] = ", at(offset),
                  " is outside range(", bound, ")");
  }

  // Moves to the next cell in row-major order, skipping broadcast copies. False after the last.
  bool advance(int64_t* index, int64_t& offset) const {
    for (int axis = array_.rank - 1; axis >= 0; --axis) {
      const int64_t stride = array_.strides[axis];
      if (stride != 0 && index[axis] + 1 < array_.shape[axis]) {
        ++index[axis];
        offset += stride;
        return true;
      }
      offset -= index[axis] * stride;
      index[axis] = 0;
    }
    return false;
  }

  template <class... Parts>
  [[gnu::cold, gnu::noinline]] sl_status refuse(const Parts&... problem) {
    return call_.refuse(parameter_.name, " is declared ", parameter_.declared, ", but ", problem...,
                        explain_sizes(parameter_.element.bound, kernel_, sizes_));
  }

  CallState& call_;
  const Kernel& kernel_;
  const Sizes& sizes_;
  const Parameter& parameter_;
  const Argument& array_;
  [[maybe_unused]] const Span span_;  // Only a device's array needs it.
  const void* data_;                  // Where the host can read the cells.
  const IndexSummary* summary_;
  IndexSummary scanned_;
};

}  // namespace

sl_status check_indices(CallState& call, const Kernel& kernel, const Arguments& arguments) {
  for (int i = 0; i < static_cast<int>(kernel.parameters.size()); ++i) {
    const Parameter& parameter = kernel.parameters.begin()[i];
    if (!is_array(parameter) || !holds_indices(parameter) || is_empty(arguments.values[i]))
      continue;
    if (IndexCheck(call, kernel, arguments, i).run() != SL_OK) return call.status();
  }
  return SL_OK;
}

}  // namespace sl::runtime
