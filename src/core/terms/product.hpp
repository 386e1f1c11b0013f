// Exact products of two numbers of any types, and how they are added to limbs.
#pragma once

#include <cmath>

#include "core/read_element.hpp"

namespace samebits::detail {

// A number of any type, with its position counted from that type's unit.
SAMEBITS_INLINE float_parts parts_of(uint64_t bits, dtype type) {
  if (type == dtype::float64) return take_apart(bits, float64_format());
  if (is_float(type)) return sum_total<float>::parts_of(widen_float(bits, type));
  const auto number = static_cast<uint64_t>(widen_integer(bits, type));
  const bool negative = type != dtype::uint64 && number >> 63 != 0;
  return {negative ? 0 - number : number, 0, negative, 0};
}

SAMEBITS_INLINE uint32_t special_product(const float_parts& a, const float_parts& b) {
  const uint32_t specials = a.special | b.special;
  if (specials == 0) return 0;
  const bool has_zero = (a.mantissa | a.special) == 0 || (b.mantissa | b.special) == 0;
  if ((specials & saw_nan) != 0 || has_zero) return saw_nan;
  return a.negative != b.negative ? saw_minus_infinity : saw_plus_infinity;
}

struct product_element {
  float_parts value;
  float_parts factor;
};

SAMEBITS_INLINE product_element element_of(const product_format& format, const product_bits& bits) {
  return {parts_of(bits.value, format.value), parts_of(bits.factor, format.factor)};
}

// As read_element, for a place whose key is known. False if the element is left out.
SAMEBITS_INLINE bool read_product(const job& work, const element_place& place, product_element& read) {
  const int64_t slice = value_slice(work, place.along, work.finish.fault);
  if (slice == no_bin) return false;
  const uint64_t bits = load_at(work.terms.values, {place.outer, slice, place.inner});
  read = element_of(work.total.products, take_single<product_total>(work, bits, {place, 0}));
  return !work.terms.skip_nan || read.value.special != saw_nan;
}

// NaN for an integer that float64 may lack, which leaves its bin open.
SAMEBITS_INLINE double number_to_enclose(uint64_t bits, dtype type) {
  const double number = to_double(bits, type);
  return is_float(type) || fabs(number) < 0x1p53 ? number : NAN;
}

// Adds or subtracts magnitude * 2^position, as `deposit` adds a term. The magnitude has 64 or 128 bits.
template <class Magnitude, class FetchAdd>
SAMEBITS_INLINE void deposit_magnitude(Magnitude magnitude, bool negative, int position,
                                       FetchAdd&& fetch_add) {
  const int shift = position & (limb_bits - 1);
  uint32_t digit = static_cast<uint32_t>(magnitude) << shift;
  magnitude >>= limb_bits - shift;
  int64_t carry = 0;
  SAMEBITS_NO_UNROLL
  for (int limb = position >> 5; digit != 0 || magnitude != 0 || carry != 0; ++limb) {
    const int64_t amount = negative ? carry - digit : carry + digit;
    const auto low = static_cast<uint32_t>(amount);
    carry = left_over(amount, low != 0 ? fetch_add(limb, low) : 0);
    digit = static_cast<uint32_t>(magnitude);
    magnitude >>= limb_bits;
  }
}

template <class Magnitude = uint128_t, class FetchAdd>
SAMEBITS_INLINE void deposit_product(const product_element& element, int shift, FetchAdd&& fetch_add) {
  const auto& [value, factor] = element;
  deposit_magnitude(Magnitude{value.mantissa} * factor.mantissa, value.negative != factor.negative,
                    value.position + factor.position + shift, fetch_add);
}

template <class FetchAdd>
SAMEBITS_INLINE void deposit_number(const float_parts& number, int shift, FetchAdd&& fetch_add) {
  deposit_magnitude(number.mantissa, number.negative, number.position + shift, fetch_add);
}

}  // namespace samebits::detail
