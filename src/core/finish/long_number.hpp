// Numbers of thousands of bits that one thread owns, with what a variance or a quotient needs of them.
#pragma once

#include <cmath>

#include "core/terms/product.hpp"

namespace samebits::detail {

// Limbs of units 2^Unit. Only those that were touched are cleared or read, so a short number is cheap.
template <int Unit, int Limbs>
class long_number {
 public:
  static constexpr int unit = Unit;

  // Its fetch_add.
  SAMEBITS_INLINE int32_t operator()(int limb, uint32_t digit) {
    if (limb < first_ || limb >= end_) reach(limb);
    return limb_span{limbs_, 1, {0, Limbs}}(limb, digit);
  }

  SAMEBITS_NOINLINE void add(uint128_t magnitude, bool negative, int exponent) {
    deposit_magnitude(magnitude, negative, exponent - Unit, *this);
  }

  // Adds or subtracts span * 2^exponent * times.
  SAMEBITS_NOINLINE void add(const_limb_span span, int exponent, uint64_t times = 1, bool negative = false) {
    SAMEBITS_NO_UNROLL
    for (int limb = span.window.first; limb < span.window.end(); ++limb) {
      if (const int32_t digit = span[limb]; digit != 0)
        add(uint128_t{size_of_limb(digit)} * times, negative != (digit < 0), exponent + limb_bits * limb);
    }
  }

  // From the top down, so that no limb is read after it was added to.
  SAMEBITS_INLINE void multiply(uint64_t times) {
    SAMEBITS_NO_UNROLL
    for (int limb = end_ - 1; limb >= first_; --limb) {
      const int32_t digit = limbs_[limb];
      limbs_[limb] = 0;
      add(uint128_t{size_of_limb(digit)} * times, digit < 0, Unit + limb_bits * limb);
    }
  }

  SAMEBITS_INLINE void subtract_square(const_limb_span span, int exponent) {
    SAMEBITS_NO_UNROLL
    for (int limb = span.window.first; limb < span.window.end(); ++limb) {
      if (const int32_t digit = span[limb]; digit != 0)
        add(span, 2 * exponent + limb_bits * limb, size_of_limb(digit), digit > 0);
    }
  }

  SAMEBITS_INLINE void clear() { first_ = end_ = 0; }
  SAMEBITS_INLINE const_limb_span span() const { return {limbs_ + first_, 1, {first_, end_ - first_}}; }
  SAMEBITS_NOINLINE leading_bits leading() const { return leading_bits_of(span(), Unit); }

 private:
  static SAMEBITS_INLINE uint64_t size_of_limb(int64_t digit) { return digit < 0 ? -digit : digit; }

  SAMEBITS_INLINE void reach(int limb) {
    if (first_ == end_) first_ = end_ = limb;
    SAMEBITS_NO_UNROLL
    while (first_ > limb) limbs_[--first_] = 0;
    SAMEBITS_NO_UNROLL
    while (end_ <= limb) limbs_[end_++] = 0;
  }

  int first_ = 0;
  int end_ = 0;
  int32_t limbs_[Limbs];
};

// For 2^62 float64 values, with carries.
using long_sum = long_number<-1074, 70>;
// For 2^62 times the sum of their products. The limbs below 2^-2148 take the remainder of a division.
using long_product = long_number<-2400, 146>;

SAMEBITS_INLINE int top_exponent(const leading_bits& number) {
  return number.exponent + 128 - leading_zeros(number.magnitude);
}

// A magnitude that is not zero, cut or padded to `bits` bits.
SAMEBITS_INLINE uint128_t top_bits(const leading_bits& number, int bits) {
  return number.magnitude << leading_zeros(number.magnitude) >> (128 - bits);
}

// By long division, to `bits` bits or one more, unless those lie far below the least float64. The divisor is
// not zero, and the dividend is used up.
SAMEBITS_NOINLINE inline leading_bits long_quotient(long_product& dividend, const long_sum& divisor,
                                                    int bits) {
  leading_bits rest = dividend.leading();
  if (rest.magnitude == 0) return {};
  const leading_bits by = divisor.leading();
  const bool is_negative = rest.negative;
  const int lowest = long_product::unit - long_sum::unit - limb_bits * divisor.span().window.first;
  leading_bits quotient{0, larger(top_exponent(rest) - top_exponent(by) - bits, lowest),
                        is_negative != by.negative, true};
  // A digit is never too large, until the last, which is 1 and may take the rest past zero.
  const uint64_t too_much = static_cast<uint64_t>(top_bits(by, 63)) + 1;
  SAMEBITS_NO_UNROLL
  while (rest.magnitude != 0) {
    auto digit = static_cast<uint64_t>(top_bits(rest, 125) / too_much);
    int shift = top_exponent(rest) - top_exponent(by) - (125 - 63) - quotient.exponent;
    if (shift < 0) digit = larger<uint64_t>(1, digit >> smaller(-shift, 63));
    shift = larger(shift, 0);
    dividend.add(divisor.span(), long_sum::unit + quotient.exponent + shift, digit, !quotient.negative);
    rest = dividend.leading();
    if (rest.magnitude != 0 && rest.negative != is_negative) break;
    quotient.magnitude += uint128_t{digit} << shift;
  }
  quotient.inexact = rest.magnitude != 0;
  // Rounds to a zero, and keeps its sign.
  if (quotient.magnitude == 0) quotient.magnitude = 1;
  return quotient;
}

// With this many, a number's root has more bits than a float64.
inline constexpr int bits_for_root = 116;

// Of a number that is not negative, and has at least bits_for_root if it is inexact and matters.
SAMEBITS_NOINLINE inline leading_bits square_root(const leading_bits& number) {
  if (number.magnitude == 0) return {};
  const int bits = bits_for_root - 2 + (top_exponent(number) & 1);
  const uint128_t square = top_bits(number, bits);
  const bool was_cut = number.magnitude << leading_zeros(number.magnitude) << bits != 0;
  auto root = static_cast<uint64_t>(sqrt(static_cast<double>(static_cast<uint64_t>(square >> 52))) * 0x1p26);
  // One step of Newton's method leaves it right, or one too large.
  root = (root + static_cast<uint64_t>(square / root)) / 2;
  if (uint128_t{root} * root > square) --root;
  return {root, (top_exponent(number) - bits) / 2, false,
          number.inexact || was_cut || uint128_t{root} * root != square};
}

}  // namespace samebits::detail
