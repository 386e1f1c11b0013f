// From callers' views to the columns of a job.
#pragma once

#include <array>

#include "core/column.hpp"
#include "samebits/array.hpp"

namespace samebits::detail {

// Which of an array's axes make up outer, length and inner, each slowest first.
using axis_groups = std::array<extents, 3>;

// The axes before `axis`, that one, and those after it.
axis_groups groups_around(int axis, int rank);

job_shape shape_of(const extents& shape, const axis_groups& groups);

column make_column(const array_view& array, const axis_groups& groups);

// All the elements along the length, in row-major order.
column line_of(const array_view& array);

}  // namespace samebits::detail
