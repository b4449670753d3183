// What a generated file includes. Unlike abi.h, this changes together with the compiler.
// runtime_cc/tests/sample_kernels.h shows it in use.
#pragma once

#include "sureloop/abi.h"
#include "sureloop/context.h"
#include "sureloop/descriptor.h"

namespace sl {

struct GivenSize {
  int position;  // In Kernel::sizes.
  int64_t value;
};

// A library's kernels in their order, for its plainest instruction set, AVX2 and AVX-512. Either of
// the last two may be null.
struct Versions {
  const Kernel* const* sets[3];
};

// The widest that this processor runs.
const Kernel& best(const Versions& versions, int number) noexcept;

// How many threads a call may use, if its context has no executor.
int most_threads() noexcept;

// The whole of an ahead-of-time C entry: checks the contract and runs the first variant that fits.
// Each argument is a `const sl_array*`, or the address of a scalar. Defined in //runtime_cc.
sl_status call(sl_context* context, const Kernel& kernel,
               std::initializer_list<const void*> arguments,
               std::initializer_list<GivenSize> sizes = {}, void* result = nullptr) noexcept;

}  // namespace sl

// The one symbol that a just-in-time file defines.
extern "C" __attribute__((visibility("default"))) const sl::Kernel sureloop_kernel;
