// A container may see every core and still get the time of only a few.
#pragma once

#include <filesystem>

namespace samebits::detail::cpu {

// The tightest CPU limit of this process's control groups, in cores rounded up, or 0 if there is none. `root`
// holds proc/ and sys/.
int cores_within_cpu_limit(const std::filesystem::path& root = "/");

}  // namespace samebits::detail::cpu
