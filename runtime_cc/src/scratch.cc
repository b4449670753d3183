#include "scratch.h"

#include "block_cache.h"
#include "call_state.h"

namespace sl::runtime {

Allocation allocate_scratch(Context* ctx, const char* name, size_t item_size,
                            std::initializer_list<int64_t> extents) noexcept {
  CallState& call = state_of(ctx);
  const auto fail = [&](sl_status status, const auto&... why) {
    const Tuple shape = {extents.begin(), extents.size()};
    return Allocation{nullptr,
                      call.fail(status, "the temporary ", name, " of shape ", shape, why...)};
  };
  // As in NumPy, an empty axis does not excuse the others: strides are products of them.
  int64_t bytes = static_cast<int64_t>(item_size);
  bool empty = false;
  bool overflows = false;
  for (int64_t extent : extents) {
    if (extent < 0) return fail(SL_GUARD_ERROR, " has a negative extent");
    empty |= extent == 0;
    overflows |= extent > 0 && __builtin_mul_overflow(bytes, extent, &bytes);
  }
  // Twice as much would not fit in a size_t of 32 bits.
  overflows |= !empty && bytes > PTRDIFF_MAX;
  if (overflows) return fail(SL_MEMORY_ERROR, " is too large to address");
  if (empty) bytes = 0;

  if (call.arena) {
    if (void* data = call.arena.allocate(bytes)) return {data, SL_OK};
    return fail(SL_MEMORY_ERROR, " needs ", bytes, " bytes, which do not fit in the context's ",
                call.arena.size(), " bytes of scratch memory");
  }
  if (void* data = take_block(bytes)) return {data, SL_OK};
  return fail(SL_MEMORY_ERROR, " needs ", bytes, " bytes, which cannot be allocated");
}

void release_scratch(Context* ctx, void* data) noexcept {
  CallState& call = state_of(ctx);
  call.arena ? call.arena.release(data) : give_back_block(data);
}

}  // namespace sl::runtime
