// Hands a kernel's arrays to a hand-written function, which takes dense ones in row-major order.
#pragma once

#include "sureloop/context.h"

namespace sl::foreign {

template <class T>
struct Cells {
  static constexpr int kMaxRank = 17;  // A complex number's parts are one more axis.

  T* first;
  int rank = 0;
  int64_t count = 1;
  int64_t lengths[kMaxRank] = {};
  int64_t strides[kMaxRank] = {};

  bool is_dense() const {
    int64_t expected = 1;
    for (int axis = rank - 1; axis >= 0 && count > 0; expected *= lengths[axis--]) {
      if (lengths[axis] > 1 && strides[axis] != expected) return false;
    }
    return true;
  }

  T& operator[](int64_t number) const {
    int64_t offset = 0;
    for (int axis = rank - 1; axis >= 0; number /= lengths[axis--]) {
      offset += number % lengths[axis] * strides[axis];
    }
    return first[offset];
  }

  void add_axes() {}

  template <class... Rest>
  void add_axes(int64_t length, const T* next, Rest... rest) {
    count *= lengths[rank] = length;
    strides[rank++] = next - first;
    add_axes(rest...);
  }
};

// After the first address come each axis's length, and the address one step along it.
template <class T, class... Axes>
Cells<T> cells(T* first, Axes... axes) {
  Cells<T> made{first};
  made.add_axes(axes...);
  return made;
}

// Apart from the template below, in which nvcc misprints the braces.
inline Allocation allocate(Context* ctx, const char* name, size_t bytes, int64_t count) {
  return ctx->services->allocate(ctx, name, bytes, {count});
}

// The array itself if it is dense and as wide as T. Otherwise a copy, which goes back at the end.
template <class T, class Given>
class Dense {
  using Plain = decltype(T{});

 public:
  Dense(Context* ctx, const char* name, const Given& given, bool is_read)
      : ctx_(ctx), given_(given) {
    if (sizeof(T) == sizeof(*given.first) && given.is_dense()) return;
    const Allocation allocation = allocate(ctx, name, sizeof(T), given.count);
    copy_ = static_cast<Plain*>(allocation.data);
    if (!copy_) status_ = allocation.status;
    for (int64_t i = 0; copy_ && is_read && i < given.count; ++i) copy_[i] = given[i];
  }
  Dense(const Dense&) = delete;
  Dense& operator=(const Dense&) = delete;

  ~Dense() {
    if (!copy_) return;
    if constexpr (__is_same(T, Plain)) {
      for (int64_t i = 0; i < given_.count; ++i) given_[i] = copy_[i];
    }
    ctx_->services->release(ctx_, copy_);
  }

  sl_status status() const { return status_; }
  T* data() const { return copy_ ? copy_ : (T*)given_.first; }

 private:
  Context* const ctx_;
  const Given given_;
  Plain* copy_ = nullptr;
  sl_status status_ = SL_OK;
};

}  // namespace sl::foreign
