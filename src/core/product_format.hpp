// How a sum of products is kept. Each term is a value times its factor, which is its weight or else the value
// itself. A bin holds the sum of the products, the sum of the factors, and a count.
#pragma once

#include "core/bin_table.hpp"
#include "samebits/dtype.hpp"

namespace samebits::detail {

// The scale of the limbs that a type's values are added on.
SAMEBITS_INLINE constexpr int unit_exponent_of(dtype type) {
  if (!is_float(type)) return 0;
  return (type == dtype::float64 ? float64_format() : float32_format()).unit_exponent();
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

struct product_format {
  dtype value = dtype::float64;
  dtype factor = dtype::float64;
  // If not, the sum of the factors may be left at zero.
  bool sums_factors = false;

  SAMEBITS_INLINE constexpr bool is_narrow() const { return fits_float32(value) && fits_float32(factor); }
  SAMEBITS_INLINE constexpr int factor_unit() const { return unit_exponent_of(factor); }
  SAMEBITS_INLINE constexpr int product_unit() const { return unit_exponent_of(value) + factor_unit(); }

  // Both tables as one. Between their limbs lies one more plane, for the products' flags.
  SAMEBITS_INLINE constexpr table_layout layout() const {
    return {{0, limbs_for(bits_of(factor)) + 1 + limbs_for(bits_of(value) + bits_of(factor))}, false, true};
  }

  // The two tables in a whole table of that layout.
  SAMEBITS_INLINE product_tables split(const bin_table& both) const {
    const int limbs = limbs_for(bits_of(factor));
    return {{both.counts, both.bins, {{0, limbs}, false, true}},
            {both.limbs + both.bins * limbs, both.bins, {{0, both.window.count - limbs - 1}}}};
  }

 private:
  // No magnitude reaches 2^this units.
  static SAMEBITS_INLINE constexpr int bits_of(dtype type) {
    return is_float(type) ? (type == dtype::float64 ? 1024 : 128) - unit_exponent_of(type) : 64;
  }

  // With room for the 2^40 elements that a job may have, and for a sign.
  static SAMEBITS_INLINE constexpr int limbs_for(int bits) { return divide_up(bits + 43, limb_bits); }
};

}  // namespace samebits::detail
