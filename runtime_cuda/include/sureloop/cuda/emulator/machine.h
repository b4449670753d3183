// Runs a launch on the calling thread, one block after another. A worker runs the block's threads
// as plain calls, and only when one of them must wait does another worker take over the rest.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "sureloop/cuda/emulator/fiber.h"
#include "sureloop/cuda/emulator/memory.h"
#include "sureloop/cuda/emulator/pending_copies.h"
#include "sureloop/cuda/types.h"

namespace sl::cuda::emulator {

struct Machine;

struct Worker {
  Machine* machine;
  int thread;  // Its number in the block.
  int place[3];
  bool is_busy;
  Signal signal;
  Worker* next;  // Among the idle, or the ready.
  PendingCopies copies;
  Fiber fiber;
};

inline thread_local Worker* running;
inline thread_local char fault_text[256];

// `count` threads from `first` on. Of a warp, only `lanes`.
struct Group {
  bool has(int offset) const { return lanes >> offset % kWarpSize & 1; }
  int size() const { return lanes == kWholeWarp ? count : __builtin_popcount(lanes); }
  bool operator==(const Group&) const = default;

  int first;
  int count;
  u32 lanes = kWholeWarp;
};

// Works on what each member of a group brought, which lies at its offset from the first.
using Action = void (*)(void* const* parcels, Group group);

// What all of a group must do together. They must agree on the action and the line.
struct Operation {
  const char* name;
  int line;
  bool orders_memory;
  Action action;
};

// An operation that only some of its group have reached.
struct Meeting {
  Operation operation;
  Group group;
  int arrived;
  Meeting* next;
};

// Zeroed memory is an idle machine.
struct Machine {
  // Whether it ended without a fault, which fault_text otherwise describes.
  bool run(const detail::Launch& launch, void (*kernel)(const void*), const void* arguments) {
    const Unwatched unwatched;
    shape = launch, kernel_ = kernel, arguments_ = arguments;
    size = int(shape.threads.x * shape.threads.y * shape.threads.z);
    has_fault_ = false, blocks_run_ = 0;
    started_.release();
    const auto [width, height, depth] = shape.blocks;
    for (block[2] = 0; block[2] < depth && !has_fault_; ++block[2]) {
      for (block[1] = 0; block[1] < height && !has_fault_; ++block[1]) {
        for (block[0] = 0; block[0] < width && !has_fault_; ++block[0]) run_block();
      }
    }
    ended_.acquire();
    return !has_fault_;
  }

  void wake(Worker* worker) {
    worker->next = nullptr;
    (ready_ ? last_ready_->next : ready_) = worker;
    last_ready_ = worker;
  }

  // Ends the launch once the running thread, if any, pauses.
  template <class... Values>
  [[gnu::cold]] void record_fault(const char* format, Values... values) {
    const int length = snprintf(fault_text, sizeof fault_text, "in block (%ld, %ld, %ld), ",
                                block[0], block[1], block[2]);
    snprintf(fault_text + length, sizeof fault_text - length, format, values...);
    has_fault_ = true;
  }

  void destroy() {
    for (Worker* worker : workers_) {
      if (worker) worker->fiber.destroy(), worker->copies.destroy(), free(worker);
    }
  }

  detail::Launch shape;
  int size;  // Of a block.
  i64 block[3];
  SharedMemory shared;
  Meeting* meetings;
  Worker* waiting[kMaxThreads];
  void* parcels[kMaxThreads];
  Machine* next_spare;

 private:
  static void work() {
    Worker& worker = *running;
    worker.fiber.enter();
    for (;; worker.fiber.pause()) worker.machine->run_threads(worker);
  }

  void run_threads(Worker& worker) {
    worker.is_busy = true;
    do {
      worker.thread = next_thread_++;
      for (int axis = 0; axis < 3; ++axis) worker.place[axis] = next_place_[axis];
      if (++next_place_[0] == shape.threads.x) {
        next_place_[0] = 0;
        if (++next_place_[1] == shape.threads.y) next_place_[1] = 0, ++next_place_[2];
      }
      worker.copies.forget();
      const Staggered staggered(blocks_run_ + worker.thread);
      started_.acquire();
      resume_watching();
      kernel_(arguments_);
      stop_watching();
      ended_.release();
    } while (!kWatchesRaces && next_thread_ < size);
    worker.is_busy = false;
    worker.next = idle_;
    idle_ = &worker;
  }

  // The thread sanitizer takes all that one worker does to be in order. So there each thread of a
  // block gets its own, and blocks take turns at a few such crews, which are slow to make.
  Worker* worker_for_next_thread() {
    if constexpr (kWatchesRaces) {
      const int crews = size > 64 ? 3 : 128 / size | 1;
      return worker_at(int(blocks_run_ % crews) * size + next_thread_);
    }
    if (!idle_) return worker_at(worker_count_);
    Worker* worker = idle_;
    idle_ = worker->next;
    return worker;
  }

  Worker* worker_at(int number) {
    if (workers_[number]) return workers_[number];
    auto* worker = static_cast<Worker*>(calloc(1, sizeof(Worker)));
    if (!worker || !worker->fiber.create(work, number)) return free(worker), nullptr;
    worker->machine = this;
    ++worker_count_;
    return workers_[number] = worker;
  }

  void run_block() {
    next_thread_ = next_place_[0] = next_place_[1] = next_place_[2] = 0;
    while (!has_fault_ && (ready_ || next_thread_ < size)) {
      Worker* worker = ready_ ? ready_ : worker_for_next_thread();
      if (ready_) ready_ = worker->next;
      running = worker;
      worker ? worker->fiber.resume() : record_fault("%s", "the host has no room for a stack");
    }
    if (meetings && !has_fault_) {
      record_fault("only %d of the %d threads from thread %d on reach %s", meetings->arrived,
                   meetings->group.size(), meetings->group.first, meetings->operation.name);
    }
    if (has_fault_) abandon_threads();
    shared.clear();
    ++blocks_run_;
  }

  void abandon_threads() {
    meetings = nullptr, ready_ = idle_ = nullptr;
    for (Worker* worker : workers_) {
      if (!worker) continue;
      if (worker->is_busy) worker->fiber.restart(work);
      worker->is_busy = false;
      worker->next = idle_;
      idle_ = worker;
    }
  }

  void (*kernel_)(const void*);
  const void* arguments_;
  bool has_fault_;
  Signal started_, ended_;
  i64 blocks_run_;
  int next_thread_, next_place_[3];
  Worker *idle_, *ready_, *last_ready_;
  int worker_count_;
  Worker* workers_[3 * kMaxThreads];
};

template <class... Values>
[[noreturn, gnu::cold]] void fault_while_unwatched(const char* format, Values... values) {
  running->machine->record_fault(format, values...);
  running->fiber.pause();
  __builtin_unreachable();
}

// Ends the launch with an error, where a device would do something undefined.
template <class... Values>
[[noreturn, gnu::cold]] void fault(const char* format, Values... values) {
  stop_watching();
  fault_while_unwatched(format, values...);
}

}  // namespace sl::cuda::emulator
