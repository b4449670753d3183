#ifndef SL_SERIAL

#include "cpu_quota.h"

#include <stdio.h>

#include <algorithm>
#include <initializer_list>
#include <string>

namespace sl::runtime {
namespace {

constexpr long long kUnlimited = 1 << 30;

// Its start. Empty if it cannot be read.
std::string text_of(const std::string& path) {
  FILE* file = fopen(path.c_str(), "re");
  if (!file) return "";
  char text[4096];
  const size_t length = fread(text, 1, sizeof text, file);
  fclose(file);
  return {text, length};
}

// Version 2 has "max" for no limit, and version 1 has -1.
long long quota_of(const std::string& folder) {
  std::string text = text_of(folder + "/cpu.max");
  if (text.empty()) {
    text = text_of(folder + "/cpu.cfs_quota_us") + text_of(folder + "/cpu.cfs_period_us");
  }
  long long quota = 0, period = 0;
  const bool is_set = sscanf(text.c_str(), "%lld %lld", &quota, &period) == 2;
  return is_set && quota > 0 && period > 0 ? (quota - 1) / period + 1 : kUnlimited;
}

// Each group above limits it too. A container may see its own group at the top of the mount.
long long least_quota(const std::string& mount, std::string group) {
  long long least = quota_of(mount);
  for (size_t cut; (cut = group.rfind('/')) != group.npos; group.resize(cut)) {
    least = std::min(least, quota_of(mount + group));
  }
  return least;
}

}  // namespace

int cpu_quota(const char* root) {
  const std::string groups = text_of(root + std::string("/proc/self/cgroup"));
  const std::string mount = root + std::string("/sys/fs/cgroup");
  long long least = kUnlimited;
  // Each line is NUMBER:CONTROLLERS:GROUP, with no controllers in version 2.
  for (size_t start = 0, end; (end = groups.find('\n', start)) != groups.npos; start = end + 1) {
    const size_t first = groups.find(':', start), second = groups.find(':', first + 1);
    if (first >= end || second >= end) continue;
    const std::string names = groups.substr(first + 1, second - first - 1);
    const std::string group = groups.substr(second + 1, end - second - 1);
    if (!names.empty() && ("," + names + ",").find(",cpu,") == names.npos) continue;
    least = std::min(least, least_quota(names.empty() ? mount : mount + "/cpu", group));
  }
  return least == kUnlimited ? 0 : static_cast<int>(least);
}

}  // namespace sl::runtime

#endif
