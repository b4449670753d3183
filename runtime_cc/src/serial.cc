// What the serial and freestanding profiles have in place of threads and the heap.
#ifdef SL_SERIAL

#include <stdlib.h>

#include "block_cache.h"
#include "parallel.h"
#include "printing.h"
#include "stack.h"
#include "thread_count.h"

namespace sl::runtime {

int thread_count(CallState&) { return 1; }
int threads_for_work(CallState&) { return 1; }

sl_status run_parallel(Context*, int64_t count, double, RangeFunction body,
                       const void* closure) noexcept {
  return body(closure, 0, count);
}

sl_status run_tasks(Context*, int64_t count, RangeFunction body, const void* closure) noexcept {
  return body(closure, 0, count);
}

// Both profiles refuse a kernel that prints or recurses.
sl_status print_values(Context*, const Site&, std::initializer_list<Reported>) noexcept {
  return SL_SETUP_ERROR;
}
uintptr_t stack_limit() noexcept { return UINTPTR_MAX / 2; }

#ifdef SL_FREESTANDING
void* take_block(size_t) { return nullptr; }
void give_back_block(void*) {}
#else
// Only for a context with no scratch. A size of 0 might give null.
void* take_block(size_t bytes) {
  return aligned_alloc(kScratchAlignment, (bytes / kScratchAlignment + 1) * kScratchAlignment);
}
void give_back_block(void* data) { free(data); }
#endif

}  // namespace sl::runtime

#endif
