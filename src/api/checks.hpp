// Argument checks that several calls share. Each throws with a message that names the argument.
#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <string_view>

#include "samebits/array.hpp"

namespace samebits::detail {

// As Python writes a tuple.
std::string text_of(const extents& shape);
std::string text_of(dtype type);
// The shortest form that reads back the same.
std::string text_of(double number);

// From 0 to rank - 1; a negative axis counts from the end.
int checked_axis(int64_t axis, int rank);

using axis_set = std::bitset<max_rank>;
// By default all of them.
axis_set reduced_axes(const std::optional<extents>& axes, int rank);
// The same as numbers from 0, in the order given.
extents named_axes(const std::optional<extents>& axes, int rank);
// Without the reduced axes, or with a 1 for each.
extents reduced_shape(const extents& shape, const axis_set& reduced, bool keeps_axes);

// Throws value_error past the limit on elements.
std::int64_t checked_bytes(dtype type, const extents& shape);

void require_shape(const array_view& array, std::string_view name, const extents& expected);
void require_rank(const array_view& array, std::string_view name, int rank);
void require_integers(const array_view& array, std::string_view name);

// No two elements of an output may share memory.
void require_distinct_elements(const array_view& out, std::string_view name);
void require_apart(const array_view& out, std::string_view out_name, const array_view& input,
                   std::string_view input_name);
bool is_same_array(const array_view& a, const array_view& b);

}  // namespace samebits::detail
