// Min, max and the bitwise reductions of every type, as three operations on unsigned words whose identity is
// 0.
#pragma once

#include "core/element_bits.hpp"
#include "samebits/detail/ordering.hpp"

namespace samebits::detail {

struct fold_code {
  fold how = fold::max;
  // Min and AND are max and OR of the complements.
  bool reversed = false;
  dtype type = dtype::uint64;
  // How many low bits of a word hold an inverted position.
  std::uint8_t position_bits = 0;
  uint64_t mask = 0;
  uint64_t sign = 0;
  uint64_t flip_if_positive = 0;
  uint64_t flip_if_negative = 0;
  // A magnitude above this is a NaN, which becomes the greatest word.
  uint64_t infinity = ~uint64_t{0};

  template <class Word>
  SAMEBITS_INLINE bool is_nan(Word bits) const {
    return static_cast<Word>(bits & ~static_cast<Word>(sign)) > static_cast<Word>(infinity);
  }

  // A bool must be 0 or 1.
  template <class Word>
  SAMEBITS_INLINE Word encode(Word bits) const {
    const auto flip =
        static_cast<Word>((bits & static_cast<Word>(sign)) != 0 ? flip_if_negative : flip_if_positive);
    return is_nan(bits) ? static_cast<Word>(mask) : static_cast<Word>(bits ^ flip);
  }

  SAMEBITS_INLINE uint64_t decode(uint64_t word) const {
    if (is_float(type) && word == mask) return format_of(type).canonical_nan();
    if (is_float(type) && word == 0) return (flip_if_positive & sign) != 0 ? infinity | sign : infinity;
    const uint64_t if_positive = word ^ flip_if_positive;
    return (if_positive & sign) == 0 ? if_positive : word ^ flip_if_negative;
  }
};

SAMEBITS_INLINE fold_code make_fold_code(fold how, bool reversed, dtype type) {
  fold_code code{how, reversed, type};
  code.mask = mask_of(type);
  code.flip_if_positive = code.flip_if_negative = reversed ? code.mask : 0;
  if (how != fold::max) return code;
  code.sign = sign_bit_of(type);
  code.flip_if_positive ^= code.sign;
  code.flip_if_negative ^= is_float(type) ? code.mask : code.sign;
  if (is_float(type)) code.infinity = format_of(type).infinity();
  return code;
}

}  // namespace samebits::detail
