#pragma once

#include <stdint.h>

namespace sl::runtime {

// The lowest address that a kernel's frames may reach. The runtime and libc have room below it.
uintptr_t stack_limit() noexcept;

}  // namespace sl::runtime
