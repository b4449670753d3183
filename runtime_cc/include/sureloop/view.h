// The types of the C++ wrappers in NAME.hpp. They need C++17, and neither allocate nor throw.
#pragma once

#include <array>
#include <iterator>
#include <type_traits>

#include "sureloop/abi.h"

namespace sureloop {

// Memory that the caller owns. T is const unless the kernel writes it.
template <class T, size_t Rank>
class View {
 public:
  using Axes = std::array<int64_t, Rank>;

  // Row-major with no gaps.
  View(T* data, const Axes& shape) : data_(data), shape_(shape) {}
  // Strides are in elements, of any sign.
  View(T* data, const Axes& shape, const Axes& strides)
      : data_(data), shape_(shape), strides_(strides), is_strided_(true) {}

  // From a vector, a span or an array.
  template <class Cells,
            class Element = std::remove_pointer_t<decltype(std::data(std::declval<Cells&>()))>,
            class = std::enable_if_t<Rank == 1 && std::is_convertible_v<Element (*)[], T (*)[]>>>
  View(Cells&& cells) : View(std::data(cells), {static_cast<int64_t>(std::size(cells))}) {}

  template <class Other, class = std::enable_if_t<std::is_same_v<const Other, T>>>
  View(const View<Other, Rank>& other) : View(other.data_, other.shape_, other.strides_) {
    is_strided_ = other.is_strided_;
  }

  // It points into this view.
  sl_array as_array(sl_dtype dtype) const {
    const int64_t* strides = is_strided_ ? strides_.data() : nullptr;
    return sl_make_array(data_, dtype, Rank, shape_.data(), strides);
  }

 private:
  template <class, size_t>
  friend class View;

  T* data_;
  Axes shape_;
  Axes strides_ = {};
  bool is_strided_ = false;
};

// For Index and Offsets, which are int32_t or int64_t.
template <size_t Rank, bool IsWritten = false>
class Indices {
  template <class T>
  using Of = View<std::conditional_t<IsWritten, T, const T>, Rank>;
  using Axes = std::array<int64_t, Rank>;

 public:
  // From a view of either type, or from what makes one.
  template <class Cells, class = std::enable_if_t<std::is_convertible_v<Cells, Of<int32_t>> ||
                                                  std::is_convertible_v<Cells, Of<int64_t>>>>
  Indices(Cells&& cells) : is_wide_(std::is_convertible_v<Cells, Of<int64_t>>) {
    if constexpr (std::is_convertible_v<Cells, Of<int64_t>>) {
      wide_ = cells;
    } else {
      narrow_ = cells;
    }
  }

  template <class T>
  Indices(T* data, const Axes& shape) : Indices(View<T, Rank>(data, shape)) {}
  template <class T>
  Indices(T* data, const Axes& shape, const Axes& strides)
      : Indices(View<T, Rank>(data, shape, strides)) {}

  sl_array as_array() const { return is_wide_ ? wide_.as_array(SL_I64) : narrow_.as_array(SL_I32); }

 private:
  bool is_wide_;
  Of<int32_t> narrow_ = {nullptr, {}};
  Of<int64_t> wide_ = {nullptr, {}};
};

// How a call ended. docs/c-abi.md explains the codes.
class [[nodiscard]] Status {
 public:
  // Runs `call` with the given context, or with the defaults if it is null.
  template <class Call>
  Status(sl_context* given, const Call& call) {
    sl_context own;
    own.struct_size = sizeof own;
    own.executor = nullptr;
    own.stream = own.scratch = nullptr;
    own.scratch_size = 0;
    own.message[0] = '\0';
    sl_context* context = given ? given : &own;
    code_ = call(context);
    // A context that is too small has no message.
    const char* text = context->struct_size < sizeof own ? "" : context->message;
    for (char* next = message_; (*next++ = *text++);) {
    }
  }

  bool ok() const { return code_ == SL_OK; }
  sl_status code() const { return code_; }
  const char* message() const { return message_; }

 private:
  sl_status code_;
  char message_[SL_MESSAGE_SIZE];
};

// Of a kernel that returns a number. `value` is zero unless the call succeeded.
template <class T>
struct [[nodiscard]] Result : Status {
  T value;
};

}  // namespace sureloop
