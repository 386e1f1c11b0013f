// Reductions by key.
#pragma once

#include <optional>
#include <vector>

#include "samebits/array.hpp"
#include "samebits/buffer.hpp"
#include "samebits/context.hpp"
#include "samebits/grouping.hpp"
#include "samebits/reduction.hpp"
#include "samebits/scalar.hpp"

namespace samebits {

enum class bad_index : std::uint8_t { raise, drop };

struct scatter_options {
  reduction reduce = reduction::sum;
  int axis = 0;
  // Slice i of the input is then slice gather[i] of `values`.
  std::optional<array_view> gather = std::nullopt;
  // Takes the old contents of `out` as one more element of each bin that an element names.
  bool accumulate = false;
  // What an empty bin gets, in place of the operation's own answer.
  std::optional<scalar> fill = std::nullopt;
  bool skip_nan = false;
  bad_index on_bad_index = bad_index::raise;
  // For sum and mean: a weight for each slice, or for each element, of the input after any gather. Products
  // are exact.
  std::optional<array_view> weights = std::nullopt;
  // For var and std, which divide by the count less this.
  std::int64_t ddof = 0;
};

// Combines the values that share an index. A 1-D index names a bin for each slice along `axis`; an index of
// the values' shape names one for each element. `out` has the values' shape, with the number of bins along
// `axis`.
void scatter(const context& where, const array_view& values, const array_view& index,
             const mutable_array_view& out, const scatter_options& options = {});

// `out` has as many bins as there are groups.
void scatter(const context& where, const array_view& values, const grouping& index,
             const mutable_array_view& out, const scatter_options& options = {});

struct bincount_options {
  std::optional<array_view> weights = std::nullopt;
  bool accumulate = false;
  bad_index on_bad_index = bad_index::raise;
};

// Counts each key of the 1-D `x`, or sums its weights. The length of `out` is the number of bins.
void bincount(const context& where, const array_view& x, const mutable_array_view& out,
              const bincount_options& options = {});
void bincount(const context& where, const grouping& x, const mutable_array_view& out,
              const bincount_options& options = {});

// The largest index + 1, and 0 if none is positive or zero. Waits for the context.
std::int64_t size_for_index(const context& where, const array_view& index);

struct group_by_options {
  reduction reduce = reduction::sum;
  // By default result_type(reduce, the values' type).
  std::optional<dtype> type = std::nullopt;
  bool skip_nan = false;
  // These two are as in scatter_options.
  std::optional<array_view> weights = std::nullopt;
  std::int64_t ddof = 0;
};

struct groups {
  buffer keys;     // distinct and ascending
  buffer results;  // one, or one row, for each key
};

// Combines the values, or rows, that share a key, however sparse the keys are. -0 is 0, and all NaNs are
// one key, which comes last. Waits for the context.
groups group_by(const context& where, const array_view& keys, const array_view& values,
                const group_by_options& options = {});

// Counts each key.
groups group_by(const context& where, const array_view& keys);

struct group_table {
  std::vector<buffer> keys;     // one for each column of keys, sorted by the first, then by the next
  std::vector<buffer> results;  // one for each reduction
};

// For a key of several columns, and any number of reductions. The keys are ranked once.
group_table group_by_columns(const context& where, const std::vector<array_view>& keys,
                             const array_view& values, const std::vector<group_by_options>& reductions);

// These leave out the groups that are empty.
groups group_by(const context& where, const grouping& keys, const array_view& values,
                const group_by_options& options = {});
groups group_by(const context& where, const grouping& keys);

}  // namespace samebits
