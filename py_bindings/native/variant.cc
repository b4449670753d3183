#include "variant.h"

namespace sl::python {
namespace {

int unit_axis(const Argument& array) {
  if (array.rank > 0 && array.strides[array.rank - 1] == 1) [[likely]]
    return array.rank - 1;
  if (array.rank > 0 && runtime::fits_unit_stride(array, array.rank - 1)) return array.rank - 1;
  for (int axis = array.rank - 2; axis >= 0; --axis) {
    if (array.shape[axis] > 1 && array.strides[axis] == 1) return axis;
  }
  return kNoAxis;
}

}  // namespace

VariantKey::VariantKey(const Signature& signature, const runtime::Arguments& arguments) {
  int position = 0;
  for (const Signature::Entry& parameter : signature.parameters) {
    const Argument& array = arguments.values[position];
    const bool omitted = arguments.omitted.has(position++);
    if (parameter.role == Role::kScalar) continue;
    const int bits = !parameter.holds_indices ? 0 : array.dtype == SL_I32 ? 32 : 64;
    const int axis = !omitted ? unit_axis(array) : array.rank > 0 ? array.rank - 1 : kNoAxis;
    codes_[count_++] = {static_cast<int8_t>(bits), static_cast<int8_t>(axis)};
  }
}

nb::object VariantKey::to_python() const {
  nb::list arrays;
  for (size_t i = 0; i < count_; ++i) {
    const int bits = codes_[i].index_bits;
    const int axis = codes_[i].unit_axis;
    arrays.append(nb::make_tuple(bits, axis == kNoAxis ? nb::none() : nb::cast(axis)));
  }
  return nb::tuple(arrays);
}

}  // namespace sl::python
