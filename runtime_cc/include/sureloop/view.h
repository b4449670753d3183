// The types of the C++ wrappers in NAME.hpp. They need C++17, and neither allocate nor throw.
#pragma once

#include <array>
#include <type_traits>

#include "sureloop/abi.h"
#include "sureloop/view_sources.h"

namespace sureloop {
namespace detail {

// One number for each axis. Unlike std::array, it does not fill a short list with zeros.
template <size_t Rank>
struct PerAxis {
  template <
      class... Numbers, class = std::enable_if_t<sizeof...(Numbers) == Rank>,
      class = std::enable_if_t<
          ((std::is_convertible_v<Numbers, int64_t> && !std::is_floating_point_v<Numbers>) && ...)>>
  PerAxis(Numbers... numbers) : values{static_cast<int64_t>(numbers)...} {}
  template <class Axes, class = std::enable_if_t<std::is_same_v<Axes, std::array<int64_t, Rank>>>>
  PerAxis(const Axes& axes) : values(axes) {}

  std::array<int64_t, Rank> values;
};

}  // namespace detail

// Memory that the caller owns. T is const unless the kernel writes it.
template <class T, size_t Rank>
class View {
 public:
  using Axes = std::array<int64_t, Rank>;

  // Row-major with no gaps.
  View(T* data, const detail::PerAxis<Rank>& shape) : data_(data), shape_(shape.values) {}
  // Strides are in elements, of any sign.
  View(T* data, const detail::PerAxis<Rank>& shape, const detail::PerAxis<Rank>& strides)
      : data_(data), shape_(shape.values), strides_(strides.values), is_strided_(true) {}

  // From a type that says where its cells are. view_sources.h lists them. Any other does not
  // convert, even if it has data() and size(): pass {data, {lengths}, {strides}}.
  template <class Cells, class Found = decltype(detail::layout_of<Rank>(std::declval<Cells&>())),
            class = std::enable_if_t<std::is_convertible_v<typename Found::Element (*)[], T (*)[]>>>
  View(Cells&& cells) {
    const Found found = detail::layout_of<Rank>(cells);
    *this = View(found.data, found.shape, found.strides);
  }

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

// A view whose lengths the kernel fixes, but for those that are -1. A type that has other lengths,
// such as Eigen::Vector2d for three cells, does not compile. The call checks the rest.
template <class T, int64_t... Lengths>
class FixedView : public View<T, sizeof...(Lengths)> {
  static constexpr size_t kRank = sizeof...(Lengths);
  using Any = View<T, kRank>;

  template <class Cells>
  static constexpr bool has_lengths() {
    const int64_t wanted[] = {Lengths...};
    for (size_t axis = 0; axis < kRank; ++axis) {
      const int64_t own = detail::fixed_length<kRank, Cells>(axis, detail::Priority<4>{});
      if (own >= 0 && wanted[axis] >= 0 && own != wanted[axis]) return false;
    }
    return true;
  }

 public:
  FixedView(T* data, const detail::PerAxis<kRank>& shape) : Any(data, shape) {}
  FixedView(T* data, const detail::PerAxis<kRank>& shape, const detail::PerAxis<kRank>& strides)
      : Any(data, shape, strides) {}

  template <class Cells, class = std::enable_if_t<std::is_convertible_v<Cells, Any>>>
  FixedView(Cells&& cells) : Any(std::forward<Cells>(cells)) {
    static_assert(has_lengths<std::remove_cv_t<std::remove_reference_t<Cells>>>(),
                  "this argument's fixed size is not the one that the kernel declares");
  }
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
  Indices(T* data, const detail::PerAxis<Rank>& shape) : Indices(View<T, Rank>(data, shape)) {}
  template <class T>
  Indices(T* data, const detail::PerAxis<Rank>& shape, const detail::PerAxis<Rank>& strides)
      : Indices(View<T, Rank>(data, shape, strides)) {}

  sl_array as_array() const { return is_wide_ ? wide_.as_array(SL_I64) : narrow_.as_array(SL_I32); }

 private:
  bool is_wide_;
  Of<int32_t> narrow_ = {nullptr, Axes{}};
  Of<int64_t> wide_ = {nullptr, Axes{}};
};

// How a call ended. docs/reference/c-abi.md explains the codes.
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
