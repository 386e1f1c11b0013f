// The quick end of a bin of a product_job. It agrees with finish_exactly.hpp wherever it gives an answer.
#pragma once

#include "core/products/ball.hpp"
#include "core/products/finish_exactly.hpp"

namespace samebits::detail {

// NaN for an integer that float64 may lack, which leaves its bin open.
SAMEBITS_INLINE double number_to_enclose(uint64_t bits, dtype type) {
  const double number = to_double(bits, type);
  return is_float(type) || fabs(number) < 0x1p53 ? number : NAN;
}

struct enclosed_bin {
  ball products;
  ball factors;
  int64_t count = 0;

  SAMEBITS_INLINE void merge(const enclosed_bin& other) {
    products = products + other.products;
    factors = factors + other.factors;
    count += other.count;
  }
};

SAMEBITS_INLINE bool try_store_float(const job_finish& finish, int64_t bin, const ball& result) {
  if (!is_finite(result.high + result.reach())) return false;
  const dtype type = finish.out.type;
  // Each margin covers the rounding of the bound that it goes into. The added zeros turn -0 into +0.
  double lower = result.high + 0.0;
  double upper = lower;
  if (type == dtype::float64 && result.radius != 0) {
    const double margin = 2 * result.radius + 0x1p-51 * fabs(result.low);
    lower += result.low - margin;
    upper += result.low + margin;
  } else if (type != dtype::float64 && result.reach() != 0) {
    const double margin = 2 * result.reach() + 0x1p-51 * fabs(result.high);
    lower -= margin;
    upper += margin;
  }
  const uint64_t bits = nearest_of_type(upper, type);
  if (lower != upper && nearest_of_type(lower, type) != bits) return false;
  store_result(finish, bin, {bits, true});
  return true;
}

// Both parts of a sum of integers are whole, so they are exact if the radius is less than 1.
SAMEBITS_INLINE bool try_store_integer(const job_finish& finish, int64_t bin, const ball& sum) {
  if (!(sum.radius < 1 && fabs(sum.high) < 0x1p63)) return false;
  int128_t total = int128_t{static_cast<int64_t>(sum.high)} + static_cast<int64_t>(sum.low);
  if (finish.out.accumulate) total += integer_value(finish.out.old(bin), finish.out.type);
  store_result(finish, bin, to_integer(leading_bits_of(total, 0), finish.out.type));
  return true;
}

SAMEBITS_INLINE ball enclosed_variance(int64_t ddof, const enclosed_bin& totals) {
  const auto count = static_cast<double>(totals.count);
  const auto freedom = static_cast<double>(totals.count - ddof);
  const ball spread = spread_of(count, totals.factors, totals.products);
  if (const double both = count * freedom; both < 0x1p53) return divided(spread, both);
  return divided(divided(spread, count), freedom);
}

SAMEBITS_INLINE ball enclosed_result(finish_kind kind, int64_t ddof, const enclosed_bin& totals) {
  if (kind == finish_kind::round) return totals.products;
  if (kind == finish_kind::divide_by_weights)
    return totals.products.is_zero() && totals.factors.is_far_from_zero() ? ball{}
                                                                          : totals.products / totals.factors;
  if (totals.products.is_zero() || (is_spread(kind) && totals.count == 1)) return {};
  const ball result = is_spread(kind) ? enclosed_variance(ddof, totals) : totals.products;
  return kind == finish_kind::variance ? result : square_root(result);
}

// False, with nothing written, if the bounds leave the result open. The bin must then be added again exactly.
SAMEBITS_INLINE bool try_finish_enclosed(const product_job& given, int64_t bin, enclosed_bin totals) {
  const job_finish& finish = given.work.finish;
  if (finished_as_empty(finish, bin, totals.count)) return true;
  if (!is_float(finish.out.type)) return try_store_integer(finish, bin, totals.products);
  if (finish.out.accumulate) {
    const uint64_t old = finish.out.old(bin);
    if (!finish.out.skips_old_nan || !is_nan(old, finish.out.type))
      totals.products = totals.products + ball{to_double(old, finish.out.type)};
  }
  uint32_t flags = take_apart(bit_cast<uint64_t>(totals.products.high), float64_format()).special;
  // Finite values of 64 bits can overflow too, and an infinite mean needs the sign of the weights.
  const bool may_be_finite = size_of(given.values().type) == 8 || size_of(given.factors().type) == 8;
  if (flags != 0 && (may_be_finite || (flags != saw_nan && finish.kind == finish_kind::divide_by_weights)))
    return false;
  if (is_spread(finish.kind) && (flags != 0 || totals.count <= given.ddof)) flags = saw_nan;
  if (flags == 0) return try_store_float(finish, bin, enclosed_result(finish.kind, given.ddof, totals));
  store_special(finish, bin, flags);
  return true;
}

// Nothing is known of a total that lies near either end of float64's range.
SAMEBITS_INLINE ball enclose_limbs(const_limb_row row, int unit_exponent) {
  if (row.window.count == 0) return {};
  const int lowest = unit_exponent + limb_bits * row.window.first;
  if (lowest < -1000 || lowest + limb_bits * row.window.count > 1000) return {0, 0, HUGE_VAL};
  double unit = bit_cast<double>(int64_t{1023 + lowest} << 52);
  ball sum;
  SAMEBITS_NO_UNROLL
  for (int limb = row.window.first; limb < row.window.end(); ++limb, unit *= 0x1p32)
    sum.radius += 2 * fabs(add_and_recover(sum.low, add_and_recover(sum.high, row[limb] * unit)));
  return make_ball(sum.high, sum.low, sum.radius);
}

// Long division is left for the bins that need it.
SAMEBITS_NOINLINE inline void finish_limb_totals(const product_job& given, int64_t bin, limb_totals totals) {
  totals.trim();
  if ((totals.factor_flags | totals.product_flags) == 0 &&
      try_finish_enclosed(
          given, bin,
          {enclose_limbs(totals.products, totals.product_unit),
           enclose_limbs(totals.factors, totals.factor_unit), static_cast<int64_t>(totals.count)}))
    return;
  exact_bin exact;
  exact.take(totals);
  exact.finish(given.work.finish, given.ddof, bin);
}

}  // namespace samebits::detail
