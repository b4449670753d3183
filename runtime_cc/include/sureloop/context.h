// What a running body asks of the runtime: threads, temporaries and failure reports. Requests go
// through function pointers, so a kernel's shared object needs none of the runtime's symbols.
// Nothing here may be left out of line, or a linker could give SSE2 code the copy made for AVX-512.
#pragma once

#include <initializer_list>

#include "sureloop/abi.h"

namespace sl {

// A place where a kernel can fail.
struct Site {
  sl_status status;  // SL_GUARD_ERROR, or SL_CONTRACT_ERROR for a precondition.
  const char* file;  // Empty where the kernel as a whole fails.
  int line;
  const char* message;
  const char* names[8] = {};  // Of the values that are passed to fail().
  // Only Python reads these: the classes of the exception, and how to make its arguments, or the
  // text that is printed, from the values. See capture/reports.py.
  const char* errors = "";
  const char* recipe = "";
};

// A number in a failure report. Narrower integers and bool promote to int.
struct Reported {
  enum class Kind { kSigned, kUnsigned, kFloat, kDouble };

  [[gnu::always_inline]] Reported(int value) : kind(Kind::kSigned), as_signed(value) {}
  [[gnu::always_inline]] Reported(long value) : kind(Kind::kSigned), as_signed(value) {}
  [[gnu::always_inline]] Reported(long long value) : kind(Kind::kSigned), as_signed(value) {}
  [[gnu::always_inline]] Reported(unsigned value) : kind(Kind::kUnsigned), as_unsigned(value) {}
  [[gnu::always_inline]] Reported(unsigned long value)
      : kind(Kind::kUnsigned), as_unsigned(value) {}
  [[gnu::always_inline]] Reported(unsigned long long value)
      : kind(Kind::kUnsigned), as_unsigned(value) {}
  [[gnu::always_inline]] Reported(float value) : kind(Kind::kFloat), as_float(value) {}
  [[gnu::always_inline]] Reported(double value) : kind(Kind::kDouble), as_double(value) {}

  Kind kind;
  union {
    int64_t as_signed;
    uint64_t as_unsigned;
    float as_float;
    double as_double;
  };
};

struct Context;
using RangeFunction = sl_status (*)(const void* closure, int64_t begin, int64_t end);

struct Allocation {
  void* data;  // Null after a failure.
  sl_status status;
};

// An array that a routine hands to Python. Its strides count cells, or the parts of complex ones.
struct Lent {
  const void* first;
  char kind;  // As in NumPy, but a complex array is of kind c, and has its parts along one more
              // axis.
  int item_size, rank;
  const int64_t *lengths, *strides;
};

struct Services {
  sl_status (*fail)(Context*, const Site&, std::initializer_list<Reported>) noexcept;
  sl_status (*run_parallel)(Context*, int64_t count, double work, RangeFunction,
                            const void* closure) noexcept;
  Allocation (*allocate)(Context*, const char* name, size_t item_size,
                         std::initializer_list<int64_t> extents) noexcept;
  void (*release)(Context*, void* data) noexcept;
  // Each {} in the site's message takes a value, and may hold a format for printf, or b for a bool.
  sl_status (*print)(Context*, const Site&, std::initializer_list<Reported>) noexcept;
  // The lowest address that the calling thread's frames may reach.
  uintptr_t (*stack_limit)() noexcept;
  // As run_parallel, for a few long tasks that may start others.
  sl_status (*run_tasks)(Context*, int64_t count, RangeFunction, const void* closure) noexcept;
  // Has Python run a routine, and sets the status. False if the caller is not Python.
  bool (*run_in_python)(Context*, const char* name, std::initializer_list<Lent>,
                        sl_status*) noexcept;
  // Not SL_OK once the call is to stop, as after Ctrl-C or another thread's failure.
  sl_status (*poll)(Context*) noexcept;
};

// One call in progress. Its tasks share it.
struct Context {
  const Services* services;
  void* stream = nullptr;  // Where a device's work is queued. CPU kernels ignore it.
};

// Records a failure and returns its status. When several threads fail, the first is reported.
template <class... Values>
[[gnu::cold, gnu::noinline, nodiscard]] static sl_status fail(Context* ctx, const Site& site,
                                                              Values... values) {
  static_assert(sizeof...(Values) <= 8, "a site names at most 8 values");
  return ctx->services->fail(ctx, site, {Reported(values)...});
}

// C++ may delete a loop that has no effect, even an endless one. This is an effect that costs
// nothing.
#ifdef __CUDACC__
__host__ __device__
#endif
    inline void keep_looping() {
  __asm__ volatile("");
}

// Counts operations, so that long work polls now and then, and short work never does.
class Fuel {
 public:
  static constexpr int64_t kTank = 1 << 16;

  [[gnu::always_inline]] bool lasts(int64_t operations) { return (left_ -= operations) >= 0; }

