#include "samebits/reduce.hpp"

#include <algorithm>
#include <cstdlib>

#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/run_job.hpp"
#include "api/weights.hpp"

namespace samebits {
namespace {

using namespace detail;

void check_result_shape(const array_view& x, const axis_set& reduced, const array_view& out) {
  const extents kept = reduced_shape(x.shape(), reduced, false);
  if (out.shape() != reduced_shape(x.shape(), reduced, true) && (kept.size() != 0 || out.size() != 1))
    require_shape(out, "out", kept);
}

// Order cannot change a result, so reversed and transposed axes are read as they lie in memory. Those of
// `guide`, which has the same shape, decide.
array_view in_memory_order(const array_view& x, const array_view& guide, const axis_set& reduced) {
  if (x.size() == 0) return x;
  const auto* data = static_cast<const std::byte*>(x.data());
  extents shape = x.shape();
  extents strides = x.strides();
  extents steps = guide.strides();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!reduced[axis]) continue;
    if (steps[axis] < 0) {
      data += strides[axis] * (shape[axis] - 1);
      strides[axis] = -strides[axis];
      steps[axis] = -steps[axis];
    }
    for (int earlier = 0; earlier < axis; ++earlier) {
      if (!reduced[earlier] || steps[earlier] >= steps[axis]) continue;
      for (extents* const numbers : {&shape, &strides, &steps})
        std::swap((*numbers)[earlier], (*numbers)[axis]);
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

// Errors call the two inputs by these names.
void reduce_named(const context& where, reduction operation, const array_view& x,
                  const mutable_array_view& out, const reduce_options& options, std::string_view x_name,
                  std::string_view weights_name) {
  const reduction_spec& spec = spec_for(operation, options.weights.has_value(), options.ddof);
  const axis_set reduced = reduced_axes(options.axes, x.rank());
  check_result_shape(x, reduced, out);
  call running(where, out);
  running.admit(x, x_name);

  const array_view ordered = spec.depends_on_order() ? x : in_memory_order(x, x, reduced);
  const axis_groups groups = groups_for(ordered, reduced);
  job work;
  work.shape = shape_of(ordered.shape(), groups);
  work.terms.values = make_column(ordered, groups);
  if (options.weights) {
    running.admit(*options.weights, weights_name);
    const array_view weights =
        spread_weights(*options.weights, weights_name, x.shape(), named_axes(options.axes, x.rank()));
    work.terms.weights = make_column(in_memory_order(weights, x, reduced), groups);
  }
  reduce_into_output(running, work, spec,
                     {.accumulate = options.accumulate, .skip_nan = options.skip_nan, .ddof = options.ddof});
  running.end();
}

}  // namespace

void reduce(const context& where, reduction operation, const array_view& x, const mutable_array_view& out,
            const reduce_options& options) {
  reduce_named(where, operation, x, out, options, "x", "weights");
}

void dot(const context& where, const array_view& a, const array_view& b, const mutable_array_view& out,
         const dot_options& options) {
  reduce_named(where, reduction::sum, a, out,
               {.axes = dot_axes(a, b, options), .accumulate = options.accumulate, .weights = b}, "a", "b");
}

void var(const context& where, const array_view& x, const mutable_array_view& out,
         const reduce_options& options) {
  reduce(where, reduction::var, x, out, options);
}

void std(const context& where, const array_view& x, const mutable_array_view& out,
         const reduce_options& options) {
  reduce(where, reduction::std, x, out, options);
}

void norm(const context& where, const array_view& x, const mutable_array_view& out,
          const reduce_options& options) {
  reduce(where, reduction::norm, x, out, options);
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
  const column first = work.terms.values = line_of(a);
  const column second = line_of(b);
  const column pair_sums = options.out ? line_of(*options.out) : column{};
  const bool one_pass = pair_sums.dense && first.dense && second.dense && a.type() >= dtype::float32;
  const reduction_spec& spec = spec_of(reduction::sum);
  set_total(work, spec, false);
  work.total.term = term_kind::pair_sum;
  work.terms.pair = {second, options.out ? a.type() : spec.result_type(a.type()),
                     one_pass ? options.out->data() : nullptr};

  const bool second_pass = options.out && !one_pass;
  const fault_channel fault = second_pass || !is_float(a.type()) ? running.shared_fault() : fault_channel{};
  run_into_output(running, work, spec, {});
  if (second_pass) running.for_each(a.size(), add_task{first, second, pair_sums, fault});
  running.end();
}

}  // namespace samebits
