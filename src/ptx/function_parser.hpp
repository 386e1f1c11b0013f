// Parses one kernel or device function, and resolves its names.
#pragma once

#include "ptx/syntax.hpp"

namespace samebits::ptx {

// `text` runs from `.entry` or `.func` to the closing brace, or to the semicolon of a declaration.
function parse_function(std::string_view text, int first_line);

}  // namespace samebits::ptx
