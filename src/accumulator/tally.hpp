// What an accumulator of either kind is made of: a description, and the tables that it calls for.
#pragma once

#include <optional>
#include <vector>

#include "accumulator/totals.hpp"
#include "samebits/accumulator.hpp"

namespace samebits::detail {

// What must be equal for two accumulators to merge. A histogram is a count of int64, whatever its weights.
struct tally_description {
  reduction reduce = reduction::count;
  dtype type = dtype::int64;
  extents shape;
  std::vector<std::vector<double>> edges;

  bool is_histogram() const { return !edges.empty(); }
  // The bins of each table, a histogram's outside slots included.
  int64_t slots() const;
  // One table, or for a weighted histogram two: the weights and their squares.
  std::vector<table_kind> table_kinds(bool weighted) const;
};

// These check their arguments.
tally_description describe_accumulator(const extents& shape, dtype type, reduction reduce);
tally_description describe_edges(std::vector<std::vector<double>> edges);

class tally {
 public:
  tally(const context& where, tally_description description, std::vector<totals> tables);
  // Empty and unweighted.
  tally(const context& where, const tally_description& description);

  tally copy() const;
  tally copy_to(const context& other) const;

  bool weighted() const { return tables.size() == 2; }
  // An unweighted histogram's counts, as weights of 1 and their squares.
  std::vector<totals> counts_as_weights() const;

  // Throws value_error unless the two are on one device and, their first axes aside, alike.
  void require_mergeable(const tally& other, bool any_length = false) const;
  void merge(const tally& other, const bin_mapping& mapping);
  // Adds the first and last of `from` to a histogram's weights and squares, which it makes if it has none.
  void merge_weights(std::span<const totals> from);

  // Rounds a table into `out`. With `cropped`, a histogram's outside slots are left out.
  void finish(const totals& from, const mutable_array_view& out, bool cropped = false) const;

  context where;
  tally_description description;
  std::vector<totals> tables;
  kept_scratch scratch;

  // A histogram's axes, made at its first fill, and the memory behind those that list their edges.
  std::vector<axis> axes;
  std::vector<buffer> listed_edges;
};

}  // namespace samebits::detail
