// Floats as unsigned integers that sort the same way, with -0 below +0. Min and max then need integer
// operations only.
#pragma once

#include "samebits/detail/bits.hpp"

namespace samebits::detail {

template <class Word>
inline constexpr Word top_bit = static_cast<Word>(Word{1} << (8 * sizeof(Word) - 1));

template <class Word>
SAMEBITS_INLINE constexpr Word ordered_from_float_bits(Word bits) {
  return static_cast<Word>((bits & top_bit<Word>) != 0 ? ~bits : bits | top_bit<Word>);
}

template <class Word>
SAMEBITS_INLINE constexpr Word float_bits_from_ordered(Word ordered) {
  return static_cast<Word>((ordered & top_bit<Word>) != 0 ? ordered ^ top_bit<Word> : ~ordered);
}

// How unsigned words combine. Zero is the identity of each; min and AND are max and OR of the complements.
enum class fold : std::uint8_t { max, bit_or, bit_xor };

template <class Word>
SAMEBITS_INLINE Word folded(fold how, Word a, Word b) {
  if (how == fold::max) return larger(a, b);
  return static_cast<Word>(how == fold::bit_or ? a | b : a ^ b);
}

}  // namespace samebits::detail
