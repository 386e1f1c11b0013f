// Whole files in and out. What the system refuses throws std::filesystem::filesystem_error.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

namespace samebits::detail {

// Writes beside the target and renames, so that the target is at all times the old file or the new one.
void replace_file(const std::filesystem::path& path, std::span<const std::byte> bytes);

// Refuses a file of another kind, version or length after its first bytes.
std::vector<std::byte> read_saved_file(const std::filesystem::path& path);

}  // namespace samebits::detail
