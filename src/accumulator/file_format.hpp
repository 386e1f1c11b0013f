// An accumulator as bytes. docs/file-format.md is the specification.
#pragma once

#include <string>

#include "accumulator/contents.hpp"

namespace samebits::detail {

// The signature, the version and the length, which every version starts with.
inline constexpr std::size_t preamble_bytes = 20;

// Checks the first bytes of something `size` bytes long, so that the rest need not be read in vain. Errors
// call it `name`.
void check_preamble(std::span<const std::byte> start, uint64_t size, const std::string& name);

std::vector<std::byte> encode(const accumulator_contents& contents);

// On the CPU. Takes only what encode could have written, in this release or an earlier one.
accumulator_contents decode(std::span<const std::byte> bytes, const std::string& name);

// A checksum of the description alone.
uint32_t digest_of(const accumulator_description& description);

}  // namespace samebits::detail
