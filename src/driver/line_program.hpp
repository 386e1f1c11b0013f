// Runs the line number programs of DWARF 2 to 4, with NVIDIA's extension for inlined code.
#pragma once

#include <span>

#include "driver/byte_reader.hpp"
#include "ptx/source_lines.hpp"

namespace samebits::driver {

struct line_row {
  // From the start of the function.
  std::uint64_t address = 0;
  ptx::source_line line;
  // The row from which this code was inlined, counted from 1.
  std::size_t caller = 0;
};

// The rows of the first sequence whose address stands at one of these places in the section.
std::vector<line_row> read_line_rows(std::string_view section, std::span<const std::uint64_t> places);

}  // namespace samebits::driver
