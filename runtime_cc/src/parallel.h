#pragma once

#include "sureloop/context.h"

namespace sl::runtime {

// Whether this thread is running part of a loop that was spread over threads, or a task.
inline constinit thread_local bool inside_loop = false;

// Services::run_parallel and Services::run_tasks.
sl_status run_parallel(Context* ctx, int64_t count, double work, RangeFunction body,
                       const void* closure) noexcept;
sl_status run_tasks(Context*, int64_t count, RangeFunction, const void* closure) noexcept;

}  // namespace sl::runtime
