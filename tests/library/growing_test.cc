// Slots under the address and leak sanitizers.
#include "tests/library/growing.hpp"

#include <cstring>

#include "check.h"

int main() {
  const int64_t lengths[] = {9, 0, 2, 4, 40, 1, 7};
  CHECK(growing::churn(lengths, 7).value == 11);
  CHECK(growing::doubling(100000).value == 99999.0 * 100000 / 2);

  // The cache of freed blocks is small, so these would leave more than it can hide.
  const int64_t bad[] = {9, 40, 2, 5, -1};
  for (int call = 0; call < 1000; ++call) CHECK(growing::churn(bad, 10).code() == SL_GUARD_ERROR);

  // Memory stays flat, since this has room for a few arrays and tiles.
  alignas(64) static char scratch[1 << 16];
  sl_context context = sl_make_context();
  context.scratch = scratch;
  context.scratch_size = sizeof scratch;
  CHECK(growing::churn(lengths, 1000006, &context).value == 11);
  const auto failed = growing::doubling(100000, &context);
  CHECK(failed.code() == SL_MEMORY_ERROR && std::strstr(failed.message(), "scratch"));
}
