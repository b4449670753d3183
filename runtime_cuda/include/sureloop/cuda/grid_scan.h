// A scan in one pass, with a block of 256 threads to each tile.
//
// Each tile posts its total. The last of each 32 also posts theirs, the last of each 32 such groups
// theirs, and so on. A tile folds the posts before it at each level, so the grouping depends on its
// number alone, and never on timing. It waits only for tiles with lower numbers, and so relies, as
// CUB's own scans do, on the device starting those first.
#pragma once

#include <type_traits>

#include "sureloop/atomic.h"
#include "sureloop/cuda/team_scan.h"

#ifndef SURELOOP_EMULATE
#include <cub/block/block_scan.cuh>
#endif

namespace sl::cuda {
namespace detail {

inline constexpr int kScanThreads = 256;
inline constexpr int kDigitBits = 5;
inline constexpr int kScanLevels = kScanThreads / kWarpSize;  // A warp reads each.

// As scan_threads. The emulator has no CUB.
template <class T, class Combine>
SL_DEVICE T scan_block(T value, T identity, Combine combine, T& total) {
#ifdef SURELOOP_EMULATE
  return scan_threads(value, identity, combine, total);
#else
  using Scan = cub::BlockScan<T, kScanThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  Scan(block_variable<typename Scan::TempStorage>())
      .ExclusiveScan(value, value, identity, combine, total);
  return value;
#endif
}

// Each word of a post has 32 bits of the value and a flag, so no fence is needed.
template <class T>
class Posts {
 public:
  SL_DEVICE Posts(i64* words, i64 tile, i64 tiles) : words_(words), tile_(tile), tiles_(tiles) {}

  // The tile's place among the 32 of its group.
  SL_DEVICE int digit(int level) const { return int(tile_ >> kDigitBits * level) % kWarpSize; }

  SL_DEVICE void post(int level, T value) const {
    u32 halves[kWords] = {};
    __builtin_memcpy(halves, &value, sizeof value);
    SL_UNROLL
    for (int i = 0; i < kWords; ++i) atomic_store(own(level) + i, kPosted | halves[i]);
  }

  // A whole warp waits for the posts before the tile's own in its group, and folds them.
  template <class Combine>
  SL_DEVICE T fold_earlier(int level, T identity, Combine combine) const {
    if (digit(level) == 0) return identity;
    T value = identity;
    if (lane() < digit(level)) {
      const i64* words = own(level) + (lane() - digit(level)) * kWords;
      u32 halves[kWords];
      SL_UNROLL
      for (int i = 0; i < kWords; ++i) halves[i] = wait_for(words + i);
      __builtin_memcpy(&value, halves, sizeof value);
    }
    return combine_lanes(value, kWarpSize, kWholeWarp, combine);
  }

 private:
  static constexpr int kWords = (sizeof(T) + 3) / 4;
  static constexpr i64 kPosted = i64{1} << 32;

  static SL_DEVICE u32 wait_for(const i64* word) {
    for (;;) {
      if (const i64 found = atomic_load(word)) return u32(found);
      require(false, "a tile waits for a post that no earlier tile made");
#ifdef __CUDA_ARCH__
      __nanosleep(40);
#endif
    }
  }

  SL_DEVICE i64* own(int level) const {
    i64 place = tile_ >> kDigitBits * level;
    for (int below = 0; below < level; ++below) place += tiles_ >> kDigitBits * below;
    return words_ + place * kWords;
  }

  i64* words_;
  i64 tile_, tiles_;
};

template <class T>
struct LevelResults {
  T of_level[kScanLevels];
};

}  // namespace detail

// The room that a scan needs for values of so many bytes. All levels above the first take 1/31.
constexpr i64 grid_scan_words(i64 tiles, i64 bytes) {
  return (tiles + tiles / 16 + 1) * ((bytes + 3) / 4);
}

// As team_scan, where every tile brings the first one's carry. The words must start as zeros.
// `Small` holds what any part of one tile gives, and a count in 32 bits takes half the shuffles.
template <class Small = void, class T, class Combine, class... Parts>
SL_DEVICE void grid_scan(i64 tile, i64 tiles, i64* words, Combine combine,
                         typename detail::Same<T>::Type identity, T& carry, Parts&... parts) {
  using Cell = std::conditional_t<std::is_void_v<Small>, T, Small>;
  using Rounds = detail::Rounds<Cell, sizeof...(Parts)>;
  detail::require(threads(0) == detail::kScanThreads, "a scan's block has 256 threads");
  Rounds totals;
  const Rounds before =
      detail::scan_block(Rounds{{Cell(parts)...}}, Rounds{{Cell(Parts(identity))...}},
                         detail::EachRound<Combine>{combine}, totals);
  T total = identity;
  for (const T round : totals.of) total = combine(total, round);

  const detail::Posts<T> posts(words, tile, tiles);
  const int level = int(thread(0)) / kWarpSize;
  if (thread(0) == 0) posts.post(0, total);
  const T earlier = posts.fold_earlier(level, identity, combine);
  // No post waits for one of its own level, so there is no chain through the tiles.
  for (int full = 0; level == 0 && posts.digit(full) == kWarpSize - 1; ++full) {
    total = combine(full ? posts.fold_earlier(full, identity, combine) : earlier, total);
    if (lane() == 0) posts.post(full + 1, total);
  }

  auto& results = block_variable<detail::LevelResults<T>>();
  if (lane() == 0) results.of_level[level] = earlier;
  barrier();
  SL_UNROLL
  for (int i = detail::kScanLevels - 1; i >= 0; --i) carry = combine(carry, results.of_level[i]);
  barrier();  // Before the next scan overwrites them.
  detail::hand_out(before, totals, combine, carry, parts...);
}

}  // namespace sl::cuda
