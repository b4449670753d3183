// Each participant has a share of the iterations, which it works through in shrinking chunks
// before it helps with the others' shares. So an even loop gives a thread the same cells every
// time, and an uneven one still balances.
#ifndef SL_FREESTANDING

#include "parallel.h"

#include <alloca.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "call_state.h"
#include "float_environment.h"
#include "pool.h"
#include "thread_count.h"

namespace sl::runtime {
namespace {

constexpr double kMinWorkPerThread = kMinParallelWork / 2;
constexpr double kMinWorkPerChunk = 4096;

// Padded so that no two counters have a cache line in common.
struct Share {
  std::atomic<int64_t> next;
  int64_t end;
  char padding[112];
};

class Loop {
 public:
  Loop(CallState& call, int64_t count, double work, RangeFunction body, const void* closure,
       Share* shares, int32_t participants)
      : call_(call), body_(body), closure_(closure), shares_(shares), participants_(participants) {
    const int64_t length = count / participants;
    int64_t begin = 0;
    for (int32_t i = 0; i < participants; ++i) {
      Share* share = std::construct_at(shares + i);
      share->next.store(begin, std::memory_order_relaxed);
      share->end = begin += length + (i < count % participants);
    }
    const auto worthwhile = static_cast<int64_t>(count * (kMinWorkPerChunk / work));
    min_chunk_ = std::max<int64_t>({1, length / 32, worthwhile});
    // The first rows of a triangular loop cost two or three times the average.
    max_chunk_ = std::max(min_chunk_, length / 4);
  }

  static void participate(void* self, int32_t participant) {
    Loop& loop = *static_cast<Loop*>(self);
    const FloatEnvironment own = float_environment();
    set_float_environment(loop.environment_);
    for (int32_t i = 0; i < loop.participants_; ++i) {
      while (loop.run_chunk((participant + i) % loop.participants_)) {
      }
    }
    set_float_environment(own);
  }

  // False if the share is used up or the call has failed.
  bool run_chunk(int32_t owner) {
    Share& share = shares_[owner];
    int64_t begin = share.next.load(std::memory_order_relaxed);
    int64_t end;
    do {
      const int64_t left = share.end - begin;
      if (left == 0 || call_.status() != SL_OK) return false;
      end = begin + std::min(left, std::clamp(left / 2, min_chunk_, max_chunk_));
    } while (!share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed));
    const bool was_inside = std::exchange(inside_loop, true);
    call_.absorb(body_(closure_, begin, end));
    inside_loop = was_inside;
    return true;
  }

 private:
  CallState& call_;
  RangeFunction body_;
  const void* closure_;
  Share* shares_;
  int32_t participants_;
  int64_t min_chunk_;
  int64_t max_chunk_;
  FloatEnvironment environment_ = float_environment();
};

void run_on_pool(Loop& loop, int32_t participants) {
  // While another caller has the pool, make progress alone and keep asking for it.
  int32_t share = 0;
  while (share < participants && !try_run_on_pool(participants, Loop::participate, &loop)) {
    if (!loop.run_chunk(share)) ++share;
  }
}

}  // namespace

sl_status run_parallel(Context* ctx, int64_t count, double work, RangeFunction body,
                       const void* closure) noexcept {
  CallState& call = state_of(ctx);
  if (inside_loop) return body(closure, 0, count);
  const int threads = call.executor ? call.executor->threads : thread_count(call);
  if (call.status() != SL_OK) return call.status();
  // An estimate may be NaN. Its bits show that even under -ffast-math.
  const bool is_nan = __builtin_bit_cast(uint64_t, work) << 1 > uint64_t{0x7ff} << 53;
  if (is_nan || work < kMinParallelWork) work = kMinParallelWork;
  const auto participants = static_cast<int32_t>(
      std::min<double>(std::min<int64_t>({threads, kMaxThreads, count}), work / kMinWorkPerThread));
  if (participants <= 1) return body(closure, 0, count);

  auto* shares = static_cast<Share*>(alloca(participants * sizeof(Share)));
  Loop loop(call, count, work, body, closure, shares, participants);
  if (call.executor) {
    call.executor->run(call.executor->self, participants, Loop::participate, &loop);
  } else {
    run_on_pool(loop, participants);
  }
  return call.status();
}

}  // namespace sl::runtime

#endif
