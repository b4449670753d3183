// The process's persistent worker threads.
#pragma once

#include <stdint.h>

#include "call_state.h"

namespace sl::runtime {

using Task = void (*)(void* closure, int32_t participant);

// Runs task(closure, 0) here, and offers participants 1 to count - 1 to workers, each always to the
// same one. An offer that is still open when participant 0 returns is withdrawn, so that one must
// be able to do all the work. Returns false, having run nothing, while another caller has the pool.
bool try_run_on_pool(CallState& call, int32_t count, Task task, void* closure);

}  // namespace sl::runtime
