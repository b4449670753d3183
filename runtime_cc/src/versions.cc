#ifndef SL_FREESTANDING

#include <string_view>

#include "instruction_set.h"
#include "sureloop/kernel.h"

namespace sl {

const Kernel& best(const Versions& versions, int number) noexcept {
  static const int widest = [] {
    const std::string_view host = runtime::host_instruction_set();
    return host == "avx512" ? 2 : host == "avx2" ? 1 : 0;
  }();
  int set = widest;
  while (!versions.sets[set]) --set;
  return *versions.sets[set][number];
}

}  // namespace sl

#endif
