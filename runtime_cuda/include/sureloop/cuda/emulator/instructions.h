// The emulator's form of device/instructions.h. What is undefined there is a fault here.
#pragma once

#include "sureloop/cuda/emulator/meetings.h"
#include "sureloop/cuda/types.h"

namespace sl::cuda {
namespace emulator {

inline void vote_any(void* const* parcels, Group group) {
  bool any = false;
  for (int i = 0; i < group.count; ++i) any |= *static_cast<bool*>(parcels[i]);
  for (int i = 0; i < group.count; ++i) *static_cast<bool*>(parcels[i]) = any;
}

inline void vote_by_lane(void* const* parcels, Group group) {
  u32 votes = 0;
  for (int i = 0; i < kWarpSize; ++i) {
    if (group.has(i)) votes |= *static_cast<u32*>(parcels[i]) << i;
  }
  for (int i = 0; i < kWarpSize; ++i) {
    if (group.has(i)) *static_cast<u32*>(parcels[i]) = votes;
  }
}

struct Shuffled {
  u32 given;
  int source;
  u32 taken;
};

// One function for each kind, so that lanes that mix them are found out.
template <detail::Shuffle>
void shuffle_words(void* const* parcels, Group group) {
  const auto of = [&](int lane) { return static_cast<Shuffled*>(parcels[lane]); };
  for (int i = 0; i < kWarpSize; ++i) {
    if (group.has(i) && group.has(of(i)->source)) of(i)->taken = of(of(i)->source)->given;
  }
}

inline char* shared_bytes(const void* space, i64 offset, i64 bytes) {
  char* data = (Unwatched(), running->machine->shared.find(space, offset, bytes));
  if (!data) fault("%s", "the host has no room for shared memory");
  return data;
}

}  // namespace emulator

inline i64 thread(int axis) { return emulator::running->place[axis]; }

inline i64 threads(int axis) {
  const Extents& extents = emulator::running->machine->shape.threads;
  return axis == 0 ? extents.x : axis == 1 ? extents.y : extents.z;
}

inline int lane() { return emulator::running->thread % kWarpSize; }

inline void barrier(int line = __builtin_LINE()) {
  emulator::meet({"a barrier", line, true, nullptr}, emulator::whole_block(), nullptr);
}

inline bool barrier_any(bool holds, int line = __builtin_LINE()) {
  emulator::meet({"a barrier", line, true, emulator::vote_any}, emulator::whole_block(), &holds);
  return holds;
}

inline void syncwarp(u32 lanes = kWholeWarp) {
  emulator::meet({"a syncwarp", 0, true, nullptr}, emulator::warp_lanes(lanes), nullptr);
}

inline u32 ballot(bool holds, u32 lanes = kWholeWarp) {
  u32 votes = holds;
  emulator::meet({"a ballot", 0, false, emulator::vote_by_lane}, emulator::warp_lanes(lanes),
                 &votes);
  return votes;
}

template <class T>
T* shared(i64 byte_offset, i64 count) {
  const i64 limit = emulator::running->machine->shape.shared_bytes, bytes = count * sizeof(T);
  if (byte_offset < 0 || count < 0 || byte_offset + bytes > limit || byte_offset % alignof(T)) {
    emulator::fault("a shared array of %ld bytes at %ld is misaligned or outside the launch's %ld",
                    bytes, byte_offset, limit);
  }
  // Only in an allocation of its own can an array's overrun be told from a use of its neighbour.
  return reinterpret_cast<T*>(emulator::kWatchesBounds
                                  ? emulator::shared_bytes(nullptr, byte_offset, bytes)
                                  : emulator::shared_bytes(nullptr, 0, limit) + byte_offset);
}

template <class T>
T& block_variable() {
  static char space;
  return *reinterpret_cast<T*>(emulator::shared_bytes(&space, 0, sizeof(T)));
}

// The read lets a sanitizer see that the cell exists.
inline void prefetch(const void* cell) { (void)*static_cast<const volatile char*>(cell); }

inline void commit_copies() { emulator::running->copies.commit(); }

template <int Pending = 0>
void wait_copies() {
  emulator::running->copies.wait(Pending);
}

namespace detail {

inline i64 block_in_launch(int axis) { return emulator::running->machine->block[axis]; }

inline void require(bool holds, const char* rule) {
  if (!holds) emulator::fault("%s", rule);
}

template <Shuffle Kind>
u32 shuffle_word(u32 word, int operand, u32 lanes) {
  const int own = lane(), step = operand & (kWarpSize - 1);
  const int source = Kind == Shuffle::kFrom   ? step
                     : Kind == Shuffle::kXor  ? own ^ step
                     : Kind == Shuffle::kDown ? own + step
                                              : own - step;
  // A lane that takes no part gives garbage.
  emulator::Shuffled parcel = {word, source >= 0 && source < kWarpSize ? source : own, ~0u};
  emulator::meet({"a shuffle", 0, false, emulator::shuffle_words<Kind>},
                 emulator::warp_lanes(lanes), &parcel);
  return parcel.taken;
}

template <int Bytes>
void start_copy(void* to, const void* from, int bytes_read) {
  const uintptr_t source = bytes_read ? reinterpret_cast<uintptr_t>(from) : 0;
  require((reinterpret_cast<uintptr_t>(to) | source) % Bytes == 0,
          "an asynchronous copy is misaligned");
  require(bytes_read >= 0 && bytes_read <= Bytes, "an asynchronous copy reads more than it writes");
  require(emulator::running->copies.start(to, from, Bytes, bytes_read),
          "the host has no room for an asynchronous copy");
}

inline u64 peek(const u64* word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }

inline bool claim(u64* word, u64 value) {
  u64 zero = 0;
  return __atomic_compare_exchange_n(word, &zero, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

using Bytes8 = u64;
struct Bytes16 {
  u64 halves[2];
};

}  // namespace detail
}  // namespace sl::cuda
