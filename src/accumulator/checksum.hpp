#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace samebits::detail {

// The CRC-32 of zlib and PNG.
std::uint32_t crc32(std::span<const std::byte> bytes);

}  // namespace samebits::detail
