// Routines that only NumPy has. A library is refused them when it is compiled.
#pragma once

#include "sureloop/routine.h"

namespace sl::routines::python {
namespace {

inline sl_status run(Context* ctx, const char* name, std::initializer_list<Lent> arrays) {
  static constexpr Site site{SL_GUARD_ERROR, "", 0, "this routine needs Python"};
  sl_status status;
  return ctx->services->run_in_python(ctx, name, arrays, &status) ? status : fail(ctx, site);
}

template <bool C>
sl_status eig(Context* ctx, const auto& a, const auto& values, const auto& vectors,
              const auto& failed) {
  return run(ctx, "eig",
             {lend<C>(a), lend<true>(values), lend<true>(vectors), lend<false>(failed)});
}

}  // namespace
}  // namespace sl::routines::python
