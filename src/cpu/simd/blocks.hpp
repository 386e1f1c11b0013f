// The shapes in which a panel of bins takes its elements. Elements are aligned, and dense along the vectors.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace samebits::detail::cpu {

// The most lanes that a vector of float32 has. Planes of totals have room up to a multiple of this.
inline constexpr int widest_vector = 16;

// Rows that each have one element for every bin, so that vectors run across the bins.
struct row_block {
  static constexpr int most_row_bits = 4;
  static constexpr int most_rows = 1 << most_row_bits;

  std::array<const std::byte*, most_rows> rows;
  // Where each row lies along the length. For totals that keep positions they rise, from block to block too.
  std::array<std::int64_t, most_rows> positions;
  int count = 0;
  // At least widest_vector.
  int width = 0;
  // From each row to one that will be read soon, in bytes.
  std::array<std::int64_t, most_rows> ahead;
  // The same for the factors of products, which are the weights or else the values again.
  std::array<const std::byte*, most_rows> factors;
  std::array<std::int64_t, most_rows> factors_ahead;

  void set(int row, const std::byte* values, const std::byte* its_factors, std::int64_t position,
           std::int64_t to_later, std::int64_t to_later_factors) {
    rows[row] = values;
    factors[row] = its_factors;
    positions[row] = position;
    ahead[row] = to_later;
    factors_ahead[row] = to_later_factors;
  }
};

// Lines that each belong to one bin, so that vectors run along them.
struct line_block {
  const std::byte* first;
  std::int64_t stride;
  int count;
  int length;
  // Of each line's first element, and from there to the next.
  std::int64_t position;
  std::int64_t position_step;
  // For products.
  const std::byte* first_factor;
  std::int64_t factor_stride;
};

}  // namespace samebits::detail::cpu
