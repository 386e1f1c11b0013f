// One bin's sum of products, sum of factors and count, in the forms that its finish takes.
#pragma once

#include "core/bounds/ball.hpp"
#include "core/product_format.hpp"

namespace samebits::detail {

// Known to within bounds.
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

// Exact, in limbs that stay where they lie.
struct limb_totals {
  uint64_t count;
  const_limb_span factors;
  const_limb_span products;
  int factor_unit;
  int product_unit;
  uint32_t factor_flags;
  uint32_t product_flags;

  static SAMEBITS_INLINE limb_totals in(const product_tables& tables, int64_t at,
                                        const product_format& format) {
    return {tables.factors.counts[at], tables.factors.span(at), tables.products.span(at),
            format.factor_unit(),      format.product_unit(),   tables.factors.flags[at],
            tables.products.flags[at]};
  }

  SAMEBITS_INLINE limb_totals trimmed() const {
    return {count,
            detail::trimmed(factors),
            detail::trimmed(products),
            factor_unit,
            product_unit,
            factor_flags,
            product_flags};
  }

  // For finite totals that were trimmed.
  SAMEBITS_INLINE enclosed_bin enclosed() const {
    return {ball_of(products, product_unit), ball_of(factors, factor_unit), static_cast<int64_t>(count)};
  }

 private:
  // Nothing is known of a total that lies near either end of float64's range.
  static SAMEBITS_INLINE ball ball_of(const_limb_span total, int unit_exponent) {
    if (total.window.count == 0) return {};
    const int lowest = unit_exponent + limb_bits * total.window.first;
    if (lowest < -1000 || lowest + limb_bits * total.window.count > 1000) return {0, 0, HUGE_VAL};
    double unit = bit_cast<double>(int64_t{1023 + lowest} << 52);
    ball sum;
    SAMEBITS_NO_UNROLL
    for (int limb = total.window.first; limb < total.window.end(); ++limb, unit *= 0x1p32)
      sum.radius += 2 * fabs(two_sum(sum.low, two_sum(sum.high, total[limb] * unit)));
    return make_ball(sum.high, sum.low, sum.radius);
  }
};

}  // namespace samebits::detail
