// Examined kernels on disk. The driver caches the machine code that it makes of their PTX.
//
// An entry is written under another name and then renamed, and carries a checksum. So any number of processes
// may share a folder, and a damaged entry is only a miss.
#pragma once

#include <optional>

#include "ptx/examine.hpp"

namespace samebits::driver {

// The key must hold all that the result depends on, but for this library's own version.
std::optional<ptx::examined_kernel> load_cached(const std::string& folder, const std::string& key);
void store_cached(const std::string& folder, const std::string& key, ptx::examined_kernel kernel);

// Empty if it cannot be read.
std::string read_file(const std::string& path);

}  // namespace samebits::driver
