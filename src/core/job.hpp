// The one description of bulk work: keys x terms x totals x finish. A job holds no memory, and is copied to
// the GPU as a kernel argument.
#pragma once

#include "core/finish/finish.hpp"
#include "core/keys/keys.hpp"
#include "core/terms/terms.hpp"
#include "core/totals.hpp"

namespace samebits::detail {

// The limbs of full range have room for this many terms in one bin.
inline constexpr int64_t max_job_elements = int64_t{1} << 40;

struct job {
  // At least one element and one bin.
  job_shape shape;
  job_keys keys;
  job_terms terms;
  job_totals totals;
  job_finish finish;

  SAMEBITS_INLINE int64_t bins() const { return shape.outer * keys.size * shape.inner; }

  // A strategy fills one total. src/api/run_job.cpp runs a job that has several as one job for each.
  SAMEBITS_INLINE const job_total& total() const { return totals.each[0]; }
  SAMEBITS_INLINE job_total& total() { return totals.each[0]; }

  SAMEBITS_INLINE bool adds_pairs() const { return total().term == term_kind::pair_sum; }
  SAMEBITS_INLINE void* pair_sums() const { return adds_pairs() ? terms.pair.sums : nullptr; }

  // Whether a term has both a 64-bit value and its position, which few strategies can hold.
  SAMEBITS_INLINE bool has_wide_positions() const {
    return total().term == term_kind::value_and_position && size_of(terms.values.type) == 8;
  }

  // Whether the int64_t that an integer sum takes holds a uint64.
  SAMEBITS_INLINE bool has_unsigned_terms() const {
    return terms.values.type == dtype::uint64 || (adds_pairs() && is_unsigned_integer(terms.values.type));
  }
};

}  // namespace samebits::detail
