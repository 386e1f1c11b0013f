// The inside of a fixed<T, exponent>: one signed word, which holds twice the total in units. No add changes
// bit 0, so once it is set to mark a lost total, it stays. A bad term sets it, and so does an add that sees
// the word wrap around. The bits between the range and the top let a total leave the range and come back.
#pragma once

#include "samebits/detail/cell_words.hpp"

namespace samebits::detail::atomics {

// Terms and totals are below 2^53 units, so a double holds each exactly.
inline constexpr int fixed_bits = 53;
inline constexpr uint32_t total_is_lost = 1;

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
  if (parts.special != 0 || drop < 0) return total_is_lost;
  const uint64_t raised = parts.mantissa << (fixed_bits + 1 - format.precision());
  const int shift = smaller(drop, fixed_bits + 1);
  const uint64_t below_half = (uint64_t{1} << shift) - 1;
  const uint64_t twice_units = (raised + below_half + (raised >> shift >> 1 & 1)) >> shift & ~uint64_t{1};
  return parts.negative ? 0 - twice_units : twice_units;
}

// The word of a cell that holds the totals of both.
SAMEBITS_INLINE uint64_t merged_fixed_words(uint64_t a, uint64_t b) {
  const uint64_t sum = (a & ~uint64_t{total_is_lost}) + b;
  const uint64_t wrapped = ((a ^ sum) & (b ^ sum)) >> 63;
  return sum | (a & total_is_lost) | wrapped;
}

SAMEBITS_INLINE uint64_t negated_fixed_word(uint64_t word) {
  return (word & total_is_lost) != 0 || word == top_bit<uint64_t> ? total_is_lost : 0 - word;
}

// Adds a term's word, or another cell's.
template <class Access>
SAMEBITS_INLINE void add_fixed_word(const Access& cell, uint64_t word) {
  const auto deposit = [&](uint64_t total) {
    const uint64_t amount = total & ~uint64_t{total_is_lost};
    // Taken as unsigned, a negative amount is 2^64 too large, so it carries unless the word wraps.
    const bool wrapped = amount != 0 && cell.add(0, amount) != static_cast<int>(amount >> 63);
    if (wrapped || total != amount) cell.change_low_half([](uint32_t bits) { return bits | total_is_lost; });
  };
  cell.send(
      0, 0, word, [](uint64_t a, uint64_t b) { return merged_fixed_words(a, b); }, deposit);
}

SAMEBITS_INLINE int64_t fixed_units(uint64_t word) { return static_cast<int64_t>(word) >> 1; }

SAMEBITS_INLINE bool fixed_overflowed(uint64_t word) {
  constexpr int64_t limit = int64_t{1} << fixed_bits;
  return (word & total_is_lost) != 0 || fixed_units(word) <= -limit || fixed_units(word) >= limit;
}

// The bits of the total, rounded once to `result`.
SAMEBITS_INLINE uint64_t rounded_fixed_total(uint64_t word, int exponent, float_format result) {
  if (fixed_overflowed(word)) return result.canonical_nan();
  return round_to(result, leading_bits_of(int128_t{fixed_units(word)}, exponent));
}

}  // namespace samebits::detail::atomics

namespace samebits::detail::cells {

// The part of a fixed cell that depends on neither the type of its terms nor its unit.
class fixed_total {
 protected:
  friend atomics::cell_access;

  template <class Access>
  SAMEBITS_INLINE void add_to(const Access& cell, bool subtracts) const {
    atomics::add_fixed_word(cell, subtracts ? atomics::negated_fixed_word(words_[0]) : words_[0]);
  }

  SAMEBITS_INLINE bool has_overflowed() const { return atomics::fixed_overflowed(words_[0]); }

  SAMEBITS_INLINE bool has_total_of(const fixed_total& other) const {
    return words_[0] == other.words_[0] || (has_overflowed() && other.has_overflowed());
  }

  uint64_t words_[1];
};

#ifdef _OPENMP
// clang-format off
#pragma omp declare reduction(+ : fixed_total : atomics::cell_access::merge(omp_out, omp_in)) \
    initializer(atomics::cell_access::clear(omp_priv))
// clang-format on
#endif

template <class T, int Exponent>
class fixed_kind : public fixed_total {
  static_assert(atomics::is_float<T>,
                "samebits: fixed<T, exponent> needs float16, bfloat16, float or double");
  static_assert(
      Exponent >= atomics::lowest_fixed_exponent(atomics::format_of<T>()) &&
          Exponent <= atomics::highest_fixed_exponent(atomics::format_of<T>()),
      "samebits: the exponent of fixed<T, exponent> must be from -66 to 15 for float16, -178 to 127 for "
      "bfloat16 and float, and -1074 to 1023 for double");

 public:
  using value_type = T;
  static constexpr int exponent = Exponent;

 protected:
  friend atomics::cell_access;

  template <class Access>
  static SAMEBITS_INLINE void add_term(const Access& cell, atomics::own_type<T> term) {
    atomics::add_fixed_word(cell, atomics::fixed_word_of(term, Exponent));
  }

  SAMEBITS_INLINE uint64_t rounded(float_format result) const {
    return atomics::rounded_fixed_total(words_[0], Exponent, result);
  }

  template <class Result>
  SAMEBITS_INLINE Result rounded_with(Result old) const {
    return atomics::rounded_sum<Exponent, 2>(
        old, has_overflowed() ? saw_nan : 0,
        [this](const limb_span& span) { deposit(0, atomics::fixed_units(words_[0]), span); });
  }
};

}  // namespace samebits::detail::cells
