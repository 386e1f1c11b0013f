// The one description of bulk work: keys x terms x total x finish. A job holds no memory, and is copied to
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
  job_total total;
  job_finish finish;

  SAMEBITS_INLINE int64_t bins() const { return shape.outer * keys.size * shape.inner; }

  SAMEBITS_INLINE bool multiplies() const { return total.kind == total_kind::product_sum; }
  SAMEBITS_INLINE bool has_weights() const { return total.term == term_kind::product; }
  SAMEBITS_INLINE const column& factors() const { return has_weights() ? terms.weights : terms.values; }

  // The total whose terms a partition moves. Squares are made only once their values have arrived.
  job_total moved_total() const {
    return multiplies() ? job_total{total_for(total_of::sum, terms.values.type).kind, term_kind::value, true}
                        : total;
  }

  SAMEBITS_INLINE bool adds_pairs() const { return total.term == term_kind::pair_sum; }
  SAMEBITS_INLINE void* pair_sums() const { return adds_pairs() ? terms.pair.sums : nullptr; }

  // Whether a term has both a 64-bit value and its position, which few strategies can hold.
  SAMEBITS_INLINE bool has_wide_positions() const {
    return total.term == term_kind::value_and_position && size_of(terms.values.type) == 8;
  }

  // Whether the int64_t that an integer sum takes holds a uint64.
  SAMEBITS_INLINE bool has_unsigned_terms() const {
    return terms.values.type == dtype::uint64 || (adds_pairs() && is_unsigned_integer(terms.values.type));
  }
};

}  // namespace samebits::detail
