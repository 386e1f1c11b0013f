// Finds the user's own line for a step, past the headers that it was inlined from.
#pragma once

#include "ptx/program.hpp"

namespace samebits::ptx {

struct source_line {
  std::string file;
  int number = 0;
};

// For PTX that has lost its `.loc` directives: the source of a line of PTX, then the lines that inlined it.
using line_finder = std::function<std::vector<source_line>(int ptx_line)>;

// As "file:number", or empty if the build has no line information.
std::string users_line(const program& code, int step, const line_finder& find_lines);

}  // namespace samebits::ptx
