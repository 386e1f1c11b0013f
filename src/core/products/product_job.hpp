// A job whose terms are exact products: of each value and its factor, which is its weight or else itself.
#pragma once

#include "core/read_element.hpp"

namespace samebits::detail {

// The scale of the limbs that a type's values are added on.
SAMEBITS_INLINE constexpr int unit_exponent_of(dtype type) {
  if (!is_float(type)) return 0;
  return (type == dtype::float64 ? float64_format() : float32_format()).unit_exponent();
}

// No magnitude reaches 2^this units.
SAMEBITS_INLINE constexpr int value_bits_of(dtype type) {
  return is_float(type) ? (type == dtype::float64 ? 1024 : 128) - unit_exponent_of(type) : 64;
}

// Whether float32 holds every value of the type, so that float64 holds the product of two.
SAMEBITS_INLINE constexpr bool fits_float32(dtype type) {
  return type == dtype::float32 || size_of(type) <= 2;
}

// Unrounded totals. The factors' table has the counts.
struct product_tables {
  bin_table factors;
  bin_table products;
};

struct product_job {
  // Its totals are not used.
  job work;
  // If present, a weight for each element of the job, after any gather.
  column weights;
  bool weights_per_slice = false;
  // The finish also needs the sum of the factors.
  bool sums_factors = false;
  int64_t ddof = 0;
  // Where the totals go if the finish keeps them.
  product_tables kept;

  SAMEBITS_INLINE const column& values() const { return work.terms.values; }
  SAMEBITS_INLINE const column& factors() const { return weights.present ? weights : values(); }
  SAMEBITS_INLINE bool is_narrow() const {
    return fits_float32(values().type) && fits_float32(factors().type);
  }

  SAMEBITS_INLINE int factor_unit() const { return unit_exponent_of(factors().type); }
  SAMEBITS_INLINE int product_unit() const { return unit_exponent_of(values().type) + factor_unit(); }

  // For a job without weights: the job that reads its values as a counted sum does.
  job as_sum() const {
    job summing = work;
    summing.totals = {{{total_for(total_of::sum, values().type).kind, term_kind::value, true}}};
    return summing;
  }

  // These have room for the most elements that a job may have.
  SAMEBITS_INLINE table_layout factor_layout() const {
    return layout_for(value_bits_of(factors().type), true);
  }
  SAMEBITS_INLINE table_layout product_layout() const {
    return layout_for(value_bits_of(values().type) + value_bits_of(factors().type), false);
  }
  SAMEBITS_INLINE int64_t table_bytes(int64_t bins) const {
    return bins * (factor_layout().bytes_per_bin() + product_layout().bytes_per_bin());
  }
  // Over table_bytes(bins), aligned to 8.
  SAMEBITS_INLINE product_tables tables_in(void* memory, int64_t bins) const {
    const bin_table first(memory, bins, factor_layout());
    return {first, {first.limbs + bins * first.window.count, bins, product_layout()}};
  }

 private:
  static SAMEBITS_INLINE table_layout layout_for(int value_bits, bool counted) {
    return {{0, divide_up(value_bits + 43, limb_bits)}, false, counted};
  }
};

// The table_bytes of one bin of float64 values and weights.
inline constexpr int widest_product_bytes = 816;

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

// False for an element that is left out. It raises the faults of the gather, but does not read the key.
SAMEBITS_INLINE bool read_product(const product_job& given, const element_place& place,
                                  product_element& read) {
  const int64_t slice = value_slice(given.work, place.along, given.work.finish.fault);
  if (slice == no_bin) return false;
  read.value = parts_of(load_at(given.values(), {place.outer, slice, place.inner}), given.values().type);
  read.factor =
      given.weights.present ? parts_of(load_at(given.weights, place), given.weights.type) : read.value;
  return !given.work.terms.skip_nan || read.value.special != saw_nan;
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
