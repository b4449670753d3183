// An array of C structs, as a strided array for each field. Only generated entries use it.
#pragma once

#include "sureloop/kernel.h"

namespace sl {

class Field {
 public:
  // `axes` are the lengths of a field that is itself an array.
  [[gnu::always_inline]] Field(const sl_array* records, size_t record_size, size_t offset,
                               sl_dtype dtype, size_t item_size,
                               std::initializer_list<int64_t> axes = {})
      : is_null_(!records) {
    // What is wrong with the records is left wrong here, for the call to report.
    if (!records || records->struct_size < sizeof(sl_array)) return;
    array_ = *records;
    array_.dtype = records->dtype == SL_RECORD ? dtype : SL_RECORD;
    const int32_t rank = records->rank, all = rank + static_cast<int32_t>(axes.size());
    if (rank < 0 || all > kMaxRank || (rank && !records->shape)) return;
    int64_t dense = 1;
    for (int32_t axis = all - 1; axis >= 0; --axis) {
      if (axis == rank - 1) dense = record_size / item_size;
      shape_[axis] = axis < rank ? records->shape[axis] : axes.begin()[axis - rank];
      strides_[axis] = dense;
      if (axis < rank && records->strides &&
          __builtin_mul_overflow(records->strides[axis], record_size / item_size,
                                 &strides_[axis])) {
        strides_[axis] = INT64_MAX;
      }
      if (__builtin_mul_overflow(dense, shape_[axis], &dense)) dense = INT64_MAX;
    }
    void* data = records->data ? static_cast<char*>(records->data) + offset : nullptr;
    array_ = {sizeof(sl_array), data, array_.dtype, all, shape_, strides_};
  }
  Field(const Field&) = delete;

  [[gnu::always_inline]] const sl_array* get() const { return is_null_ ? nullptr : &array_; }

 private:
  const bool is_null_;
  sl_array array_ = {};
  int64_t shape_[kMaxRank], strides_[kMaxRank];
};

}  // namespace sl
