// What an accumulator of either kind is made of: a description, and the tables that it calls for.
#pragma once

#include <optional>
#include <vector>

#include "accumulator/growing_table.hpp"
#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/run_job.hpp"
#include "samebits/accumulator.hpp"

namespace samebits::detail {

// What must be equal for two accumulators to merge. A histogram is a count of int64, whatever its weights.
struct accumulator_description {
  reduction reduce = reduction::count;
  dtype type = dtype::int64;
  extents shape;
  std::vector<std::vector<double>> edges;
  int64_t ddof = 0;
  // Their type, for a weighted sum or mean.
  std::optional<dtype> weights;

  bool is_histogram() const { return !edges.empty(); }
  const reduction_spec& spec() const { return spec_for(reduce, weights.has_value()); }
  // The type that decides the type of the result.
  dtype term_type() const { return weights ? type_of_products(type, *weights) : type; }
  job_total total() const { return total_for(spec(), type, weights.value_or(type)); }
  // The bins of each table, a histogram's outside slots included.
  int64_t slots() const;
  // A table for each total. With weights there are two: the weights, and then their products with the values,
  // or in a `weighted` histogram their squares.
  std::vector<table_kind> table_kinds(bool weighted) const;
};

// These check their arguments.
accumulator_description describe_accumulator(const extents& shape, dtype type, reduction reduce, int64_t ddof,
                                             std::optional<dtype> weights = std::nullopt);
accumulator_description describe_edges(std::vector<std::vector<double>> edges);

class accumulator_contents {
 public:
  accumulator_contents(const context& where, accumulator_description description,
                       std::vector<growing_table> tables);
  // Empty and unweighted.
  accumulator_contents(const context& where, const accumulator_description& description);

  accumulator_contents copy() const;
  accumulator_contents copy_to(const context& other) const;

  bool weighted() const { return description.is_histogram() && tables.size() == 2; }
  // An unweighted histogram's counts, as weights of 1 and their squares.
  std::vector<growing_table> counts_as_weights() const;

  // Throws value_error unless the two are on one device and alike.
  void require_mergeable(const accumulator_contents& other) const;
  void merge(const accumulator_contents& other);
  // Adds the first and last of `from` to a histogram's weights and squares, which it makes if it has none.
  void merge_weights(std::span<const growing_table> from);

  // Rounds tables into `out`. With `cropped`, a histogram's outside slots are left out.
  void finish(std::span<const growing_table> from, const mutable_array_view& out, bool cropped = false) const;

  context where;
  accumulator_description description;
  std::vector<growing_table> tables;
  kept_scratch scratch;

  // A histogram's axes, made at its first fill, and the memory behind those that list their edges.
  std::vector<axis> axes;
  std::vector<buffer> listed_edges;
};

}  // namespace samebits::detail
