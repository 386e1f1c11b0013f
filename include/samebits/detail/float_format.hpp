// The layout of the four float types. Floats are taken apart as integers, so that no compiler flag, rounding
// mode or flush-to-zero setting can change a result.
#pragma once

#include "samebits/detail/bits.hpp"

namespace samebits::detail {

struct float_format {
  int fraction_bits;
  int exponent_bits;

  SAMEBITS_INLINE constexpr int precision() const { return fraction_bits + 1; }
  SAMEBITS_INLINE constexpr int special_exponent() const { return (1 << exponent_bits) - 1; }
  // The smallest subnormal is 2^unit_exponent.
  SAMEBITS_INLINE constexpr int unit_exponent() const {
    return 2 - (1 << (exponent_bits - 1)) - fraction_bits;
  }
  SAMEBITS_INLINE constexpr uint64_t hidden_bit() const { return uint64_t{1} << fraction_bits; }
  SAMEBITS_INLINE constexpr uint64_t sign_bit() const { return hidden_bit() << exponent_bits; }
  SAMEBITS_INLINE constexpr uint64_t infinity() const { return sign_bit() - hidden_bit(); }
  SAMEBITS_INLINE constexpr uint64_t canonical_nan() const { return infinity() | hidden_bit() >> 1; }
  SAMEBITS_INLINE constexpr bool is_nan(uint64_t bits) const {
    return (bits & (sign_bit() - 1)) > infinity();
  }
};

// Functions, because device code cannot refer to a constant of class type.
SAMEBITS_INLINE constexpr float_format float16_format() { return {10, 5}; }
SAMEBITS_INLINE constexpr float_format bfloat16_format() { return {7, 8}; }
SAMEBITS_INLINE constexpr float_format float32_format() { return {23, 8}; }
SAMEBITS_INLINE constexpr float_format float64_format() { return {52, 11}; }

// Which special values a sum has met. They combine by OR.
inline constexpr uint32_t saw_nan = 1;
inline constexpr uint32_t saw_plus_infinity = 2;
inline constexpr uint32_t saw_minus_infinity = 4;

// A float is (-1)^negative * mantissa * 2^(position + unit_exponent), unless `special` names what it is.
struct float_parts {
  uint64_t mantissa;
  int position;
  bool negative;
  uint32_t special;
};

SAMEBITS_INLINE constexpr float_parts take_apart(uint64_t bits, float_format format) {
  const bool negative = (bits & format.sign_bit()) != 0;
  const int exponent = static_cast<int>(bits >> format.fraction_bits) & format.special_exponent();
  const uint64_t fraction = bits & (format.hidden_bit() - 1);
  if (exponent == format.special_exponent()) {
    const uint32_t infinity = negative ? saw_minus_infinity : saw_plus_infinity;
    return {0, 0, negative, fraction != 0 ? saw_nan : infinity};
  }
  if (exponent == 0) return {fraction, 0, negative, 0};
  return {fraction | format.hidden_bit(), exponent - 1, negative, 0};
}

// The bits of a sum whose flags are not zero.
SAMEBITS_INLINE constexpr uint64_t special_result(uint32_t flags, float_format format) {
  if (flags == saw_plus_infinity) return format.infinity();
  if (flags == saw_minus_infinity) return format.infinity() | format.sign_bit();
  return format.canonical_nan();
}

}  // namespace samebits::detail
