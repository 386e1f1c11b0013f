// The inner loops of panels and lines whose totals are integers: sums of integers, and folds of any type.
#pragma once

#include "cpu/simd/blocks.hpp"
#include "cpu/simd/kernels.hpp"

namespace samebits::detail::cpu {

// Sums of fewer than 2^31 integers.
struct integer_sums {
  // Modulo 2^64, which is all that types below 64 bits need.
  uint64_t* wrapped;
  // The sums of the upper halves of 64-bit integers, each raised by 2^31 if it has a sign.
  uint64_t* upper;
};

// Makes an element its rank: a signed integer of its own size, which is greatest for the winner. NaN of
// either sign wraps around to one end.
struct rank_code {
  int bytes;
  int64_t flip;
  int64_t flip_if_negative;
  int64_t shift;
  // Ranks beyond these count as these. Nothing ranks below the floor, so an empty bin has it.
  int64_t floor;
  int64_t ceiling;
  // For floats, one of those two stands for NaN or for an empty bin, and has these bits as its result.
  int64_t special_rank;
  int64_t special_bits;
};

struct ranked_bins {
  std::byte* ranks;
  // Null if they are not wanted.
  int64_t* positions;
};

struct integer_kernels {
  void (*add_rows)(const row_block& block, dtype type, integer_sums sums);
  void (*add_lines)(const line_block& block, dtype type, integer_sums sums);

  void (*fold_rows)(const row_block& block, const rank_code& code, ranked_bins bins);
  void (*fold_lines)(const line_block& block, const rank_code& code, ranked_bins bins);
  // Back to the elements' bits, with no padding.
  void (*decode_ranks)(const void* ranks, int count, const rank_code& code, void* results);
  // Any fold of a batch, as the word that the code gives it.
  uint64_t (*fold_batch)(const void* values, dtype type, int count, const fold_code& code);
};

const integer_kernels& integer_simd();

}  // namespace samebits::detail::cpu
