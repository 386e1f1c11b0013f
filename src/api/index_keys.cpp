#include "api/index_keys.hpp"

#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/run_job.hpp"
#include "api/weights.hpp"

namespace samebits::detail {
namespace {

bool is_broadcast_over_slices(const array_view& index, int axis) {
  for (int other = 0; other < index.rank(); ++other) {
    if (other != axis && index.shape()[other] != 1 && index.strides()[other] != 0) return false;
  }
  return true;
}

void set_index(job& work, const array_view& index, const extents& shape, int axis) {
  job_keys& keys = work.keys;
  if (index.shape() == extents{shape[axis]}) {
    keys.index = line_of(index);
  } else if (index.shape() != shape) {
    const std::string whole = shape.size() > 1 ? " or " + text_of(shape) : "";
    throw value_error("index has shape " + text_of(index.shape()) + ", but must have shape " +
                      text_of(extents{shape[axis]}) + whole + " to match " +
                      (work.terms.gather.slices.present ? "gather" : "values"));
  } else if (index.size() == 0) {
    // It names no bin, though a gather may still name slices.
    keys.index = {.type = index.type()};
  } else if (is_broadcast_over_slices(index, axis)) {
    keys.index = line_of({index.data(), index.type(), {shape[axis]}, {index.strides()[axis]}});
    keys.position_step = work.shape.inner;
  } else {
    keys.index = make_column(index, groups_around(axis, shape.size()));
    keys.index_per_slice = false;
  }
}

void set_groups(const call& running, job& work, const grouping& groups) {
  const auto place = [](int device) { return device < 0 ? "the CPU" : "GPU " + std::to_string(device); };
  if (const int device = running.device().device(); groups.device() != device)
    throw value_error("the groups are on " + place(groups.device()) + ", but the call runs on " +
                      place(device) + "; make them there");
  if (groups.length() != work.shape.length) {
    throw value_error("the groups were made for " + std::to_string(groups.length()) + " slices, but " +
                      (work.terms.gather.slices.present ? "gather" : "values") + " has " +
                      std::to_string(work.shape.length));
  }
  if (groups.size() != work.keys.size) {
    throw value_error("there are " + std::to_string(groups.size()) + " groups, but " +
                      std::to_string(work.keys.size) + " bins; make the groups with that size");
  }
  work.keys.groups = &groups._groups();
}

}  // namespace

job scatter_job(const call& running, const array_view& values, const given_index& given, int64_t size,
                const scatter_options& options) {
  const int axis = checked_axis(options.axis, values.rank());
  const array_view& index = given.array;
  require_integers(index, "index");
  if (given.groups == nullptr) running.admit(index, "index");
  running.admit(values, "values");

  job work;
  extents shape = values.shape();
  if (options.gather) {
    require_integers(*options.gather, "gather");
    require_rank(*options.gather, "gather", 1);
    running.admit(*options.gather, "gather");
    work.terms.gather.slices = line_of(*options.gather);
    work.terms.gather.limit = shape[axis];
    shape[axis] = options.gather->size();
  }
  const axis_groups groups = groups_around(axis, values.rank());
  work.shape = shape_of(shape, groups);
  work.terms.values = make_column(values, groups);
  work.terms.values.dense = work.terms.values.dense && !options.gather;
  work.keys.kind = key_kind::index;
  work.keys.size = size;
  work.keys.drop_bad = given.options_for(options).on_bad_index == bad_index::drop;
  if (given.groups != nullptr) set_groups(running, work, *given.groups);
  set_index(work, index, shape, axis);
  return work;
}

void scatter_into_output(call& running, job& work, const array_view& values, const scatter_options& options) {
  const reduction_spec& spec = spec_for(options.reduce, options.weights.has_value(), options.ddof);
  if (options.weights) {
    running.admit(*options.weights, "weights");
    const int axis = checked_axis(options.axis, values.rank());
    extents shape = values.shape();
    shape[axis] = work.shape.length;
    work.terms.weights = make_column(spread_weights(*options.weights, "weights", shape, {axis}),
                                     groups_around(axis, values.rank()));
  }
  reduce_into_output(running, work, spec, {options.accumulate, options.fill, options.skip_nan, options.ddof});
}

}  // namespace samebits::detail
