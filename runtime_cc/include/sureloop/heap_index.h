// The index of a dict or set, whose items are in the order of their insertion.
//
// It is a table with linear probing. A slot has 32 bits of the key's hash above its item's number
// plus 1, or is 0. An item that no slot names has been deleted, and stays until compact().
#pragma once

#include "sureloop/heap.h"

namespace sl::heap {

// One word of a key, and where an item has it. Floats compare as numbers, and are never NaN.
struct KeyWord {
  [[gnu::always_inline]] KeyWord(int at, int64_t value) : place(at), is_float(false), bits(value) {}
  [[gnu::always_inline]] KeyWord(int at, double value)
      : place(at), is_float(true), bits(__builtin_bit_cast(int64_t, value + 0.0)) {}

  [[gnu::always_inline]] bool is_in(const Word* item) const {
    return (is_float ? KeyWord(0, __builtin_bit_cast(double, item[place])).bits : item[place]) ==
           bits;
  }

  int place;
  bool is_float;
  int64_t bits;
};

class Index {
 public:
  [[gnu::always_inline]] explicit Index(int64_t container)
      : container_(container), own_(at(container)) {}

  // The number of the key's item, or -1.
  template <class Key>
  [[gnu::always_inline]] int64_t find(int stride, const Key& key) const {
    const Word* slot = slot_of(stride, key);
    return slot ? item_in(*slot) : -1;
  }

  // Adds an item for a key that has none, and returns its number, or -1 if there is no memory.
  template <class Key>
  [[gnu::always_inline]] int64_t add(Heap* heap, const Key& key) {
    const bool is_full = own_[kLength] == own_[kCapacity] || 2 * own_[kLength] >= own_[kSlots];
    if (is_full && !make_room(heap)) return -1;
    put(hash(key) << 32 | static_cast<uint64_t>(++own_[kLength]));
    return own_[kLength] - 1;
  }

  // Returns the item's number, or -1. Its words can still be read.
  template <class Key>
  [[gnu::always_inline]] int64_t erase(int stride, const Key& key) {
    Word* found = slot_of(stride, key);
    if (!found) return -1;
    const int64_t item = item_in(*found), mask = own_[kSlots] - 1;
    item + 1 == own_[kLength] ? --own_[kLength] : ++own_[kDeleted];
    // Each later slot of the run moves back into the hole, unless that is before its home.
    Word* slots = at(own_[kIndex]);
    int64_t hole = found - slots;
    for (int64_t i = (hole + 1) & mask; slots[i]; i = (i + 1) & mask) {
      if (((i - home(slots[i])) & mask) >= ((i - hole) & mask)) {
        slots[hole] = slots[i];
        hole = i;
      }
    }
    slots[hole] = 0;
    return item;
  }

  [[gnu::always_inline]] void clear() {
    for (const ContainerWord part : {kItems, kIndex}) {
      if (own_[part]) free(at(own_[part]));
    }
    __builtin_memset(own_, 0, kContainerWords * sizeof(Word));
    block_of(container_).bytes = sizeof(Block) + kContainerWords * sizeof(Word);
  }

  // Drops the deleted items. False if there is no memory.
  [[gnu::noinline]] bool compact() {
    if (!own_[kDeleted]) return true;
    auto* numbers = static_cast<uint32_t*>(calloc(own_[kLength] + 1, sizeof(uint32_t)));
    if (!numbers) return false;
    Word *slots = at(own_[kIndex]), *items = at(own_[kItems]);
    for (int64_t i = 0; i < own_[kSlots]; ++i) numbers[uint32_t(slots[i])] = 1;
    const int64_t stride = block_of(container_).stride;
    uint32_t kept = numbers[0] = 0;
    for (int64_t item = 0; item < own_[kLength]; ++item) {
      if (!numbers[item + 1]) continue;
      __builtin_memmove(items + kept * stride, items + item * stride, stride * sizeof(Word));
      numbers[item + 1] = ++kept;
    }
    for (int64_t i = 0; i < own_[kSlots]; ++i) {
      slots[i] = (slots[i] & ~kLowBits) | numbers[uint32_t(slots[i])];
    }
    free(numbers);
    own_[kLength] = kept;
    own_[kDeleted] = 0;
    return true;
  }

 private:
  static constexpr int64_t kLowBits = 0xffffffff, kMostSlots = int64_t{1} << 32;

  template <class Key>
  [[gnu::always_inline]] static uint64_t hash(const Key& key) {
    uint64_t mixed = 0;
    for (const KeyWord& word : key) {
      const auto wide = static_cast<unsigned __int128>(mixed ^ word.bits) * 0x9e3779b97f4a7c15;
      mixed = static_cast<uint64_t>(wide >> 64 ^ wide) + 0x2545f4914f6cdd1d;
    }
    return mixed >> 32;
  }

  [[gnu::always_inline]] static int64_t item_in(int64_t slot) { return (slot & kLowBits) - 1; }

  // From the high bits of the hash, which are the best mixed.
  [[gnu::always_inline]] int64_t home(int64_t slot) const {
    return (static_cast<uint64_t>(slot) >> 32) * own_[kSlots] >> 32;
  }

  template <class Key>
  [[gnu::always_inline]] Word* slot_of(int stride, const Key& key) const {
    if (!own_[kSlots]) return nullptr;
    const int64_t wanted = hash(key) << 32, mask = own_[kSlots] - 1;
    Word* slots = at(own_[kIndex]);
    for (int64_t i = home(wanted); slots[i]; i = (i + 1) & mask) {
      if ((slots[i] ^ wanted) & ~kLowBits) continue;
      bool is_same = true;
      for (const KeyWord& word : key) {
        is_same &= word.is_in(at(own_[kItems]) + item_in(slots[i]) * stride);
      }
      if (is_same) return slots + i;
    }
    return nullptr;
  }

  [[gnu::always_inline]] void put(int64_t slot) {
    Word* slots = at(own_[kIndex]);
    int64_t i = home(slot);
    while (slots[i]) i = (i + 1) & (own_[kSlots] - 1);
    slots[i] = slot;
  }

  [[gnu::noinline]] bool make_room(Heap* heap) {
    if (4 * own_[kDeleted] > own_[kLength] && !compact()) return false;
    if (!heap->reserve(container_, 1)) return false;
    const int64_t old = own_[kIndex], count = own_[kSlots], more = count ? 2 * count : 8;
    if (2 * own_[kLength] < count) return true;
    own_[kIndex] = 0;
    if (more > kMostSlots || !heap->resize(container_, kIndex, more, count)) {
      own_[kIndex] = old;
      return false;
    }
    __builtin_memset(at(own_[kIndex]), 0, (own_[kSlots] = more) * sizeof(Word));
    for (int64_t i = 0; i < count; ++i) {
      if (const int64_t slot = at(old)[i]) put(slot);
    }
    if (old) free(at(old));
    return true;
  }

  int64_t container_;
  Word* own_;
};

}  // namespace sl::heap
