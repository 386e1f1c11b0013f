// Reads a saved accumulator. What the system refuses throws std::filesystem::filesystem_error.
#pragma once

#include <filesystem>
#include <vector>

namespace samebits::detail {

// Refuses a file of another kind, version or length after its first bytes.
std::vector<std::byte> read_saved_file(const std::filesystem::path& path);

}  // namespace samebits::detail
