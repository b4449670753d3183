// The lists, dicts, objects and shared arrays of one call, and their mark-and-sweep collector.
//
// Everything is made of 8-byte words. A reference counts words from kOrigin, so that generated code
// indexes the heap as it does an array, and 0 refers to nothing. In each item the references come
// first. The collector runs only in collect(), where the compiler lists every root.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <initializer_list>

#include "sureloop/context.h"

namespace sl::heap {

using Word [[gnu::may_alias]] = int64_t;

inline constexpr uintptr_t kOrigin = 64;

// A compiler that saw the constant would take every access for a stray one.
template <class T>
[[gnu::always_inline]] inline T* origin() {
  uintptr_t address = kOrigin;
  __asm__("" : "+r"(address));
  return reinterpret_cast<T*>(address);
}

[[gnu::always_inline]] inline Word* at(int64_t reference) {
  return reinterpret_cast<Word*>(kOrigin + static_cast<uintptr_t>(reference) * sizeof(Word));
}

[[gnu::always_inline]] inline int64_t reference_to(const void* words) {
  return words ? static_cast<int64_t>((reinterpret_cast<uintptr_t>(words) - kOrigin) / 8) : 0;
}

// The words of a list, deque, dict or set. It owns its items and its index.
enum ContainerWord {
  kItems,
  kIndex,
  kLength,
  kCapacity,
  kFirst,    // A deque's items start here, and end at kLength.
  kDeleted,  // So many of a dict's items are no longer in its index.
  kSlots,    // Of the index.
  kContainerWords
};

// Precedes what a reference points at.
struct alignas(16) Block {
  Block* next;
  Block* next_to_trace;
  int64_t bytes;  // With all that it owns.
  uint32_t depth : 29, is_container : 1, is_pinned : 1, is_marked : 1;
  uint16_t stride, references;  // Of an item.
};

[[gnu::always_inline]] inline Block& block_of(int64_t reference) {
  return reinterpret_cast<Block*>(at(reference))[-1];
}

class Heap;

// What a function still refers to, while it calls another.
class Roots {
 public:
  template <int Count>
  [[gnu::always_inline]] Roots(Heap* heap, const int64_t (&references)[Count]);
  Roots(const Roots&) = delete;
  [[gnu::always_inline]] ~Roots() { *top_ = outer_; }

 private:
  friend class Heap;

  const Roots **top_, *outer_;
  const int64_t *begin_, *end_;
};

// Each thread allocates from a heap of its own, which its parent takes over at the end. It collects
// only its own blocks, so it must not collect once it may have stored a reference in another's.
class Heap {
 public:
  [[gnu::always_inline]] explicit Heap(Heap* parent = nullptr)
      : parent_(parent), depth_(parent ? parent->depth_ + 1 : 0) {}
  Heap(const Heap&) = delete;

  [[gnu::always_inline]] ~Heap() {
    Block* last = nullptr;
    for (Block *block = first_, *next; block; block = next) {
      next = block->next;
      parent_ ? (void)(block->depth = depth_ - 1, last = block) : release(block);
    }
    if (!last) return;
    __atomic_fetch_add(&parent_->bytes_, bytes_, __ATOMIC_RELAXED);
    last->next = __atomic_exchange_n(&parent_->first_, first_, __ATOMIC_RELAXED);
  }

  // These two give 0 if there is no memory. Words that may be references start as 0.
  [[gnu::always_inline]] int64_t object(int stride, int references) {
    return allocate(stride, false, stride, references, stride);
  }
  [[gnu::always_inline]] int64_t container(int stride, int references) {
    return allocate(kContainerWords, true, stride, references, kContainerWords);
  }

  // An array's cells, which are not initialised.
  [[gnu::always_inline]] int64_t cells(int64_t item_size, std::initializer_list<int64_t> extents) {
    int64_t bytes = item_size;
    bool is_empty = false;
    for (const int64_t extent : extents) {
      is_empty |= extent == 0;
      if (extent && __builtin_mul_overflow(bytes, extent, &bytes)) return 0;
    }
    return allocate(is_empty ? 0 : bytes / 8 + 1, false, 0, 0, 0);
  }

  // Makes room for so many more items at the end. It may move a deque's to the start.
  [[gnu::always_inline]] bool reserve(int64_t container, int64_t more) {
    Word* own = at(container);
    return more <= own[kCapacity] - own[kLength] || grow(this, container, more, false);
  }

  // Makes room for an item before a deque's first.
  [[gnu::always_inline]] bool reserve_front(int64_t deque) {
    return at(deque)[kFirst] > 0 || grow(this, deque, 1, true);
  }

  // Resizes the items or the index of a container.
  [[gnu::always_inline]] bool resize(int64_t container, ContainerWord part, int64_t words,
                                     int64_t old_words) {
    Word& reference = at(container)[part];
    if (!may_take(words - old_words)) return false;
    void* moved = realloc(reference ? at(reference) : nullptr, (words + 1) * sizeof(Word));
    if (!moved) return false;
    reference = reference_to(moved);
    block_of(container).bytes += (words - old_words) * 8;
    add((words - old_words) * 8);
    return true;
  }

  [[gnu::always_inline]] void collect(std::initializer_list<int64_t> roots) {
    for (const int64_t root : roots) mark(root);
    mark_and_sweep(this);
  }
  [[gnu::always_inline]] bool is_due() const { return bytes() > threshold_; }
  [[gnu::always_inline]] void never_collect() { threshold_ = INT64_MAX; }
  [[gnu::always_inline]] int64_t bytes() const {
    return __atomic_load_n(&bytes_, __ATOMIC_RELAXED);
  }

