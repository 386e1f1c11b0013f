// Reads the declaration of variables, in a module, in a body or among parameters.
#pragma once

#include "ptx/lexer.hpp"
#include "ptx/syntax.hpp"

namespace samebits::ptx {

// The parts of a word between its dots.
std::vector<std::string_view> split_at_dots(std::string_view word);

bool starts_declaration(const token& first);

// Stops before the token that ends it. With `several`, a comma brings another name of the same type.
std::vector<variable> read_declaration(lexer& tokens, bool several);

}  // namespace samebits::ptx
