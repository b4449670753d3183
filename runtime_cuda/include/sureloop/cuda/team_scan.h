// A scan over one tile of a team. The tile is some rounds, and each round has a part from every
// thread. `combine` must be associative, and always gets the earlier value first.
#pragma once

#include "sureloop/cuda/team.h"

namespace sl::cuda {
namespace detail {

template <class T, int Count>
struct Rounds {
  T of[Count];
};

template <class Combine>
struct EachRound {
  template <class T, int Count>
  SL_DEVICE Rounds<T, Count> operator()(Rounds<T, Count> first,
                                        const Rounds<T, Count>& second) const {
    SL_UNROLL
    for (int i = 0; i < Count; ++i) first.of[i] = combine(first.of[i], second.of[i]);
    return first;
  }

  Combine combine;
};

// What the lanes up to this one give, in each run of `size` lanes.
template <class T, class Combine>
SL_DEVICE T scan_lanes(T value, int size, u32 lanes, Combine combine) {
  const int place = lane() & (size - 1);
  SL_UNROLL
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    if (distance >= size) break;
    const T earlier = cuda::shuffle(value, place < distance ? lane() : lane() - distance, lanes);
    if (place >= distance) value = combine(earlier, value);
  }
  return value;
}

// Returns what the team's threads before this one give, and sets `total` to what all of them do.
template <class T, class Combine>
SL_DEVICE T scan_threads(T value, T identity, Combine combine, T& total) {
  const int size = team_size(), width = size < kWarpSize ? size : kWarpSize;
  const u32 lanes = team_lanes(width);
  const bool is_first = (lane() & (width - 1)) == 0;
  value = scan_lanes(value, width, lanes, combine);
  total = cuda::shuffle(value, lane() | (width - 1), lanes);
  value = cuda::shuffle(value, is_first ? lane() : lane() - 1, lanes);
  if (is_first) value = identity;
  if (size <= kWarpSize) return value;

  const int warps = size / kWarpSize, warp = int(thread(0)) / kWarpSize;
  auto& results = block_variable<WarpResults<T>>();
  if (lane() == 0) results.of_warp[warp] = total;
  barrier();
  T through = results.of_warp[lane() & (warps - 1)];
  barrier();  // Before the next scan overwrites them.
  through = scan_lanes(through, warps, kWholeWarp, combine);
  total = cuda::shuffle(through, warps - 1);
  const T before = cuda::shuffle(through, warp ? warp - 1 : 0);
  return warp ? combine(before, value) : value;
}

// Sets each part to the carry's value just before it, and moves the carry past the tile.
template <class Cell, class T, int Count, class Combine, class... Parts>
SL_DEVICE void hand_out(const Rounds<Cell, Count>& before, const Rounds<Cell, Count>& totals,
                        Combine combine, T& carry, Parts&... parts) {
  int i = 0;
  ((parts = combine(carry, T(before.of[i])), carry = combine(carry, T(totals.of[i])), ++i), ...);
}

}  // namespace detail

// Every thread brings the same carry, and its part of each round. Afterwards each part is what the
// carry would be just before it, and the carry is what it would be after them all.
template <class T, class Combine, class... Parts>
SL_DEVICE void team_scan(Combine combine, typename detail::Same<T>::Type identity, T& carry,
                         Parts&... parts) {
  using Rounds = detail::Rounds<T, sizeof...(Parts)>;
  Rounds totals;
  const Rounds before = detail::scan_threads(Rounds{{parts...}}, Rounds{{Parts(identity)...}},
                                             detail::EachRound<Combine>{combine}, totals);
  detail::hand_out(before, totals, combine, carry, parts...);
}

}  // namespace sl::cuda
