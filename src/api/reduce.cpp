#include "samebits/reduce.hpp"

#include <algorithm>
#include <bitset>
#include <cstdlib>

#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/operation.hpp"

namespace samebits {
namespace {

using namespace detail;
using axis_set = std::bitset<max_rank>;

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

void check_result_shape(const array_view& x, const axis_set& reduced, const array_view& out) {
  extents kept;
  extents with_ones;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!reduced[axis]) kept.push_back(x.shape()[axis]);
    with_ones.push_back(reduced[axis] ? 1 : x.shape()[axis]);
  }
  if (out.shape() != with_ones && (kept.size() != 0 || out.size() != 1)) require_shape(out, "out", kept);
}

// Order cannot change a result, so reversed and transposed axes are read as they lie in memory.
array_view in_memory_order(const array_view& x, const axis_set& reduced) {
  if (x.size() == 0) return x;
  const auto* data = static_cast<const std::byte*>(x.data());
  extents shape = x.shape();
  extents strides = x.strides();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!reduced[axis]) continue;
    if (strides[axis] < 0) data += strides[axis] * (shape[axis] - 1);
    strides[axis] = std::abs(strides[axis]);
    for (int earlier = 0; earlier < axis; ++earlier) {
      if (!reduced[earlier] || strides[earlier] >= strides[axis]) continue;
      std::swap(shape[earlier], shape[axis]);
      std::swap(strides[earlier], strides[axis]);
    }
  }
  return {data, x.type(), shape, strides};
}

// The last kept axes become `inner` if they step through memory faster than any reduced axis.
axis_groups groups_for(const array_view& x, const axis_set& reduced) {
  int64_t fastest_reduced = INT64_MAX;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (reduced[axis] && x.shape()[axis] > 1)
      fastest_reduced = std::min(fastest_reduced, std::abs(x.strides()[axis]));
  }
  int first_inner = x.rank();
  for (; first_inner > 0; --first_inner) {
    const int axis = first_inner - 1;
    if (!reduced[axis] && x.shape()[axis] > 1 && std::abs(x.strides()[axis]) >= fastest_reduced) break;
  }
  axis_groups groups;
  for (int axis = 0; axis < x.rank(); ++axis)
    groups[reduced[axis] ? 1 : axis < first_inner ? 0 : 2].push_back(axis);
  return groups;
}

void check_pair_sums(const context& where, const array_view& a, const array_view& b, const array_view& total,
                     const mutable_array_view& sums) {
  require_shape(sums, "out", a.shape());
  if (sums.type() != a.type())
    throw type_error("out is " + text_of(sums.type()) + ", but a + b is " + text_of(a.type()));
  const call writing(where, sums);
  writing.admit(total, "total");
  if (!is_same_array(sums, a)) writing.admit(a, "a");
  if (!is_same_array(sums, b)) writing.admit(b, "b");
}

}  // namespace

void reduce(const context& where, reduction operation, const array_view& x, const mutable_array_view& out,
            const reduce_options& options) {
  const axis_set reduced = reduced_axes(options.axes, x.rank());
  check_result_shape(x, reduced, out);
  call running(where, out);
  running.admit(x, "x");

  const bool order_matters = operation == reduction::argmin || operation == reduction::argmax;
  const array_view source = order_matters ? x : in_memory_order(x, reduced);
  const axis_groups groups = groups_for(source, reduced);
  job work;
  work.shape = shape_of(source.shape(), groups);
  work.values.source = make_column(source, groups);
  reduce_into_output(running, work, operation,
                     {.accumulate = options.accumulate, .skip_nan = options.skip_nan});
  running.end();
}

void sum(const context& where, const array_view& x, const mutable_array_view& out,
         const reduce_options& options) {
  reduce(where, reduction::sum, x, out, options);
}

void mean(const context& where, const array_view& x, const mutable_array_view& out,
          const reduce_options& options) {
  reduce(where, reduction::mean, x, out, options);
}

void min(const context& where, const array_view& x, const mutable_array_view& out,
         const reduce_options& options) {
  reduce(where, reduction::min, x, out, options);
}

void max(const context& where, const array_view& x, const mutable_array_view& out,
         const reduce_options& options) {
  reduce(where, reduction::max, x, out, options);
}

void argmin(const context& where, const array_view& x, const mutable_array_view& out,
            const reduce_options& options) {
  reduce(where, reduction::argmin, x, out, options);
}

void argmax(const context& where, const array_view& x, const mutable_array_view& out,
            const reduce_options& options) {
  reduce(where, reduction::argmax, x, out, options);
}

void add_sum(const context& where, const array_view& a, const array_view& b, const mutable_array_view& total,
             const add_sum_options& options) {
  require_shape(b, "b", a.shape());
  if (a.type() != b.type())
    throw type_error("a is " + text_of(a.type()) + " and b is " + text_of(b.type()) + "; convert one");
  if (a.type() == dtype::boolean) throw type_error("add_sum needs numbers, not bool");
  if (total.size() != 1) require_shape(total, "total", {});
  call running(where, total, "total");
  running.admit(a, "a");
  running.admit(b, "b");
  if (options.out) check_pair_sums(where, a, b, total, *options.out);

  job work;
  work.shape.length = a.size();
  job_values& values = work.values;
  values.source = line_of(a);
  values.addend = line_of(b);
  values.take = transform::add;
  values.pair_type = options.out ? a.type() : result_type(reduction::sum, a.type());
  const column sums = options.out ? line_of(*options.out) : column{};
  const bool one_pass =
      sums.dense && values.source.dense && values.addend.dense && a.type() >= dtype::float32;
  if (one_pass) values.pair_sums = options.out->data();

  const bool second_pass = options.out && !one_pass;
  const fault_channel fault = second_pass || !is_float(a.type()) ? running.shared_fault() : fault_channel{};
  reduce_into_output(running, work, reduction::sum, {});
  if (second_pass) running.for_each(a.size(), add_task{values.source, values.addend, sums, fault});
  running.end();
}

}  // namespace samebits
