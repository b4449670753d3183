// Each participant has a share of the iterations, which it works through in shrinking chunks
// before it helps with the others' shares. So an even loop gives a thread the same cells every
// time, and an uneven one still balances.
#ifndef SL_SERIAL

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
constexpr double kMaxWorkPerChunk = 1 << 24;  // A call can be stopped between chunks.
constexpr double kMaxChunks = 1 << 16;

int64_t longest_chunk(int64_t count, double work) {
  if (work <= kMaxWorkPerChunk) return count;
  // An estimate can be far too high, and then chunks would cost more than their work.
  return static_cast<int64_t>(count * std::max(kMaxWorkPerChunk / work, 1.0 / kMaxChunks)) + 1;
}

sl_status run_alone(CallState& call, int64_t count, double work, RangeFunction body,
                    const void* closure) {
  const int64_t longest = longest_chunk(count, work);
  sl_status status = SL_OK;
  for (int64_t begin = 0, end; begin < count && !status; begin = end) {
    end = begin + std::min(longest, count - begin);
    if (!(status = call.poll())) status = body(closure, begin, end);
  }
  return status;
}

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
    max_chunk_ = std::min(std::max(min_chunk_, length / 4), longest_chunk(count, work));
    min_chunk_ = std::min(min_chunk_, max_chunk_);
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
      if (left == 0 || call_.poll() != SL_OK) return false;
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

void run_on_pool(CallState& call, Loop& loop, int32_t participants) {
  // While another caller has the pool, make progress alone and keep asking for it.
  int32_t share = 0;
  while (share < participants && !try_run_on_pool(call, participants, Loop::participate, &loop)) {
    if (!loop.run_chunk(share)) ++share;
  }
}

}  // namespace

sl_status run_parallel(Context* ctx, int64_t count, double work, RangeFunction body,
                       const void* closure) noexcept {
  CallState& call = state_of(ctx);
  const int threads = inside_loop ? 1 : threads_for_work(call);
  if (call.status() != SL_OK) return call.status();
  // An estimate may be NaN. Its bits show that even under -ffast-math.
  const bool is_nan = __builtin_bit_cast(uint64_t, work) << 1 > uint64_t{0x7ff} << 53;
  if (is_nan || work < kMinParallelWork) work = kMinParallelWork;
  const auto participants = static_cast<int32_t>(
      std::min<double>(std::min<int64_t>({threads, kMaxThreads, count}), work / kMinWorkPerThread));
  if (participants <= 1) return run_alone(call, count, work, body, closure);

  auto* shares = static_cast<Share*>(alloca(participants * sizeof(Share)));
  Loop loop(call, count, work, body, closure, shares, participants);
  if (call.executor) {
    call.executor->run(call.executor->self, participants, Loop::participate, &loop);
  } else {
    run_on_pool(call, loop, participants);
  }
  return call.status();
}

}  // namespace sl::runtime

#endif