  Fuel fuel;  // For the thread's recursive calls.

 private:
  friend class Roots;

  static constexpr int64_t kLeastThreshold = 256 << 10, kAlwaysGranted = 64 << 20;

  [[gnu::noinline]] static bool grow(Heap* heap, int64_t container, int64_t more, bool at_front) {
    Word* own = at(container);
    const int64_t stride = block_of(container).stride, count = own[kLength] - own[kFirst];
    if (more > (int64_t{1} << 46)) return false;
    const int64_t needed = count + more;
    int64_t capacity = own[kCapacity];
    if (needed + count / 2 > capacity) {
      capacity = needed + (count > 3 ? count : 3);
      if (!heap->resize(container, kItems, capacity * stride, own[kCapacity] * stride)) {
        return false;
      }
      own[kCapacity] = capacity;
    }
    const int64_t first = at_front ? (capacity - count + 1) / 2 : 0;
    if (first != own[kFirst]) {
      Word* items = at(own[kItems]);
      __builtin_memmove(items + first * stride, items + own[kFirst] * stride, count * stride * 8);
    }
    own[kFirst] = first;
    own[kLength] = first + count;
    return true;
  }

  [[gnu::always_inline]] int64_t allocate(int64_t words, bool is_container, int stride,
                                          int references, int zeroed) {
    if (!may_take(words)) return 0;
    const int64_t bytes = sizeof(Block) + words * sizeof(Word);
    Block* block = static_cast<Block*>(malloc(bytes));
    if (!block) return 0;
    *block = {first_, nullptr,          bytes,
              depth_, is_container,     false,
              false,  uint16_t(stride), uint16_t(references)};
    __builtin_memset(static_cast<void*>(block + 1), 0, zeroed * sizeof(Word));
    first_ = block;
    add(bytes);
    return reference_to(block + 1);
  }

  [[gnu::always_inline]] void add(int64_t more) {
    __atomic_store_n(&bytes_, bytes() + more, __ATOMIC_RELAXED);
  }

  // An overcommitting system would grant more than it has, and kill the process on first use.
  [[gnu::always_inline]] bool may_take(int64_t words) const {
    const int64_t total = bytes() / 8 + words;
    return total < kAlwaysGranted / 8 || total < memory_limit() / 8 / 4 * 3;
  }

  [[gnu::noinline]] static int64_t memory_limit() {
    static int64_t known;  // With no guard variable, which would need the C++ library.
    if (const int64_t limit = __atomic_load_n(&known, __ATOMIC_RELAXED)) return limit;
    long long physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), group = physical;
    if (FILE* file = fopen("/sys/fs/cgroup/memory.max", "re")) {
      if (fscanf(file, "%lld", &group) != 1 || group > physical) group = physical;
      fclose(file);
    }
    __atomic_store_n(&known, group, __ATOMIC_RELAXED);
    return group;
  }

  [[gnu::always_inline]] void mark(int64_t reference) {
    if (!reference) return;
    Block& block = block_of(reference);
    if (block.depth != depth_ || block.is_marked) return;
    block.is_marked = true;
    block.next_to_trace = untraced_;
    untraced_ = &block;
  }

  [[gnu::noinline]] static void mark_and_sweep(Heap* heap) {
    int64_t live = 0;
    for (const Roots* roots = heap->roots_; roots; roots = roots->outer_, live += 64) {
      for (const int64_t* root = roots->begin_; root != roots->end_; ++root) heap->mark(*root);
    }
    for (Block* block = heap->first_; block && !heap->parent_; block = block->next) {
      if (block->is_pinned) heap->mark(reference_to(block + 1));
    }
    while (Block* block = heap->untraced_) {
      heap->untraced_ = block->next_to_trace;
      const Word *own = reinterpret_cast<Word*>(block + 1), *items = own;
      int64_t item = 0, end = block->references > 0;
      if (block->is_container && end)
        items = at(own[kItems]), item = own[kFirst], end = own[kLength];
      for (; item < end; ++item) {
        for (int i = 0; i < block->references; ++i) heap->mark(items[item * block->stride + i]);
      }
    }
    for (Block** link = &heap->first_; Block* block = *link;) {
      if (block->is_marked) {
        block->is_marked = false;
        live += block->bytes;
        link = &block->next;
      } else {
        *link = block->next;
        release(block);
      }
    }
    __atomic_store_n(&heap->bytes_, live, __ATOMIC_RELAXED);
    heap->threshold_ = 2 * live + kLeastThreshold;
  }

  [[gnu::always_inline]] static void release(Block* block) {
    const Word* own = reinterpret_cast<Word*>(block + 1);
    if (block->is_container && own[kItems]) free(at(own[kItems]));
    if (block->is_container && own[kIndex]) free(at(own[kIndex]));
    free(block);
  }

  Heap* const parent_;
  const uint32_t depth_;
  Block *first_ = nullptr, *untraced_ = nullptr;
  const Roots* roots_ = nullptr;
  int64_t bytes_ = 0, threshold_ = kLeastThreshold;
};

template <int Count>
inline Roots::Roots(Heap* heap, const int64_t (&references)[Count])
    : top_(&heap->roots_), outer_(*top_), begin_(references), end_(references + Count) {
  *top_ = this;
}

}  // namespace sl::heap