  [[gnu::always_inline]] sl_status burn(Context* ctx, int64_t operations) {
    if (lasts(operations)) [[likely]]
      return SL_OK;
    left_ = kTank;
    return poll(ctx);
  }

  // For loops that leave the polling to one around them.
  [[gnu::always_inline]] void spend(int64_t operations) { left_ -= operations; }

  [[gnu::always_inline]] void charge(int64_t start, int64_t stop, int64_t operations) {
    if (start < stop) left_ -= uint32_t(uint64_t(stop) - uint64_t(start)) * operations;
  }

  // Where a strip of at most so many iterations ends. `start` is below `stop`.
  [[gnu::always_inline]] static int64_t strip_end(int64_t start, int64_t stop, int64_t most) {
    return uint64_t(stop) - uint64_t(start) > uint64_t(most) ? start + most : stop;
  }

 private:
  // Cold, so that registers are saved around this call, and not in the loop.
  [[gnu::cold, gnu::noinline]] static sl_status poll(Context* ctx) {
    return ctx->services->poll(ctx);
  }

  int64_t left_ = kTank;
};

// Below this many operations, handing work to other threads costs about what it saves.
inline constexpr double kMinParallelWork = 32768;

// Calls `body(begin, end)`, which returns a status, on disjoint ranges that cover [0, count).
// `work` estimates the whole loop's cost in simple scalar operations. No range starts after a
// failure, and a loop inside one that was spread over threads runs serially.
template <class Body>
[[nodiscard]] inline sl_status parallel_for(Context* ctx, int64_t count, double work,
                                            const Body& body) {
  struct Erased {
    static sl_status run(const void* closure, int64_t begin, int64_t end) {
      // No store can alias a local copy, so its captures stay in registers.
      const Body local = *static_cast<const Body*>(closure);
      return local(begin, end);
    }
  };
  if (count <= 0) return SL_OK;
  if (work < kMinParallelWork) return Erased::run(&body, 0, count);
  return ctx->services->run_parallel(ctx, count, work, Erased::run, &body);
}

template <class Body>
[[nodiscard]] inline sl_status run_tasks(Context* ctx, int64_t count, const Body& body) {
  const RangeFunction run = [](const void* closure, int64_t begin, int64_t end) {
    return (*static_cast<const Body*>(closure))(begin, end);
  };
  return ctx->services->run_tasks(ctx, count, run, &body);
}

// Whether the stack has room for a frame of so many bytes, below the caller's own.
[[gnu::always_inline]] inline bool has_stack(uintptr_t limit, uintptr_t bytes) {
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) > limit + bytes;
}

// An uninitialised, 64-byte aligned temporary. Test it before use:
//
//   sl::Scratch<float> rows(ctx, "rows", {n + 2, m});
//   if (!rows) return rows.status();
template <class T>
class Scratch {
 public:
  [[gnu::always_inline]] Scratch(Context* ctx, const char* name,
                                 std::initializer_list<int64_t> extents)
      : ctx_(ctx), allocation_(ctx->services->allocate(ctx, name, sizeof(T), extents)) {
    for (int64_t extent : extents) bytes_ *= static_cast<size_t>(extent);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  [[gnu::always_inline]] ~Scratch() {
    if (*this) ctx_->services->release(ctx_, allocation_.data);
  }

  explicit operator bool() const { return allocation_.data != nullptr; }
  sl_status status() const { return allocation_.status; }
  T* data() const { return static_cast<T*>(__builtin_assume_aligned(allocation_.data, 64)); }
  void fill_with_zeros() const { __builtin_memset(allocation_.data, 0, bytes_); }

 private:
  friend class Slot;

  Context* ctx_;
  Allocation allocation_;
  size_t bytes_ = sizeof(T);
};

// Owns the cells of an array that outlives the block that made it, or none.
class Slot {
 public:
  [[gnu::always_inline]] explicit Slot(Context* ctx) : ctx_(ctx) {}
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  [[gnu::always_inline]] ~Slot() { clear(); }

  template <class T>
  [[gnu::always_inline]] T* data() const {
    return static_cast<T*>(__builtin_assume_aligned(data_, 64));
  }

  [[gnu::always_inline]] void clear() {
    if (data_) ctx_->services->release(ctx_, data_);
    data_ = nullptr;
  }

  [[gnu::always_inline]] void take(Slot& other) { take_from(other.data_); }

  template <class T>
  [[gnu::always_inline]] void take(Scratch<T>& other) {
    take_from(other.allocation_.data);
  }

  // For cells on the stack.
  template <class T>
  [[gnu::always_inline]] sl_status copy(const char* name, const T* cells, int64_t count) {
    Scratch<T> made(ctx_, name, {count});
    if (!made) return made.status();
    __builtin_memcpy(made.data(), cells, count * sizeof(T));
    take(made);
    return SL_OK;
  }

 private:
  [[gnu::always_inline]] void take_from(void*& other) {
    clear();
    data_ = other;
    other = nullptr;
  }

  Context* ctx_;
  void* data_ = nullptr;
};

}  // namespace sl
