#ifndef SL_SERIAL

#include "pool.h"

#include <pthread.h>
#include <signal.h>

#include <algorithm>
#include <memory>
#include <new>

#include "mailbox.h"
#include "thread_count.h"

namespace sl::runtime {
namespace {

constexpr std::chrono::milliseconds kPollInterval{20};

struct Worker {
  Mailbox mailbox;
  int32_t participant = 0;
  Task task = nullptr;
  void* closure = nullptr;
};

void* serve(void* argument) {
  Worker& worker = *static_cast<Worker*>(argument);
#ifdef __linux__
  pthread_setname_np(pthread_self(), "sureloop");
#endif
  unpin_this_thread();
  for (;;) {
    worker.mailbox.wait_while(Mailbox::kIdle);
    if (!worker.mailbox.settle_offer(Mailbox::kWorking)) continue;
    worker.task(worker.closure, worker.participant);
    worker.mailbox.set(Mailbox::kIdle);
  }
}

// Null if the system has no thread to give.
Worker* start_worker(int32_t participant) {
  std::unique_ptr<Worker> worker(new (std::nothrow) Worker);
  if (!worker) return nullptr;
  worker->participant = participant;
  // The application's signals belong on its own threads. Faults still reach its handlers.
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPROF}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  pthread_t thread;
  const int error = pthread_create(&thread, nullptr, serve, worker.get());
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (error) return nullptr;
  pthread_detach(thread);
  return worker.release();
}

// None of this is ever destroyed, so exit neither waits for a worker nor pulls memory from under
// one.
std::atomic<bool> busy = false;
Worker* workers[kMaxThreads];
int32_t started = 0;

// A child has none of the workers, nor the thread that may have held the pool.
[[maybe_unused]] const int pool_at_fork = pthread_atfork(nullptr, nullptr, [] {
  started = 0;
  busy = false;
});

}  // namespace

bool try_run_on_pool(CallState& call, int32_t count, Task task, void* closure) {
  if (busy.exchange(true, std::memory_order_acquire)) return false;
  while (started < count - 1 && (workers[started] = start_worker(started + 1))) ++started;
  const int32_t offers = std::min(started, count - 1);
  for (int32_t i = 0; i < offers; ++i) {
    workers[i]->task = task;
    workers[i]->closure = closure;
    workers[i]->mailbox.set(Mailbox::kOffered);
  }
  task(closure, 0);
  for (int32_t i = 0; i < offers; ++i) {
    Mailbox& mailbox = workers[i]->mailbox;
    if (mailbox.settle_offer(Mailbox::kIdle)) continue;
    while (!mailbox.wait_while(Mailbox::kWorking, kPollInterval)) call.poll();
  }
  busy.store(false, std::memory_order_release);
  return true;
}

}  // namespace sl::runtime

#endif
