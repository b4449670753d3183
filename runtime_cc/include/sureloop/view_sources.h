// Reads the layout of another library's array, for view.h. A type is known by its members, so none
// of those libraries is included. data() and size() alone say nothing of strides: a row of a
// column-major matrix has both.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <array>
#include <iterator>
#include <type_traits>
#include <utility>
#include <vector>

namespace sureloop::detail {

template <class T, size_t Rank>
struct Layout {
  using Element = T;

  T* data;
  std::array<int64_t, Rank> shape;
  std::array<int64_t, Rank> strides;
};

template <class Cells>
using Pointer = decltype(std::data(std::declval<Cells&>()));

template <class Cells>
using Element =
    std::enable_if_t<std::is_pointer_v<Pointer<Cells>>, std::remove_pointer_t<Pointer<Cells>>>;

// Of the overloads that fit a type, the one with the highest priority is taken.
template <int Number>
struct Priority : Priority<Number - 1> {};
template <>
struct Priority<0> {};

// These declarations say which types promise to be contiguous.
template <class T, class Allocator>
std::true_type is_contiguous(const std::vector<T, Allocator>&, Priority<3>);

template <class Cells, class Iterator = decltype(std::begin(std::declval<Cells&>()))>
std::enable_if_t<std::is_pointer_v<Iterator>, std::true_type> is_contiguous(const Cells&,
                                                                            Priority<2>);

// A span, as C++17's libraries have it.
template <class Cells>
auto is_contiguous(const Cells& cells, Priority<1>)
    -> decltype(cells.size_bytes(), cells.subspan(0), std::true_type{});

#ifdef __cpp_lib_ranges
template <class Cells>
  requires std::contiguous_iterator<decltype(std::begin(std::declval<Cells&>()))>
std::true_type is_contiguous(const Cells&, Priority<0>);
#endif

template <size_t Rank, class Cells, class = std::enable_if_t<Rank == 1>,
          class = decltype(is_contiguous(std::declval<Cells&>(), Priority<3>{}),
                           std::size(std::declval<Cells&>()))>
Layout<Element<Cells>, 1> layout_of(Cells& cells, Priority<0>) {
  return {std::data(cells), {static_cast<int64_t>(std::size(cells))}, {1}};
}

// Eigen's matrices, arrays, maps and blocks. Only one that is a vector by its type has rank 1.
template <size_t Rank, class Cells, class = decltype(std::declval<Cells&>().rowStride()),
          class = std::enable_if_t<Rank == 2 || (Rank == 1 && Cells::IsVectorAtCompileTime != 0)>>
Layout<Element<Cells>, Rank> layout_of(Cells& cells, Priority<1>) {
  if constexpr (Rank == 1) {
    return {cells.data(), {cells.size()}, {cells.innerStride()}};
  } else {
    return {cells.data(), {cells.rows(), cells.cols()}, {cells.rowStride(), cells.colStride()}};
  }
}

// Another accessor may scale, conjugate or skip cells.
template <template <class...> class Mdspan, class T, class Extents, class Policy, class Accessor>
std::is_same<Mdspan<T, Extents, Policy, Accessor>, Mdspan<T, Extents, Policy>> has_default_accessor(
    const Mdspan<T, Extents, Policy, Accessor>&);

template <class Cells, size_t... Axes>
auto mdspan_layout(const Cells& cells, std::index_sequence<Axes...>) {
  // A mapping need not start at the handle.
  const bool is_empty = ((cells.extent(Axes) == 0) || ...);
  const auto first = is_empty ? 0 : cells.mapping()(typename Cells::index_type(0 * Axes)...);
  return Layout<typename Cells::element_type, sizeof...(Axes)>{
      cells.data_handle() + first,
      {static_cast<int64_t>(cells.extent(Axes))...},
      {static_cast<int64_t>(cells.stride(Axes))...}};
}

// std::mdspan, and its copies in Kokkos and CUDA.
template <size_t Rank, class Cells,
          class = std::enable_if_t<Cells::rank() == Rank && Cells::is_always_strided() &&
                                   decltype(has_default_accessor(std::declval<Cells&>()))::value>>
Layout<typename Cells::element_type, Rank> layout_of(Cells& cells, Priority<2>) {
  return mdspan_layout(cells, std::make_index_sequence<Rank>{});
}

template <size_t Rank, class Cells>
auto layout_of(Cells& cells) -> decltype(detail::layout_of<Rank>(cells, Priority<2>{})) {
  return detail::layout_of<Rank>(cells, Priority<2>{});
}

// The length of an axis, where the type gives it, and otherwise -1.
template <size_t Rank, class Cells>
constexpr int64_t fixed_length(size_t, Priority<0>) {
  return std::is_array_v<Cells> && std::extent_v<Cells> ? int64_t{std::extent_v<Cells>} : -1;
}

template <size_t Rank, class Cells, size_t Length = std::tuple_size<Cells>::value>
constexpr int64_t fixed_length(size_t, Priority<1>) {
  return Length;
}

// A span's unknown extent is the largest size_t, and so is an mdspan's.
template <size_t Rank, class Cells, size_t Length = Cells::extent>
constexpr int64_t fixed_length(size_t, Priority<2>) {
  return static_cast<ptrdiff_t>(Length);
}

template <size_t Rank, class Cells, class = decltype(Cells::static_extent(0))>
constexpr int64_t fixed_length(size_t axis, Priority<3>) {
  return static_cast<ptrdiff_t>(Cells::static_extent(axis));
}

template <size_t Rank, class Cells, int Rows = Cells::RowsAtCompileTime,
          int Columns = Cells::ColsAtCompileTime>
constexpr int64_t fixed_length(size_t axis, Priority<4>) {
  return (Rank == 1 ? Rows == 1 : axis == 1) ? Columns : Rows;
}

}  // namespace sureloop::detail
