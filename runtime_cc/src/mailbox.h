#pragma once

#include <sched.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace sl::runtime {

// The state that one worker shares with whichever caller holds the pool. Waiting on it spins
// briefly and then sleeps, and a change costs a system call only if the other side sleeps.
class alignas(128) Mailbox {
 public:
  enum State : unsigned { kIdle, kOffered, kWorking };

  void set(State state) {
    if (state_.exchange(state) & kSleeper) {
      const std::lock_guard lock(mutex_);
      changed_.notify_all();
    }
  }

  // Nobody sleeps on kOffered, so there is no one to wake.
  bool settle_offer(State outcome) {
    unsigned expected = kOffered;
    return state_.compare_exchange_strong(expected, outcome);
  }

  void wait_while(State state) {
    sleep_while(state, [&](auto& lock, auto has_changed) { changed_.wait(lock, has_changed); });
  }

  // Whether the state changed in time.
  bool wait_while(State state, std::chrono::milliseconds most) {
    sleep_while(state, [&](auto& lock, auto changed) { changed_.wait_for(lock, most, changed); });
    return (state_.load() & ~kSleeper) != state;
  }

 private:
  static constexpr unsigned kSleeper = 4;
  // Long enough to bridge the gap between a Python loop's calls.
  static constexpr std::chrono::microseconds kSpinTime{200};

  template <class Sleep>
  void sleep_while(State state, Sleep sleep) {
    if (spin_while(state)) return;
    std::unique_lock lock(mutex_);
    unsigned seen = state;
    if (state_.compare_exchange_strong(seen, state | kSleeper) || seen == (state | kSleeper)) {
      sleep(lock, [&] { return state_ != (state | kSleeper); });
    }
  }

  // Whether the state changed in time.
  bool spin_while(State state) const {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    do {
      for (int i = 0; i < 128; ++i) {
        if (state_.load(std::memory_order_acquire) != state) return true;
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        asm volatile("yield");
#endif
      }
      sched_yield();  // The awaited thread may need this very core.
    } while (std::chrono::steady_clock::now() < deadline);
    return false;
  }

  std::atomic<unsigned> state_ = kIdle;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace sl::runtime
