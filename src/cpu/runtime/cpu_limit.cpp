#include "cpu/runtime/cpu_limit.hpp"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>
#include <string>

namespace samebits::detail::cpu {
namespace {

namespace fs = std::filesystem;

// Version 2 has both numbers in one file, and "max" for no limit. Version 1 has two files, and -1.
int cores_of_group(const fs::path& group) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return INT_MAX;
  return static_cast<int>(std::min<std::int64_t>((quota - 1) / period + 1, INT_MAX));
}

}  // namespace

int cores_within_cpu_limit(const fs::path& root) {
  int cores = INT_MAX;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is number:controllers:path, with no controllers in version 2.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // Every ancestor's limit binds. Inside a container the top is the container's own group.
    fs::path group = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    cores = std::min(cores, cores_of_group(group));
    for (const fs::path& name : fs::path(path).relative_path())
      cores = std::min(cores, cores_of_group(group /= name));
  }
  return cores == INT_MAX ? 0 : cores;
}

}  // namespace samebits::detail::cpu
