// An accumulator as int64 numbers that a plain integer all-reduce combines.
#pragma once

#include "accumulator/contents.hpp"

namespace samebits::detail {

state_layout layout_of(const accumulator_contents& contents);
buffer state_of(const accumulator_contents& contents, const state_layout& agreed);
// The tables that a state, or a reduction of states, stands for in an accumulator like `contents`.
std::vector<growing_table> tables_from_state(const accumulator_contents& contents, const array_view& state,
                                             const state_layout& agreed);

}  // namespace samebits::detail
