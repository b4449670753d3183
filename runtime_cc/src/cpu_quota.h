#pragma once

namespace sl::runtime {

// How many processors' time the control groups of this process allow, rounded up. 0 if they set no
// limit. `root` goes before each path that is read.
int cpu_quota(const char* root = "");

}  // namespace sl::runtime
