// The checks on what an accumulator is, and on which two may merge.
#include <cmath>

#include "accumulator/contents.hpp"
#include "api/checks.hpp"
#include "api/run_job.hpp"
#include "core/float_mode.hpp"

namespace samebits::detail {
namespace {

void require_within_limit(const extents& shape, int64_t extra_slots) {
  int64_t slots = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) throw value_error("the shape " + text_of(shape) + " has a negative length");
    if (extent > max_job_elements / slots - extra_slots)
      throw value_error("the shape " + text_of(shape) + " has more bins than the limit of 2^40");
    slots *= std::max<int64_t>(extent + extra_slots, 1);
  }
}

std::string names_that_merge() {
  std::string names;
  for (const reduction_spec& spec : reduction_specs) {
    if (spec.merges) names += (names.empty() ? "" : ", ") + std::string(spec.name);
  }
  return names.replace(names.rfind(", "), 1, " or");
}

std::string device_of(const context& where) {
  return where.is_cuda() ? "cuda:" + std::to_string(where.device()) : "cpu";
}

void require_same(std::string_view what, const std::string& one, const std::string& other) {
  if (one == other) return;
  throw value_error("cannot merge accumulators whose " + std::string(what) + " differ: " + one + " and " +
                    other);
}

}  // namespace

int64_t accumulator_description::slots() const {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent + (is_histogram() ? outside_slots : 0);
  return count;
}

std::vector<table_kind> accumulator_description::table_kinds(bool weighted) const {
  if (weighted) return {{total_kind::float64_sum}, {total_kind::float64_sum}};
  if (!spec().multiplies()) return {{total().kind, total().counted}};
  const total_kind factors = total_for(total_of::sum, weights.value_or(type)).kind;
  return {{factors, true}, {total_for(total_of::sum, type).kind, false, factors}};
}

accumulator_description describe_accumulator(const extents& shape, dtype type, reduction reduce, int64_t ddof,
                                             std::optional<dtype> weights) {
  const bool is_known = static_cast<std::size_t>(reduce) < std::size(reduction_specs);
  if (!is_known || !spec_of(reduce).merges) {
    throw value_error("an accumulator keeps a " + names_that_merge() +
                      (is_known ? ", not \"" + std::string(name_of(reduce)) + "\"" : ""));
  }
  spec_for(reduce, weights.has_value(), ddof);
  if (type > dtype::float64) throw type_error("the values' type is not one of the element types");
  if (weights > dtype::float64) throw type_error("the weights' type is not one of the element types");
  if (shape.size() == 0) throw value_error("an accumulator needs an axis of bins; for one total, use size 1");
  require_within_limit(shape, 0);
  return {reduce, type, shape, {}, ddof, weights};
}

accumulator_description describe_edges(std::vector<std::vector<double>> edges) {
  if (edges.empty() || edges.size() > max_job_axes) {
    throw value_error("a histogram was given edges for " + std::to_string(edges.size()) +
                      " axes, but must have 1 to " + std::to_string(max_job_axes));
  }
  const default_float_mode mode;
  extents shape;
  for (std::vector<double>& along : edges) {
    const std::string axis = " of axis " + std::to_string(shape.size());
    if (along.size() < 2)
      throw value_error("the edges" + axis + " number " + std::to_string(along.size()) +
                        ", but a bin needs 2");
    for (std::size_t at = 0; at < along.size(); ++at) {
      if (std::isnan(along[at]) || (at > 0 && along[at] < along[at - 1])) {
        throw value_error("edge " + std::to_string(at) + axis +
                          " is NaN or lower than the edge before it; edges must not decrease");
      }
      // Both zeros make the same bins, so they must make the same file.
      if (along[at] == 0) along[at] = 0;
    }
    shape.push_back(std::ssize(along) - 1);
  }
  require_within_limit(shape, outside_slots);
  return {.shape = shape, .edges = std::move(edges)};
}

void accumulator_contents::require_mergeable(const accumulator_contents& other) const {
  const accumulator_description& theirs = other.description;
  require_same("shapes", text_of(description.shape), text_of(theirs.shape));
  require_same("operations", std::string(name_of(description.reduce)), std::string(name_of(theirs.reduce)));
  require_same("ddof", std::to_string(description.ddof), std::to_string(theirs.ddof));
  require_same("types", text_of(description.type), text_of(theirs.type));
  const auto named = [](std::optional<dtype> weights) { return weights ? text_of(*weights) : "none"; };
  require_same("weights", named(description.weights), named(theirs.weights));
  const default_float_mode mode;
  for (std::size_t axis = 0; axis < description.edges.size(); ++axis) {
    const auto [one, another] = std::ranges::mismatch(description.edges[axis], theirs.edges[axis]);
    if (one != description.edges[axis].end())
      require_same("edges on axis " + std::to_string(axis), text_of(*one), text_of(*another));
  }
  if (where.device() != other.where.device()) {
    throw value_error("cannot merge an accumulator on " + device_of(other.where) + " into one on " +
                      device_of(where) + "; move one with to()");
  }
}

}  // namespace samebits::detail
