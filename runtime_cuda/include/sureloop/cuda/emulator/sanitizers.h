// What the emulator tells the thread and address sanitizers. Without them it costs nothing.
#pragma once

#ifdef __has_feature
#define SL_HAS_FEATURE(name) __has_feature(name)
#else
#define SL_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_THREAD__) || SL_HAS_FEATURE(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);
extern "C" void __tsan_func_entry(void* caller);
extern "C" void __tsan_func_exit(void* unused);
#define SL_IF_TSAN(...) __VA_ARGS__
#else
#define SL_IF_TSAN(...)
#endif

#if defined(__SANITIZE_ADDRESS__) || SL_HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define SL_IF_ASAN(...) __VA_ARGS__
#else
#define SL_IF_ASAN(...)
#endif

#undef SL_HAS_FEATURE

namespace sl::cuda::emulator {

inline constexpr bool kWatchesRaces = false SL_IF_TSAN(|| true);
inline constexpr bool kWatchesBounds = false SL_IF_ASAN(|| true);

// Fills what a device leaves uninitialised. It makes NaN of a float, and -1 of an integer.
inline constexpr int kGarbage = 0xff;

// In spite of their names, these annotations cover writes too.
inline void stop_watching() { SL_IF_TSAN(AnnotateIgnoreReadsBegin(__FILE__, __LINE__)); }
inline void resume_watching() { SL_IF_TSAN(AnnotateIgnoreReadsEnd(__FILE__, __LINE__)); }

// The emulator's own state is written only under one of these. A lock would order the threads,
// and so hide their races.
struct Unwatched {
  Unwatched() { stop_watching(); }
  ~Unwatched() { resume_watching(); }
};

// The thread sanitizer keeps four accesses to a word, and picks the one to forget by the count of
// the newcomer's events. Threads that run the same code would each erase the one before, so each
// first gets a number of events of its own.
class Staggered {
 public:
  explicit Staggered(long turn) : events_(int(turn & 3)) {
    SL_IF_TSAN(for (int i = 0; i < events_; ++i) __tsan_func_entry(__builtin_return_address(0)));
  }
  ~Staggered() { SL_IF_TSAN(for (int i = 0; i < events_; ++i) __tsan_func_exit(nullptr)); }

 private:
  [[maybe_unused]] int events_;
};

// What a thread did before it released a signal precedes what another does after acquiring it.
struct Signal {
  void release() { SL_IF_TSAN(__tsan_release(this)); }
  void acquire() { SL_IF_TSAN(__tsan_acquire(this)); }
};

}  // namespace sl::cuda::emulator
