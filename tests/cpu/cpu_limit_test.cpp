#include "cpu/runtime/cpu_limit.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>

namespace samebits::detail::cpu {
namespace {

int cores_with(const std::map<std::string, std::string>& files) {
  const auto root =
      std::filesystem::path(testing::TempDir()) / ("samebits-cgroup-" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const int cores = cores_within_cpu_limit(root);
  std::filesystem::remove_all(root);
  return cores;
}

TEST(CpuLimit, OfAContainerIsRoundedUp) {
  EXPECT_EQ(cores_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", "250000 100000"}}), 3);
  EXPECT_EQ(cores_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", "1000 100000"}}), 1);
}

TEST(CpuLimit, OfTheTightestAncestorBinds) {
  EXPECT_EQ(cores_with({{"proc/self/cgroup", "0::/pods/one/app"},
                        {"sys/fs/cgroup/pods/cpu.max", "1600000 100000"},
                        {"sys/fs/cgroup/pods/one/cpu.max", "400000 100000"},
                        {"sys/fs/cgroup/pods/one/app/cpu.max", "max 100000"}}),
            4);
}

TEST(CpuLimit, OfVersionOneIsReadToo) {
  EXPECT_EQ(cores_with({{"proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}}),
            2);
}

TEST(CpuLimit, IsAbsentWithoutOne) {
  EXPECT_EQ(cores_with({}), 0);
  EXPECT_EQ(cores_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", "max 100000"}}), 0);
  EXPECT_EQ(cores_with({{"proc/self/cgroup", "4:cpu:/"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}}),
            0);
}

}  // namespace
}  // namespace samebits::detail::cpu
