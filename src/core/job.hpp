// The one description of bulk work: keys x values x operation, finished into an array or merged into a table.
// A job holds no memory, and is copied to the GPU as a kernel argument.
#pragma once

#include "core/axis.hpp"
#include "core/bin_table.hpp"
#include "core/column.hpp"
#include "core/fault.hpp"
#include "core/fold_code.hpp"

namespace samebits::detail {

// The limbs of full range have room for this many terms in one bin.
inline constexpr int64_t max_job_elements = int64_t{1} << 40;
inline constexpr int max_job_axes = 8;

// What the bins are made of. Strategies are compiled once for each.
enum class family : std::uint8_t { count, float32_sum, float64_sum, integer_sum, fold32, fold64 };

enum class key_kind : std::uint8_t { none, index, axes };

// Element (o, l, i) with key k belongs to bin (o * size + k) * inner + i.
struct job_keys {
  key_kind kind = key_kind::none;
  int64_t size = 1;

  column index;
  // The index depends on l alone, so whole slices share a key.
  bool index_per_slice = true;
  // An error then names position l * position_step: more than 1 for an index that was broadcast over slices.
  int64_t position_step = 1;
  // Also covers `gather`.
  bool drop_bad = false;

  // The key counts through the axes' slots in row-major order. Such jobs are lines.
  int axis_count = 0;
  job_axis axes[max_job_axes];
};

// What is taken from each element.
enum class transform : std::uint8_t {
  none,
  // value + addend, rounded to their type. Integers add as int64 or uint64, and must fit `pair_type`.
  add,
  // value * value, rounded to float64.
  square,
  // A bit for the lowest limb of a finite float that is not zero.
  limb_mask,
  // The encoded value above the inverted 32-bit position, so that the greatest word is the first winner.
  value_and_position,
  // The inverted position of each element whose encoded value is its bin's entry in `winners`.
  position_of_winner,
};

struct job_values {
  // Absent when counting, unless NaN is to be skipped.
  column source;
  transform take = transform::none;
  bool skip_nan = false;
  // For the fold families.
  fold_code code;

  // If present, slice l is slice gather[l] of the source, which has `gather_limit` of them.
  column gather;
  int64_t gather_limit = 0;

  column addend;
  dtype pair_type = dtype::int64;
  // Receives each value + addend, with the canonical NaN. Only set in a line with no keys whose source and
  // addend are dense float32 or float64; it is dense too, and may be either of them. Only the one_bin
  // strategy writes it.
  void* pair_sums = nullptr;

  const uint64_t* winners = nullptr;

  // Whether the int64_t that an integer sum loads holds a uint64.
  SAMEBITS_INLINE bool is_unsigned() const {
    return source.type == dtype::uint64 || (take == transform::add && is_unsigned_integer(source.type));
  }
};

struct job_result {
  // What the caller asked for.
  reduction reduce = reduction::sum;
  dtype value_type = dtype::float64;

  // Dense and aligned, with one element for each bin.
  std::byte* out = nullptr;
  dtype type = dtype::float64;
  bool accumulate = false;
  bool skip_nan = false;
  bool has_fill = false;
  uint64_t fill = 0;
  // A fold's words are stored as they are, as uint64.
  bool raw_words = false;
  // The bits of a word that hold an inverted position.
  uint64_t position_mask = 0;

  // If it has bins, they take the job's totals in place of `out`. Its window must hold the merged totals.
  bin_table table;

  fault_channel fault;
};

struct job {
  family bins_of = family::count;
  // Each bin also needs to know how many elements it took. Never set for the count family.
  bool counted = false;
  // At least one element and one bin.
  job_shape shape;
  job_keys keys;
  job_values values;
  job_result result;

  SAMEBITS_INLINE int64_t bins() const { return shape.outer * keys.size * shape.inner; }
};

}  // namespace samebits::detail
