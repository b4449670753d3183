#ifndef SL_SERIAL

#include "block_cache.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <new>

#include "arena.h"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

namespace sl::runtime {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr size_t kMinCapacity = 1024;

// The data follows it.
struct alignas(kScratchAlignment) Block {
  size_t capacity;

  size_t counted_bytes() const { return capacity > kSmallBlockBytes ? capacity : 0; }
};

std::atomic<size_t> retained = 0;

bool reserve(size_t bytes) {
  if (bytes == 0) return true;
  size_t before = retained.load();
  while (before + bytes <= kRetainedBytesLimit) {
    if (retained.compare_exchange_weak(before, before + bytes)) return true;
  }
  return false;
}

// It has no destructor, so a kernel that runs late in a thread's exit can still use it.
struct Cache {
  Block* remove(int position) {
    Block* block = blocks[position];
    std::copy(blocks + position + 1, blocks + count, blocks + position);
    --count;
    if (block->counted_bytes()) retained -= block->counted_bytes();
    return block;
  }
  void clear() {
    while (count > 0) free(remove(0));
  }

  Block* blocks[kBlocksPerThread];  // Oldest first.
  int count;
  bool closed;
};

constinit thread_local Cache cache = {};

void close_cache_at_thread_exit() {
  thread_local struct Closer {
    ~Closer() {
      cache.clear();
      cache.closed = true;
    }
  } closer;
}

// A child has only the forking thread, and must not be charged for the others' blocks.
[[maybe_unused]] const int cache_at_fork = pthread_atfork(nullptr, nullptr, [] {
  retained = 0;
  for (int i = 0; i < cache.count; ++i) retained += cache.blocks[i]->counted_bytes();
});

Block* reuse(size_t capacity) {
  Cache& mine = cache;
  int best = -1;
  for (int i = mine.count - 1; i >= 0; --i) {
    const size_t offered = mine.blocks[i]->capacity;
    if (offered < capacity || offered / 4 > capacity) continue;
    if (best < 0 || offered < mine.blocks[best]->capacity) best = i;
  }
  return best < 0 ? nullptr : mine.remove(best);
}

Block* allocate(size_t capacity) {
  const bool huge = capacity >= 2 * kHugePageBytes;
  // An overcommitting system would grant more than it has, and kill the process on first use.
  if (huge && capacity / sysconf(_SC_PAGESIZE) > static_cast<size_t>(sysconf(_SC_PHYS_PAGES))) {
    return nullptr;
  }
  void* memory = nullptr;
  const size_t bytes = sizeof(Block) + capacity;
  if (posix_memalign(&memory, huge ? kHugePageBytes : alignof(Block), bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  close_cache_at_thread_exit();
  return new (memory) Block{capacity};
}

}  // namespace

void* take_block(size_t bytes) {
  const size_t capacity = std::max(bytes, kMinCapacity);
  Block* block = reuse(capacity);
  if (!block) block = allocate(capacity);
  if (!block) {
    cache.clear();
    block = allocate(capacity);
  }
  if (!block) return nullptr;
  ASAN_POISON_MEMORY_REGION(block + 1, block->capacity);
  ASAN_UNPOISON_MEMORY_REGION(block + 1, bytes);
  return block + 1;
}

void give_back_block(void* data) {
  Cache& mine = cache;
  Block* block = static_cast<Block*>(data) - 1;
  ASAN_POISON_MEMORY_REGION(data, block->capacity);
  if (mine.closed || block->capacity > kRetainedBytesLimit) return free(block);
  if (mine.count == kBlocksPerThread) free(mine.remove(0));
  while (!reserve(block->counted_bytes())) {
    if (mine.count == 0) return free(block);
    free(mine.remove(0));
  }
  mine.blocks[mine.count++] = block;
}

size_t retained_bytes() { return retained; }

}  // namespace sl::runtime

#endif
