#include "api/columns.hpp"

namespace samebits::detail {
namespace {

void append_axis(column& result, int group, int64_t extent, int64_t stride) {
  if (extent == 1) return;
  const int first = group == 0 ? 0 : result.ends[group - 1];
  const int last = result.ends[group] - 1;
  if (last >= first && result.strides[last] == stride * extent) {
    result.extents[last] *= extent;
    result.strides[last] = stride;
    return;
  }
  if (last + 1 == max_column_axes) {
    throw value_error("an array's strides leave more than " + std::to_string(max_column_axes) +
                      " separate axes; pass a contiguous copy");
  }
  result.extents[last + 1] = extent;
  result.strides[last + 1] = stride;
  ++result.ends[group];
  result.simple = result.simple && last < first;
}

}  // namespace

axis_groups groups_around(int axis, int rank) {
  axis_groups groups;
  for (int other = 0; other < rank; ++other)
    groups[other < axis ? 0 : other == axis ? 1 : 2].push_back(other);
  return groups;
}

job_shape shape_of(const extents& shape, const axis_groups& groups) {
  std::array<int64_t, 3> sizes{1, 1, 1};
  for (int group = 0; group < 3; ++group) {
    for (const int64_t axis : groups[group]) sizes[group] *= shape[static_cast<int>(axis)];
  }
  return {sizes[0], sizes[1], sizes[2]};
}

column make_column(const array_view& array, const axis_groups& groups) {
  column result{.data = static_cast<const std::byte*>(array.data()), .type = array.type(), .present = true};
  if (array.size() == 0) return result;
  for (int group = 0; group < 3; ++group) {
    const int first = group == 0 ? 0 : result.ends[group - 1];
    result.ends[group] = static_cast<std::uint8_t>(first);
    for (const int64_t axis : groups[group]) {
      append_axis(result, group, array.shape()[static_cast<int>(axis)],
                  array.strides()[static_cast<int>(axis)]);
    }
    if (result.ends[group] > first) result.steps[group] = result.strides[result.ends[group] - 1];
  }

  const int64_t size = size_of(array.type());
  result.aligned = reinterpret_cast<std::uintptr_t>(array.data()) % size == 0;
  result.dense = result.aligned;
  int64_t dense_stride = size;
  for (int axis = result.ends[2] - 1; axis >= 0; --axis) {
    result.aligned = result.aligned && result.strides[axis] % size == 0;
    result.dense = result.dense && result.strides[axis] == dense_stride;
    dense_stride *= result.extents[axis];
  }
  return result;
}

column line_of(const array_view& array) {
  axis_groups groups;
  for (int axis = 0; axis < array.rank(); ++axis) groups[1].push_back(axis);
  return make_column(array, groups);
}

}  // namespace samebits::detail
