// The inside of a fixed<T, exponent>: one word, which holds twice the total in units, modulo 2^64. No add
// changes bit 0, so once a bad term sets it, it stays. The bits between the range and the top tell a total
// that has left the range from one inside it.
#pragma once

#include "samebits/detail/cell_words.hpp"

namespace samebits::detail::atomics {

// Terms and totals are below 2^53 units, so a double holds each exactly.
inline constexpr int fixed_bits = 53;
inline constexpr uint32_t saw_bad_term = 1;

// The range must reach the type's normal numbers, and the unit be no larger than its largest power of two.
SAMEBITS_INLINE constexpr int lowest_fixed_exponent(float_format format) {
  return format.unit_exponent() + format.precision() - fixed_bits;
}
SAMEBITS_INLINE constexpr int highest_fixed_exponent(float_format format) {
  return format.special_exponent() / 2;
}

// What a cell that held only this term would hold.
template <class T>
SAMEBITS_INLINE uint64_t fixed_word_of(T value, int exponent) {
  constexpr float_format format = format_of<T>();
  const float_parts parts = take_apart(bits_of(value), format);
  // The mantissa starts at the top of the range, above one spare bit, and drops to its place.
  const int drop = exponent - lowest_fixed_exponent(format) - parts.position;
  if (parts.special != 0 || drop < 0) return saw_bad_term;
  const uint64_t raised = parts.mantissa << (fixed_bits + 1 - format.precision());
  const int shift = smaller(drop, fixed_bits + 1);
  const uint64_t below_half = (uint64_t{1} << shift) - 1;
  const uint64_t twice_units = (raised + below_half + (raised >> shift >> 1 & 1)) >> shift & ~uint64_t{1};
  return parts.negative ? 0 - twice_units : twice_units;
}

// Adds a term's word, or another cell's.
template <class Access>
SAMEBITS_INLINE void add_fixed_word(const Access& cell, uint64_t word) {
  const auto flag = static_cast<uint32_t>(word & saw_bad_term);
  const auto deposit = [&](uint64_t total) {
    if (total != 0) cell.add(0, total);
    if (flag != 0) cell.change_low_half([](uint32_t bits) { return bits | saw_bad_term; });
  };
  cell.send(
      0, flag, word - flag, [](uint64_t a, uint64_t b) { return a + b; }, deposit);
}

SAMEBITS_INLINE int64_t fixed_units(uint64_t word) { return static_cast<int64_t>(word) >> 1; }

SAMEBITS_INLINE bool fixed_overflowed(uint64_t word) {
  constexpr int64_t limit = int64_t{1} << fixed_bits;
  return (word & saw_bad_term) != 0 || fixed_units(word) <= -limit || fixed_units(word) >= limit;
}

// The bits of the total, rounded once to `result`.
SAMEBITS_INLINE uint64_t rounded_fixed_total(uint64_t word, int exponent, float_format result) {
  if (fixed_overflowed(word)) return result.canonical_nan();
  return round_to(result, leading_bits_of(int128_t{fixed_units(word)}, exponent));
}

}  // namespace samebits::detail::atomics
