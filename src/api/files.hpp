// What reading and writing files share.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>

namespace samebits::detail {

using open_file = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// Throws what errno says, unless the step succeeded.
void check_system(bool succeeded, const char* action, const std::filesystem::path& path);

// A rename would put a plain file in the place of a device or a pipe, and neither has a length to check.
void require_regular(const std::filesystem::file_status& status, const char* action,
                     const std::filesystem::path& path);

}  // namespace samebits::detail
