// What each element adds to its bin. take.hpp has the arithmetic.
#pragma once

#include "core/column.hpp"

namespace samebits::detail {

enum class term_kind : std::uint8_t {
  // As it is for a sum, and encoded for a fold.
  value,
  // value + addend, rounded to their type.
  pair_sum,
  // value * value, rounded to float64.
  rounded_square,
  // A bit for the lowest limb of a finite float that is not zero.
  limb_bit,
  // The encoded value above the inverted 32-bit position, so that the greatest word is the first winner.
  value_and_position,
  // The inverted position of each element whose encoded value is its bin's winner.
  position_of_winner,
  // value * value and value * weight, unrounded.
  square,
  product,
};

// Whether a term depends on where its element lies, and not on its value alone.
SAMEBITS_INLINE constexpr bool depends_on_place(term_kind term) {
  return term == term_kind::pair_sum || term == term_kind::value_and_position ||
         term == term_kind::position_of_winner || term == term_kind::product;
}

// If present, slice l of the job is slice slices[l] of the values, which have `limit` of them.
struct slice_gather {
  column slices;
  int64_t limit = 0;
};

struct pair_operand {
  column addend;
  // Integers add as int64 or uint64, and must fit this.
  dtype type;
  // If set, it receives each sum, with the canonical NaN. Only for a line with no keys whose values and
  // addend are dense float32 or float64; it is dense too, and may be either of them.
  void* sums;
};

struct job_terms {
  // Absent when counting, unless NaN is to be skipped.
  column values;
  slice_gather gather;
  bool skip_nan = false;
  // What the kind of term needs beside the value.
  union {
    // For position_of_winner: a word for each bin.
    const uint64_t* winners = nullptr;
    pair_operand pair;
    // For product: a weight for each element of the job. A gather does not apply to them.
    column weights;
  };

  SAMEBITS_INLINE job_terms() {}
};

}  // namespace samebits::detail
