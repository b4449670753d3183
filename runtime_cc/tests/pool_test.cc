#include <fenv.h>
#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "runtime_cc/src/cpu_quota.h"
#include "runtime_cc/src/thread_count.h"
#include "support.h"

namespace {

using sl::runtime::set_thread_count;
using sl::runtime::thread_count;

sl_status succeed(int64_t) { return SL_OK; }

// The counts are not atomic, so the thread sanitizer also checks the pool's ordering.
void check_covers(sl::Context* ctx, int64_t count, double work = kHeavyWork) {
  std::vector<int> visits(count);
  CHECK(SL_OK == sl::parallel_for(ctx, count, work, [&](int64_t begin, int64_t end) {
          CHECK(0 <= begin && begin < end && end <= count);
          for (int64_t i = begin; i < end; ++i) ++visits[i];
          return SL_OK;
        }));
  for (int seen : visits) CHECK(seen == 1);
}

void check_in_order_here(sl::Context* ctx, double work) {
  const auto caller = std::this_thread::get_id();
  int64_t done = 0, ranges = 0;
  CHECK(SL_OK == sl::parallel_for(ctx, 1000, work, [&](int64_t begin, int64_t end) {
          CHECK(begin == done && end > begin && std::this_thread::get_id() == caller);
          done = end;
          ++ranges;
          return SL_OK;
        }));
  // Heavy work comes in chunks, between which the call can be stopped.
  CHECK(done == 1000 && (ranges > 1) == (work == kHeavyWork));
}

TEST(every_iteration_runs_once) {
  CallState call("k");
  for (int threads : {1, 2, 3, 7}) {
    set_thread_count(threads);
    for (int64_t count : {0, 1, 2, 3, 7, 8, 129, 10007}) {
      for (double work : {0.0, sl::kMinParallelWork, 1e5, kHeavyWork, HUGE_VAL, nan("")}) {
        check_covers(&call, count, work);
      }
    }
  }
}

TEST(the_largest_count_is_split_without_overflow) {
  CallState call("k");
  std::atomic<int64_t> total = 0;
  CHECK(SL_OK == sl::parallel_for(&call, INT64_MAX, 1e19, [&](int64_t begin, int64_t end) {
          total += end - begin;
          return SL_OK;
        }));
  CHECK(total == INT64_MAX);
}

TEST(small_work_stays_on_the_caller) {
  CallState call("k");
  check_in_order_here(&call, sl::kMinParallelWork - 1);
  set_thread_count(1);
  check_in_order_here(&call, kHeavyWork);
}

TEST(workers_persist_and_wake_from_sleep) {
  CallState call("k");
  static thread_local int loops_joined;
  for (int round = 1; round <= 5; ++round) {
    CHECK(SL_OK == on_every_thread(&call, [&](int64_t) {
            CHECK(++loops_joined == round);
            return SL_OK;
          }));
    usleep(3000);
  }
}

TEST(a_nested_loop_runs_serially) {
  CallState call("k");
  CHECK(SL_OK == on_every_thread(&call, [&](int64_t) {
          check_in_order_here(&call, kHeavyWork);
          CallState other_call("callee");
          check_in_order_here(&other_call, kHeavyWork);
          return SL_OK;
        }));
  CHECK(SL_OK == on_every_thread(&call, succeed));
}

TEST(a_loop_of_one_iteration_leaves_the_threads_to_its_body) {
  CallState call("k");
  CHECK(SL_OK == sl::parallel_for(&call, 1, kHeavyWork, [&](int64_t, int64_t) {
          return on_every_thread(&call, succeed);
        }));
}

TEST(concurrent_callers_all_finish) {
  std::vector<std::jthread> callers;
  for (int i = 0; i < 5; ++i) {
    callers.emplace_back([i] {
      CallState call("k");
      for (int round = 0; round < 200; ++round) check_covers(&call, 50 + round + i);
    });
  }
}

// Runs `action` while another thread's loop occupies the pool.
template <class Action>
void while_the_pool_is_held(const Action& action) {
  std::atomic<bool> held = false, done = false;
  std::jthread holder([&] {
    CallState call("holder");
    CHECK(SL_OK == on_every_thread(&call, [&](int64_t) {
            held = true;
            wait_until([&] { return done.load(); });
            return SL_OK;
          }));
  });
  wait_until([&] { return held.load(); });
  action();
  done = true;
}

TEST(a_caller_does_not_wait_for_a_busy_pool) {
  while_the_pool_is_held([] {
    CallState call("k");
    check_covers(&call, 1000);
  });
}

TEST(one_of_several_failures_is_reported_whole) {
  static constexpr sl::Site sites[] = {{SL_GUARD_ERROR, "k.py", 1, "even", {"half"}},
                                       {SL_GUARD_ERROR, "k.py", 2, "odd", {"half"}}};
  for (int round = 0; round < 20; ++round) {
    CallState call("k");
    CHECK(SL_GUARD_ERROR == on_every_thread(&call, [&](int64_t i) {
            return sl::fail(&call, sites[i % 2], i % 2 / 2.0);
          }));
    const std::string_view text = call.message().c_str();
    CHECK(text == "k.py:1: even (half = 0.0)" || text == "k.py:2: odd (half = 0.5)");
  }
}

TEST(no_range_starts_after_a_failure) {
  CallState call("k");
  std::atomic<int> ranges = 0;
  const auto body = [&](int64_t begin, int64_t) -> sl_status {
    ++ranges;
    if (begin == 0) return SL_MEMORY_ERROR;
    wait_until([&] { return call.status() != SL_OK; });
    return SL_OK;
  };
  CHECK(SL_MEMORY_ERROR == sl::parallel_for(&call, 100000, kHeavyWork, body));
  CHECK(ranges <= kThreads);
  CHECK_TEXT(call.message().c_str(), "k: failed with status 3");
  CallState next("k");
  CHECK(SL_OK == on_every_thread(&next, succeed));
}

TEST(workers_round_as_the_caller_does) {
  CallState call("k");
  for (int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    fesetround(mode);
    CHECK(SL_OK == on_every_thread(&call, [&](int64_t) {
            volatile double one = 1;
            CHECK((one + 1e-30 > 1) == (mode == FE_UPWARD));
            return SL_OK;
          }));
  }
}

TEST(an_executor_replaces_the_pool) {
  int tasks = 0;
  // Tasks never wait for each other, so one thread may run them in any order.
  const auto backwards = [](void* self, int32_t count, void (*task)(void*, int32_t),
                            void* closure) {
    *static_cast<int*>(self) += count;
    while (count-- > 0) task(closure, count);
  };
  const sl_executor executor = {sizeof executor, &tasks, 3, backwards};
  sl_context context = sl_make_context();
  context.executor = &executor;
  CallState call("k", &context);
  check_covers(&call, 1000);
  CHECK(tasks == 3);
  check_in_order_here(&call, 100);
  CHECK(tasks == 3);
}

TEST(the_environment_sets_the_thread_count) {
  for (const char* bad : {"0", "-1", "2x", " 2", "1025", "99999999999999999999"}) {
    setenv("SURELOOP_THREADS", bad, 1);
    set_thread_count(0);
    CallState call("k");
    CHECK(thread_count(call) == 0 && call.status() == SL_SETUP_ERROR);
    CHECK(std::string_view(call.message().c_str()).find(bad) != std::string_view::npos);
  }
  CallState call("k");
  setenv("SURELOOP_THREADS", "3", 1);
  CHECK(thread_count(call) == 3);
  unsetenv("SURELOOP_THREADS");
}

int quota_with(std::initializer_list<std::pair<const char*, const char*>> files) {
  std::string root = std::filesystem::temp_directory_path() / "quota-XXXXXX";
  CHECK(mkdtemp(root.data()));
  for (const auto& [name, text] : files) {
    const std::filesystem::path path = root + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << "\n";
  }
  const int quota = sl::runtime::cpu_quota(root.c_str());
  std::filesystem::remove_all(root);
  return quota;
}

TEST(the_quota_is_the_least_of_the_groups_above_the_process) {
  const char* groups = "/proc/self/cgroup";
  CHECK(quota_with({}) == 0);
  CHECK(quota_with({{groups, "0::/"}, {"/sys/fs/cgroup/cpu.max", "max 100000"}}) == 0);
  CHECK(quota_with({{groups, "0::/"}, {"/sys/fs/cgroup/cpu.max", "50000 100000"}}) == 1);
  CHECK(quota_with({{groups, "0::/pod/job"},
                    {"/sys/fs/cgroup/pod/cpu.max", "250000 100000"},
                    {"/sys/fs/cgroup/pod/job/cpu.max", "800000 100000"}}) == 3);
  for (const auto& [text, quota] : {std::pair{"200000", 2}, std::pair{"-1", 0}}) {
    CHECK(quota_with({{groups, "5:cpuset:/x\n4:cpu,cpuacct:/docker/hidden"},
                      {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", text},
                      {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}}) == quota);
  }
}

// The thread sanitizer cannot start a thread in the child of a threaded process.
#if !defined(__SANITIZE_THREAD__)

void check_in_child(void (*action)()) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(50);  // A child that hangs must not outlive the test.
    action();
    _exit(0);
  }
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

void use_every_thread() {
  CallState call("k");
  CHECK(SL_OK == on_every_thread(&call, succeed));
}

TEST(a_forked_child_gets_workers_of_its_own) {
  use_every_thread();
  check_in_child([] {
    use_every_thread();
    check_in_child(use_every_thread);
  });
  use_every_thread();
}

TEST(a_fork_frees_the_pool_that_another_thread_held) {
  while_the_pool_is_held([] { check_in_child(use_every_thread); });
}

TEST(a_forked_child_counts_its_own_processors) {
  unsetenv("SURELOOP_THREADS");
  set_thread_count(0);
  CallState parent("k");
  CHECK(thread_count(parent) >= 1);
  check_in_child([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    CallState call("k");
    CHECK(thread_count(call) == 1);
  });
}

#endif

}  // namespace
