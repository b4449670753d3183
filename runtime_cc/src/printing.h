#pragma once

#include "sureloop/context.h"

namespace sl::runtime {

sl_status print_values(Context*, const Site&, std::initializer_list<Reported>) noexcept;

}  // namespace sl::runtime
