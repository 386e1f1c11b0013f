#include "accumulator/checksum.hpp"

#include <array>

namespace samebits::detail {
namespace {

constexpr std::size_t bytes_per_step = 16;

// Entry [n][b] is the remainder of byte b followed by n zeros, so that the bytes of a step do not wait for
// each other.
constexpr auto remainders = [] {
  std::array<std::array<std::uint32_t, 256>, bytes_per_step> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) remainder = remainder >> 1 ^ (remainder % 2 != 0 ? 0xEDB88320U : 0);
      table[byte] = remainder;
    }
  }
  return tables;
}();

template <std::size_t Count>
std::uint32_t advance(std::uint32_t crc, const std::byte* bytes) {
  std::uint32_t next = Count < 4 ? crc >> 8 : 0;
  for (std::size_t at = 0; at < Count; ++at, crc >>= 8)
    next ^= remainders[Count - 1 - at][(crc ^ std::to_integer<std::uint32_t>(bytes[at])) & 0xFF];
  return next;
}

}  // namespace

std::uint32_t crc32(std::span<const std::byte> bytes) {
  std::uint32_t crc = UINT32_MAX;
  std::size_t at = 0;
  for (; at + bytes_per_step <= bytes.size(); at += bytes_per_step)
    crc = advance<bytes_per_step>(crc, &bytes[at]);
  for (; at < bytes.size(); ++at) crc = advance<1>(crc, &bytes[at]);
  return ~crc;
}

}  // namespace samebits::detail
