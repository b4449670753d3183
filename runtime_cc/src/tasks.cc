// Fork and join. The outermost block of tasks takes the pool, whose threads serve one queue until
// that block is done. A block inside a task adds to the queue, and its thread helps until the block
// is done too. Below a few levels there are tasks enough, and the rest run in order.
#ifndef SL_SERIAL

#include <sched.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "call_state.h"
#include "float_environment.h"
#include "parallel.h"
#include "pool.h"
#include "thread_count.h"

namespace sl::runtime {
namespace {

struct Group {
  RangeFunction body;
  const void* closure;
  int64_t count;
  int depth;
  int64_t started = 0;
  std::atomic<int64_t> finished = 0;
  Group* older = nullptr;
};

class Queue;
thread_local Queue* current_queue = nullptr;
thread_local int current_depth = 0;

class Queue {
 public:
  Queue(CallState& call, Group& first, int threads)
      : call_(call),
        first_(first),
        newest_(&first),
        depth_limit_(std::bit_width(0u + threads) + 3) {}

  static void participate(void* self, int32_t) {
    Queue& queue = *static_cast<Queue*>(self);
    const FloatEnvironment own = float_environment();
    set_float_environment(queue.environment_);
    const bool was_inside = std::exchange(inside_loop, true);
    Queue* outer = std::exchange(current_queue, &queue);
    queue.help_until_done(queue.first_);
    current_queue = outer;
    inside_loop = was_inside;
    set_float_environment(own);
  }

  // A signal's handler may start another call on this thread.
  bool takes_more(const Context* ctx) const {
    return ctx == &call_ && current_depth < depth_limit_;
  }

  void run(Group& group) {
    {
      const std::lock_guard lock(mutex_);
      group.older = newest_.exchange(&group);
    }
    help_until_done(group);
  }

 private:
  void help_until_done(Group& own) {
    while (own.finished.load(std::memory_order_acquire) < own.count) {
      if (!run_one(own)) call_.poll(), sched_yield();
    }
  }

  // Its own task if one is left, or else the oldest, which is likely to be the largest. Never one
  // of a lesser depth, so that a waiting thread's stack grows no more than the program's would.
  bool run_one(Group& own) {
    if (!newest_.load(std::memory_order_relaxed)) return false;
    std::unique_lock lock(mutex_);
    Group *chosen = nullptr, *newer = nullptr;
    for (Group *group = newest_, *before = nullptr; group && chosen != &own; group = group->older) {
      if (group->depth >= own.depth) chosen = group, newer = before;
      before = group;
    }
    if (!chosen) return false;
    const int64_t task = chosen->started++;
    if (chosen->started == chosen->count) {
      newer ? void(newer->older = chosen->older) : newest_.store(chosen->older);
    }
    lock.unlock();
    const int outer = std::exchange(current_depth, chosen->depth + 1);
    if (call_.status() == SL_OK) call_.absorb(chosen->body(chosen->closure, task, task + 1));
    current_depth = outer;
    chosen->finished.fetch_add(1, std::memory_order_release);
    return true;
  }

  CallState& call_;
  Group& first_;
  std::atomic<Group*> newest_;  // Of those with a task that has not started.
  const int depth_limit_;
  std::mutex mutex_;
  FloatEnvironment environment_ = float_environment();
};

}  // namespace

sl_status run_tasks(Context* ctx, int64_t count, RangeFunction body, const void* closure) noexcept {
  if (count <= 0) return SL_OK;
  if (count == 1 || (current_queue ? !current_queue->takes_more(ctx) : inside_loop)) {
    return body(closure, 0, count);
  }
  CallState& call = state_of(ctx);
  Group group = {body, closure, count, current_depth};
  if (current_queue) {
    current_queue->run(group);
    return call.status();
  }
  const int threads = threads_for_work(call);
  if (threads <= 1) return call.status() == SL_OK ? body(closure, 0, count) : call.status();
  const int32_t participants = std::min(threads, kMaxThreads);
  Queue queue(call, group, participants);
  if (call.executor) {
    call.executor->run(call.executor->self, participants, Queue::participate, &queue);
  } else if (!try_run_on_pool(call, participants, Queue::participate, &queue)) {
    Queue::participate(&queue, 0);
  }
  return call.status();
}

}  // namespace sl::runtime

#endif
