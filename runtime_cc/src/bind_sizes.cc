#include "contract.h"
#include "evaluate.h"

namespace sl::runtime {
namespace {

constexpr int64_t kSizeLimit = int64_t{1} << 48;

class Binder {
 public:
  Binder(CallState& call, const Kernel& kernel, Arguments& arguments)
      : call_(call), kernel_(kernel), arguments_(arguments), sizes_(arguments.sizes) {}

  sl_status bind() {
    const int size_count = static_cast<int>(kernel_.sizes.size());
    for (int size = 0; size < size_count; ++size) {
      if (sizes_.known.has(size) && !is_size(sizes_.values[size])) {
        return call_.refuse("the size ", size_name(size), " must be from 0 to 2**48 - 1, not ",
                            sizes_.values[size]);
      }
    }
    // Each pass checks or solves every axis that it can. One pass is usually enough.
    do {
      solved_one_ = skipped_one_ = false;
      if (visit_axes(/*omitted=*/false) != SL_OK) return call_.status();
    } while (solved_one_ && skipped_one_);
    for (int size = 0; !sizes_.known.are_all(size_count); ++size) {
      if (!sizes_.known.has(size)) {
        return call_.refuse("the arguments' shapes do not determine the size ", size_name(size),
                            "; pass it as ", size_name(size), "=...");
      }
    }
    return visit_axes(/*omitted=*/true);
  }

 private:
  static bool is_size(int64_t value) { return value >= 0 && value < kSizeLimit; }
  const char* size_name(int size) const { return kernel_.sizes.begin()[size]; }

  sl_status visit_axes(bool omitted) {
    int position = 0;
    for (const Parameter& parameter : kernel_.parameters) {
      if (arguments_.omitted.has(position) == omitted) {
        int axis = 0;
        for (const Formula& formula : parameter.axes) {
          const Residue residue = evaluate(formula, sizes_);
          const Sizes::Source place = {position, axis++};
          const sl_status status = omitted ? fill(place, residue) : match(place, residue);
          if (status != SL_OK) return status;
        }
      }
      ++position;
    }
    return SL_OK;
  }

  sl_status match(Sizes::Source place, const Residue& residue) {
    const int64_t length = arguments_.values[place.parameter].shape[place.axis];
    if (length < 0) return refuse(place, "cannot have a negative length");
    switch (residue.kind) {
      case Residue::Kind::kConstant:
        return length == residue.offset ? sl_status{SL_OK}
                                        : refuse(place, "must have length ", residue.offset);
      case Residue::Kind::kLinear:
        return solve(place, residue, length);
      case Residue::Kind::kOpaque:
        skipped_one_ = true;
        return SL_OK;
      case Residue::Kind::kOverflow:
        break;
    }
    return refuse(place, "would have a length that overflows 64 bits");
  }

  sl_status solve(Sizes::Source place, const Residue& residue, int64_t length) {
    // The gap may not fit in 64 bits with its sign, so that is kept apart.
    const auto distance = [](int64_t a, int64_t b) {
      return a < b ? uint64_t(b) - uint64_t(a) : uint64_t(a) - uint64_t(b);
    };
    const uint64_t gap = distance(length, residue.offset), step = distance(residue.slope, 0);
    const uint64_t value = step == 1 ? gap : gap / step;
    const bool is_negative = gap && (length < residue.offset) != (residue.slope < 0);
    if (is_negative || !is_size(static_cast<int64_t>(value)) || value * step != gap) {
      return refuse(place, "has that length for no ", size_name(residue.unknown),
                    " from 0 to 2**48 - 1");
    }
    sizes_.set(residue.unknown, static_cast<int64_t>(value), place);
    solved_one_ = true;
    // The body computes the formula's parts too, so another pass checks that they fit.
    skipped_one_ |= formula_at(place).length > 3;
    return SL_OK;
  }

  sl_status fill(Sizes::Source place, const Residue& residue) {
    if (residue.kind != Residue::Kind::kConstant) {
      return refuse(place, "would have a length that overflows 64 bits");
    }
    if (residue.offset < 0) return refuse(place, "would have length ", residue.offset);
    arguments_.values[place.parameter].shape[place.axis] = residue.offset;
    return SL_OK;
  }

  const Formula& formula_at(Sizes::Source place) const {
    return kernel_.parameters.begin()[place.parameter].axes.begin()[place.axis];
  }

  template <class... Parts>
  [[gnu::cold, gnu::noinline]] sl_status refuse(Sizes::Source place, const Parts&... problem) {
    const Parameter& parameter = kernel_.parameters.begin()[place.parameter];
    Message subject;
    subject.add(parameter.name);
    if (arguments_.omitted.has(place.parameter)) {
      subject.add(" cannot be allocated");
    } else {
      subject.add(" has shape ", shape_of(arguments_.values[place.parameter]));
    }
    return call_.refuse(subject, ": axis ", place.axis, " of ", parameter.declared, " ", problem...,
                        explain_sizes(formula_at(place), kernel_, sizes_));
  }

  CallState& call_;
  const Kernel& kernel_;
  Arguments& arguments_;
  Sizes& sizes_;
  bool solved_one_ = false;
  bool skipped_one_ = false;
};

}  // namespace

sl_status bind_sizes(CallState& call, const Kernel& kernel, Arguments& arguments) {
  return Binder(call, kernel, arguments).bind();
}

}  // namespace sl::runtime
