// Sorting and selection along the last axis, with NaN last.
//
// A number becomes an unsigned key in the same order. The sort is stable, and goes by the most
// significant digit of the range that the keys have, so each pass takes bits off that range and no
// input is quadratic.
#pragma once

#include "sureloop/routine.h"

namespace sl::routines::sort {
namespace {

constexpr i64 kShort = 48, kLong = 1 << 15, kMostBits = 11;

template <class T>
struct Keys {
  using Key = typename detail::Integers<(sizeof(T) > 4 ? 8 : 4)>::Unsigned;
  static constexpr bool kIsFloat = kKind<T> == 'f', kIsSigned = kKind<T> == 'i';
  static constexpr Key kTop = Key{1} << (8 * sizeof(Key) - 1);

  // Where the two zeros tie, they keep their order.
  template <bool ZerosTie>
  [[gnu::always_inline]] static Key of(T x) {
    if constexpr (kIsFloat) {
      const Key bits = __builtin_bit_cast(Key, ZerosTie ? x + T(0) : x);
      return x != x ? ~Key{0} : bits ^ (-(bits / kTop) | kTop);
    } else {
      return Key(x) ^ (kIsSigned ? kTop : 0);
    }
  }

  [[gnu::always_inline]] static T value(Key key) {
    if constexpr (kIsFloat) {
      return __builtin_bit_cast(T, Key(key ^ ((key / kTop - 1) | kTop)));
    } else {
      return T(key ^ (kIsSigned ? kTop : 0));
    }
  }
};

template <class Key, bool HasPlace>
struct Item {
  Key key;
};
template <class Key>
struct Item<Key, true> {
  Key key;
  i64 place;
};

// Each item goes to the place that the count of those before it gives, with no branch on a key.
template <class I>
void sort_short(const I* from, I* to, i64 count) {
  using Key = decltype(I::key);
  using V = Vec<Key, kVectorBytes / sizeof(Key)>;
  constexpr int kWidth = kLanes<V>;
  Key keys[kShort] = {};
  for (i64 i = 0; i < count; ++i) keys[i] = from[i].key;
  for (i64 start = 0; start < count; start += kWidth) {
    const V own = load<V>(keys + start);
    V places{}, numbers;
    for (int lane = 0; lane < kWidth; ++lane) numbers[lane] = lane;
    numbers += Key(start);
    const i64 end = lesser(start + kWidth, count);
    for (i64 i = 0; i < start; ++i) places -= V(keys[i] <= own);
    for (i64 i = start; i < end; ++i) {
      places -= V((keys[i] < own) | ((keys[i] == own) & (Key(i) < numbers)));
    }
    for (i64 i = end; i < count; ++i) places -= V(keys[i] < own);
    for (i64 i = start; i < end; ++i) to[places[i - start]] = from[i];
  }
}

struct Digit {
  u64 least;
  int shift;
  [[gnu::always_inline]] i64 operator()(u64 key) const { return i64((key - least) >> shift); }
};

template <class I>
[[gnu::noinline]] void distribute(const I* from, I* to, i64 count, Digit digit, i64 digits) {
  i64 starts[i64{1} << kMostBits];
  __builtin_memset(starts, 0, digits * sizeof(i64));
  for (i64 i = 0; i < count; ++i) ++starts[digit(from[i].key)];
  for (i64 k = 0, total = 0; k < digits; ++k) starts[k] = (total += starts[k]) - starts[k];
  for (i64 i = 0; i < count; ++i) to[starts[digit(from[i].key)]++] = from[i];
}

// The items end in order in `items` itself, or with `moves` in `spare`.
template <class I>
void sort_items(I* items, I* spare, i64 count, bool moves) {
  auto least = count ? items[0].key : 0, most = least;
  bool is_sorted = true;
  for (i64 i = 1; i < count && count > kShort; ++i) {
    const auto key = items[i].key;
    is_sorted &= key >= most;
    least = key < least ? key : least, most = key > most ? key : most;
  }
  if (count <= kShort || is_sorted) {
    if (count <= kShort) sort_short(items, spare, count), exchange(items, spare), moves = !moves;
    if (moves) __builtin_memcpy(spare, items, count * sizeof(I));
    return;
  }
  const int span = 64 - __builtin_clzll(most - least);
  const int bits = int(lesser(lesser(span, kMostBits), 61 - __builtin_clzll(count)));
  const Digit digit = {least, span - bits};
  distribute(items, spare, count, digit, i64{1} << bits);
  // The first place in the range whose digit is at least the one that is wanted.
  const auto start_of = [&](i64 wanted, i64 low, i64 high) {
    while (low < high) {
      const i64 middle = (low + high) / 2;
      digit(spare[middle].key) < wanted ? low = middle + 1 : high = middle;
    }
    return low;
  };
  // Short runs of neighbouring digits are sorted together.
  for (i64 start = 0, end; start < count; start = end) {
    end = lesser(start + 16, count);
    if (const i64 cut = end < count ? digit(spare[end].key) : -1; cut == digit(spare[start].key)) {
      end = start_of(cut + 1, end, count);
    } else {
      while (digit(spare[end - 1].key) == cut) --end;
    }
    sort_items(spare + start, items + start, end - start, !moves);
  }
}

// A sample cuts the range into buckets of about one size, which threads fill and then sort.
template <class I>
void sort_long(Work& work, I* items, I* spare, i64 count) {
  constexpr i64 kDigits = 1 << 15, kSample = 1 << 13, kBuckets = 256, kParts = 16;
  u16* buckets = work.take<u16>(kDigits);
  auto* ends = work.take<i64[kBuckets + 1]>(kParts);
  if (work.status) return;
  const i64 step = count / kSample, length = count / kParts + 1;
  u64 least = ~u64{0}, most = 0;
  for (i64 k = 0; k < kSample; ++k) {
    least = min<u64>(least, items[k * step].key), most = max<u64>(most, items[k * step].key);
  }
  const Digit digit = {least, 49 - __builtin_clzll((most - least) | (kDigits - 1))};
  __builtin_memset(buckets, 0, kDigits * sizeof(u16));
  for (i64 k = 0; k < kSample; ++k) ++buckets[digit(items[k * step].key)];
  for (i64 k = 0, total = 0; k < kDigits; ++k) {
    buckets[k] = u16(((total += buckets[k]) - buckets[k]) * kBuckets / kSample);
  }
  const auto for_each = [&](auto visit) {
    share(work, kParts, 2.0 * count, [=](i64 begin, i64 end) {
      for (i64 part = begin; part < end; ++part) {
        for (i64 i = part * length, stop = lesser(i + length, count); i < stop; ++i) {
          visit(ends[part][buckets[digit(min(max<u64>(items[i].key, least), most))]], items[i]);
        }
      }
    });
  };
  __builtin_memset(ends, 0, kParts * sizeof(*ends));
  for_each([](i64& own, I) { ++own; });
  for (i64 k = 0, total = 0; k <= kBuckets; ++k) {
    for (i64 part = 0; part < kParts; ++part)
      ends[part][k] = (total += ends[part][k]) - ends[part][k];
  }
  for_each([=](i64& own, I item) { spare[own++] = item; });
  share(work, kBuckets + 1, 20.0 * count, [=](i64 begin, i64 end) {
    for (i64 k = begin; k < end; ++k) {
      const i64 start = k ? ends[kParts - 1][k - 1] : 0;
      sort_items(spare + start, items + start, ends[kParts - 1][k] - start, true);
    }
  });
}

// Moves those that pass to the front, with no branch on a key, and returns their count.
template <class I, class Test>
i64 split(I* items, i64 count, Test passes) {
  i64 passed = 0;
  for (i64 i = 0; i < count; ++i) {
    const I item = items[i];
    items[i] = items[passed], items[passed] = item;
    passed += passes(item.key);
  }
  return passed;
}

// Quickselect, which gives way to the sort after a few poor pivots.
template <class I>
void select_item(I* items, I* spare, i64 count, i64 wanted) {
  for (i64 allowance = 5 * count; count > kShort && allowance > 0; allowance -= count) {
    constexpr i64 kMost = 31;
    const i64 drawn = count > 512 ? kMost : 3;
    I sample[kMost], sorted[kMost];
    for (i64 k = 0; k < drawn; ++k) sample[k] = items[count / drawn * k];
    sort_short(sample, sorted, drawn);
    // A pivot just beyond the wanted place leaves that near the end of the shorter side.
    const i64 rank = wanted * drawn / count + (2 * wanted < count ? 1 : -1);
    const auto pivot = sorted[drawn > 3 ? rank : 1].key;
    i64 less = split(items, count, [=](auto key) { return key < pivot; });
    if (less == 0) {
      less = split(items, count, [=](auto key) { return key == pivot; });
      if (wanted < less) return;
    }
    wanted < less ? count = less : (items += less, count -= less, wanted -= less);
  }
  sort_items(items, spare, count, false);
}

// Short rows, with one in each lane of a vector. Each pair of places is compared once.
template <bool HasPlace, class T>
sl_status rank_in_lanes(Context* ctx, const auto& from, const auto& to) {
  using Key = typename Keys<T>::Key;
  using V = Vec<Key, kVectorBytes / sizeof(Key)>;
  constexpr i64 kWidth = kLanes<V>;
  const i64 rows = from.count(), n = from.columns, groups = (rows + kWidth - 1) / kWidth;
  return parallel_for(ctx, groups, 8.0 * rows * n, [&](i64 begin, i64 end) {
    Key keys[kShort][kWidth] = {}, ranks[kShort][kWidth];
    for (i64 first = begin * kWidth; first < end * kWidth; first += kWidth) {
      const i64 count = lesser(kWidth, rows - first);
      for (i64 lane = 0; lane < count; ++lane) {
        const auto cells = from[first + lane];
        for (i64 i = 0; i < n; ++i) {
          keys[i][lane] = Keys<T>::template of<HasPlace>(cells.first[i * cells.across]);
        }
      }
      for (i64 i = 0; i < n; ++i) {
        const V own = load<V>(keys[i]);
        V rank = V{} + Key(i);
        for (i64 j = 0; j < i; ++j) {
          const V passes = V(own < load<V>(keys[j]));
          rank += passes, store(ranks[j], load<V>(ranks[j]) - passes);
        }
        store(ranks[i], rank);
      }
      for (i64 lane = 0; lane < count; ++lane) {
        const auto cells = from[first + lane];
        const auto out = to[first + lane];
        for (i64 i = 0; i < n; ++i) {
          HasPlace ? out.set(0, ranks[i][lane], i)
                   : out.set(0, ranks[i][lane], cells.first[i * cells.across]);
        }
      }
    }
    return SL_OK;
  });
}

// With `kth`, only those places need their items. They are in bounds.
template <bool HasPlace, class Given, class Made>
sl_status arrange(Context* ctx, const foreign::Cells<Given>& given,
                  const foreign::Cells<Made>& made, const foreign::Cells<const i64>* kth) {
  using T = decltype(detail::by_value(*given.first));
  using I = Item<typename Keys<T>::Key, HasPlace>;
  const auto from = stack<false>(given, 1);
  const auto to = stack<false>(made, 1);
  const i64 count = from.columns;
  if (count <= kShort && from.count() >= 4) return rank_in_lanes<HasPlace, T>(ctx, from, to);
  return for_each_item(ctx, count ? from.count() : 0, 20.0 * count, [&](Work& work, i64 row) {
    I *items = work.take<I>(count), *spare = work.take<I>(count);
    if (work.status) return;
    const auto cells = from[row];
    const auto out = to[row];
    share(work, count, count, [&](i64 begin, i64 end) {
      for (i64 i = begin; i < end; ++i) {
        items[i].key = Keys<T>::template of<HasPlace>(cells.first[i * cells.across]);
        if constexpr (HasPlace) items[i].place = i;
      }
    });
    if (work.status) return;
    if (!kth || count <= kShort || kth->count > 8) {
      count < kLong ? sort_items(items, spare, count, false) : sort_long(work, items, spare, count);
    } else {
      for (i64 done = 0, next; done < count; done = next + 1) {
        next = count;
        for (i64 k = 0; k < kth->count; ++k)
          next = (*kth)[k] < done ? next : lesser(next, (*kth)[k]);
        if (next < count) select_item(items + done, spare, count - done, next - done);
      }
    }
    share(work, count, count, [&](i64 begin, i64 end) {
      for (i64 i = begin; i < end; ++i) {
        if constexpr (HasPlace) {
          out.set(0, i, items[i].place);
        } else {
          out.set(0, i, Keys<T>::value(items[i].key));
        }
      }
    });
  });
}

inline foreign::Cells<const i64> read_only(const auto& kth) {
  return {kth.first, 1, kth.count, {kth.count}, {kth.strides[0]}};
}

template <bool>
sl_status sort(Context* ctx, const auto& a, const auto& out) {
  return arrange<false>(ctx, a, out, nullptr);
}

template <bool>
sl_status argsort(Context* ctx, const auto& a, const auto& out) {
  return arrange<true>(ctx, a, out, nullptr);
}

template <bool>
sl_status partition(Context* ctx, const auto& a, const auto& kth, const auto& out) {
  const auto places = read_only(kth);
  return arrange<false>(ctx, a, out, &places);
}

template <bool>
sl_status argpartition(Context* ctx, const auto& a, const auto& kth, const auto& out) {
  const auto places = read_only(kth);
  return arrange<true>(ctx, a, out, &places);
}

}  // namespace
}  // namespace sl::routines::sort
