#include "api/checks.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <numeric>

#include "core/job.hpp"

namespace samebits::detail {
namespace {

struct byte_range {
  int64_t begin;
  int64_t end;
};

// The bytes that an array touches, leaving out the axes that step by whole periods, if there is a period.
byte_range footprint(const array_view& array, int64_t period = 0) {
  const auto origin = static_cast<int64_t>(reinterpret_cast<std::intptr_t>(array.data()));
  byte_range range{origin, origin + size_of(array.type())};
  for (int axis = 0; axis < array.rank(); ++axis) {
    const int64_t stride = array.strides()[axis];
    if (period != 0 && stride % period == 0) continue;
    (stride < 0 ? range.begin : range.end) += stride * (array.shape()[axis] - 1);
  }
  return range;
}

// Columns of one table interleave without touching: they keep to different parts of every period.
bool take_turns(const array_view& a, const array_view& b, int64_t period) {
  if (period == 0) return false;
  const byte_range first = footprint(a, period);
  const byte_range second = footprint(b, period);
  const int64_t gap = ((second.begin - first.begin) % period + period) % period;
  return gap >= first.end - first.begin && gap + second.end - second.begin <= period;
}

bool may_overlap(const array_view& a, const array_view& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  const byte_range first = footprint(a);
  const byte_range second = footprint(b);
  if (first.end <= second.begin || second.end <= first.begin) return false;
  int64_t common = 0;
  for (const array_view* array : {&a, &b}) {
    for (const int64_t stride : array->strides()) {
      if (take_turns(a, b, std::abs(stride))) return false;
      common = std::gcd(common, stride);
    }
  }
  return !take_turns(a, b, common);
}

}  // namespace

std::string text_of(const extents& shape) {
  std::string text = "(";
  for (const int64_t extent : shape) text += (text.size() > 1 ? ", " : "") + std::to_string(extent);
  return text + (shape.size() == 1 ? ",)" : ")");
}

std::string text_of(dtype type) { return std::string(name_of(type)); }

std::string text_of(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

int checked_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    throw value_error("axis " + std::to_string(axis) + " is outside an array with " + std::to_string(rank) +
                      (rank == 1 ? " axis" : " axes"));
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

axis_set reduced_axes(const std::optional<extents>& axes, int rank) {
  if (!axes) return {(1U << rank) - 1};
  axis_set reduced;
  for (const int64_t given : *axes) {
    const int axis = checked_axis(given, rank);
    if (reduced[axis]) throw value_error("axis " + std::to_string(given) + " is named twice");
    reduced.set(axis);
  }
  return reduced;
}

extents named_axes(const std::optional<extents>& axes, int rank) {
  const auto count = static_cast<int>(reduced_axes(axes, rank).count());
  extents named;
  for (int at = 0; at < count; ++at) named.push_back(axes ? checked_axis((*axes)[at], rank) : at);
  return named;
}

extents reduced_shape(const extents& shape, const axis_set& reduced, bool keeps_axes) {
  extents result;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (!reduced[axis] || keeps_axes) result.push_back(reduced[axis] ? 1 : shape[axis]);
  }
  return result;
}

int64_t checked_bytes(dtype type, const extents& shape) {
  const int64_t size = array_view(nullptr, type, shape).size();
  if (size > max_job_elements)
    throw value_error("an array of shape " + text_of(shape) + " is past the limit of 2^40 elements");
  return size * size_of(type);
}

void require_shape(const array_view& array, std::string_view name, const extents& expected) {
  if (array.shape() == expected) return;
  throw value_error(std::string(name) + " has shape " + text_of(array.shape()) + ", but must have shape " +
                    text_of(expected));
}

void require_rank(const array_view& array, std::string_view name, int rank) {
  if (array.rank() == rank) return;
  throw value_error(std::string(name) + " has shape " + text_of(array.shape()) + ", but must be " +
                    std::to_string(rank) + "-D");
}

void require_integers(const array_view& array, std::string_view name) {
  if (is_float(array.type()))
    throw type_error(std::string(name) + " must hold integers, not " + text_of(array.type()));
}

void require_distinct_elements(const array_view& out, std::string_view name) {
  if (out.size() == 0) return;
  std::array<std::pair<int64_t, int64_t>, max_rank> axes{};
  for (int axis = 0; axis < out.rank(); ++axis)
    axes[axis] = {std::abs(out.strides()[axis]), out.shape()[axis]};
  std::stable_sort(axes.begin(), axes.begin() + out.rank());
  int64_t covered = size_of(out.type());
  for (const auto& [stride, extent] : std::span(axes.data(), out.rank())) {
    if (extent > 1 && stride < covered) {
      throw value_error(std::string(name) + " has strides " + text_of(out.strides()) +
                        ", so its elements may share memory; pass an array that is not broadcast");
    }
    covered += stride * (extent - 1);
  }
}

void require_apart(const array_view& out, std::string_view out_name, const array_view& input,
                   std::string_view input_name) {
  if (!may_overlap(out, input)) return;
  throw value_error(std::string(out_name) + " overlaps " + std::string(input_name) +
                    " in memory; pass a separate array");
}

bool is_same_array(const array_view& a, const array_view& b) {
  if (a.data() != b.data() || a.type() != b.type() || a.shape() != b.shape()) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape()[axis] > 1 && a.strides()[axis] != b.strides()[axis]) return false;
  }
  return true;
}

}  // namespace samebits::detail
