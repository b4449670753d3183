#pragma once

#include <stddef.h>
#include <stdint.h>

#include <mutex>

namespace sl::runtime {

inline constexpr size_t kScratchAlignment = 64;

// Hands out the caller's own scratch memory, first fit, to the threads of one call.
class Arena {
 public:
  Arena(void* memory, size_t size) : memory_(static_cast<char*>(memory)), size_(size) {}

  explicit operator bool() const { return memory_ != nullptr; }
  size_t size() const { return size_; }

  // Null if there is no room.
  void* allocate(size_t bytes);
  void release(void* data);

 private:
  // Precedes each live block. The list is in address order.
  struct alignas(kScratchAlignment) Header {
    Header* next;
    size_t end;  // As an offset into the memory.
  };

#ifdef SL_SERIAL
  struct Mutex {
    void lock() {}
    void unlock() {}
  };
#else
  using Mutex = std::mutex;
#endif

  char* memory_;
  size_t size_;
  Header* first_ = nullptr;
  Mutex mutex_;
};

}  // namespace sl::runtime
