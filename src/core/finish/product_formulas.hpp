// What each finish makes of a bin's products, if they are finite and the bin is not empty. Every formula
// stands here twice: on balls, which is quick and nearly always enough, and exactly.
#pragma once

#include "core/finish/finish.hpp"
#include "core/finish/long_number.hpp"
#include "core/finish/product_totals.hpp"

namespace samebits::detail {

SAMEBITS_INLINE ball enclosed_variance(int64_t ddof, const enclosed_bin& totals) {
  // Accumulators that merge can pass the counts that float64 holds.
  if (totals.count > int64_t{1} << 53) return {0, 0, HUGE_VAL};
  const auto count = static_cast<double>(totals.count);
  const auto freedom = static_cast<double>(totals.count - ddof);
  const ball spread = spread_of(count, totals.factors, totals.products);
  if (const double both = count * freedom; both < 0x1p53) return divided(spread, both);
  return divided(divided(spread, count), freedom);
}

SAMEBITS_INLINE ball enclosed_result(const job_finish& finish, const enclosed_bin& totals) {
  const finish_kind kind = finish.kind;
  if (kind == finish_kind::round) return totals.products;
  if (kind == finish_kind::divide_by_weights)
    return totals.products.is_zero() && totals.factors.is_far_from_zero() ? ball{}
                                                                          : totals.products / totals.factors;
  if (totals.products.is_zero() || (is_spread(kind) && totals.count == 1)) return {};
  const ball result = is_spread(kind) ? enclosed_variance(finish.out.ddof, totals) : totals.products;
  return kind == finish_kind::variance ? result : square_root(result);
}

// It uses the totals up. A weighted mean or a variance is also divided by 10^places.
SAMEBITS_INLINE leading_bits exact_result(const job_finish& finish, long_product& products, long_sum& factors,
                                          uint64_t count, int places) {
  const finish_kind kind = finish.kind;
  if (kind == finish_kind::round) return products.leading();
  if (kind == finish_kind::root) return square_root(products.leading());
  if (is_spread(kind)) {
    // (n * sum of squares - sum^2) / (n * (n - ddof))
    products.multiply(count);
    products.subtract_square(factors.span(), long_sum::unit);
    factors.clear();
    factors.add(uint128_t{count} * (count - finish.out.ddof), false, 0);
  }
  SAMEBITS_NO_UNROLL
  for (int place = 0; place < places; ++place) factors.multiply(10);
  const bool takes_root = kind == finish_kind::root_of_variance;
  const leading_bits quotient = long_quotient(products, factors, takes_root ? bits_for_root : 56);
  return takes_root ? square_root(quotient) : quotient;
}

}  // namespace samebits::detail
