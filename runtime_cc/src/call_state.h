#pragma once

#include <atomic>

#include "arena.h"
#include "message.h"
#include "sureloop/context.h"

namespace sl::runtime {

// The runtime's side of a Context: one call's resources and its first failure.
class CallState : public Context {
 public:
  explicit CallState(const char* kernel_name, const sl_context* resources = nullptr);

  // Records the failure unless there is one already. Returns the status of the first.
  template <class... Parts>
  [[gnu::cold, gnu::noinline]] sl_status fail_with_text(sl_status status, const Parts&... parts) {
    sl_status first = SL_OK;
    if (!status_.compare_exchange_strong(first, status)) return first;
    message_.add(parts...);
    return status;
  }

  // The same, after the kernel's name.
  template <class... Parts>
  sl_status fail(sl_status status, const Parts&... parts) {
    return fail_with_text(status, kernel_name_, ": ", parts...);
  }

  template <class... Parts>
  sl_status refuse(const Parts&... parts) {
    return fail(SL_CONTRACT_ERROR, parts...);
  }

  // Takes what a body returned, and makes sure that a failure has a message.
  sl_status absorb(sl_status returned) {
    return returned == SL_OK ? status() : fail(returned, "failed with status ", returned);
  }

  sl_status status() const { return status_.load(std::memory_order_relaxed); }
  // The status, after asking whether the call is to stop.
  sl_status poll() {
    if (is_interrupted && status() == SL_OK && is_interrupted())
      fail(SL_GUARD_ERROR, "interrupted");
    return status();
  }
  // Only valid once the call's tasks have ended.
  const Message& message() const { return message_; }

  // Records a guard's failure, unless there is one already.
  sl_status fail_at(const Site& where, std::initializer_list<Reported> values);

  const sl_executor* const executor;
  Arena arena;
  // Any of the call's threads may ask.
  bool (*is_interrupted)() = nullptr;
  // Prints in the runtime's place. It returns false once it has failed.
  bool (*printer)(const Site&, std::initializer_list<Reported>) = nullptr;
  // Runs a routine with NumPy, likewise.
  bool (*python)(const char* name, std::initializer_list<Lent>) = nullptr;
  std::atomic<bool> has_asked_python = false;

  // What Python needs of the first failure, if that is at a line of the source.
  struct {
    const char *file = nullptr, *errors, *recipe;
    int line, count;
    int64_t values[8];
  } failure;

 private:
  const char* kernel_name_;
  std::atomic<sl_status> status_ = SL_OK;
  Message message_;
};

// A float's are those of a double.
int64_t bits_of(Reported value);

inline CallState& state_of(Context* ctx) { return *static_cast<CallState*>(ctx); }

}  // namespace sl::runtime
