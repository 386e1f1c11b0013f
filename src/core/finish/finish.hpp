// Where a job's totals end: rounded in an array, or kept in a table.
#pragma once

#include "core/element_bits.hpp"
#include "core/fault.hpp"
#include "core/product_format.hpp"
#include "samebits/detail/reductions.hpp"

namespace samebits::detail {

SAMEBITS_INLINE bool is_spread(finish_kind kind) {
  return kind == finish_kind::variance || kind == finish_kind::root_of_variance;
}

struct result_array {
  // Dense and aligned, with one element for each bin.
  std::byte* data = nullptr;
  dtype type = dtype::float64;
  // The old result is one more element of each bin that takes any.
  bool accumulate = false;
  bool skips_old_nan = false;
  // `empty` is then the caller's, and not the reduction's own.
  bool has_fill = false;
  converted empty{0, true};
  // A variance is divided by the count less this.
  int64_t ddof = 0;

  SAMEBITS_INLINE std::byte* address(int64_t bin) const { return data + bin * size_of(type); }
  SAMEBITS_INLINE uint64_t old(int64_t bin) const { return load_bits(address(bin), type); }

  // Eight bytes of empty results.
  SAMEBITS_INLINE uint64_t empty_pattern() const {
    uint64_t pattern = empty.bits & mask_of(type);
    for (int filled = size_of(type); filled < 8; filled *= 2) pattern |= pattern << (8 * filled);
    return pattern;
  }
};

struct job_finish {
  finish_kind kind;
  union {
    result_array out;
    // For finish_kind::keep. The job's totals are added to it, and its window must hold the sums.
    bin_table table;
    // The same for products.
    product_tables kept;
  };
  fault_channel fault;

  SAMEBITS_INLINE job_finish(finish_kind how = finish_kind::round, const result_array& results = {})
      : kind(how), out(results) {}
  SAMEBITS_INLINE explicit job_finish(const bin_table& kept) : kind(finish_kind::keep), table(kept) {}
  SAMEBITS_INLINE explicit job_finish(const product_tables& both) : kind(finish_kind::keep), kept(both) {}

  SAMEBITS_INLINE bool keeps() const { return kind == finish_kind::keep; }
  SAMEBITS_INLINE bool divides() const { return kind == finish_kind::divide_by_count; }
  // Bins that take no element stay as they are.
  SAMEBITS_INLINE bool adds_to_old() const { return keeps() || out.accumulate; }
  // Each result follows from its bin's totals alone, whether it is empty or not.
  SAMEBITS_INLINE bool only_stores() const { return !adds_to_old() && !out.has_fill; }
};

}  // namespace samebits::detail
