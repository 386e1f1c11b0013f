// The meaning of every finish of a product_job, on exact totals.
#pragma once

#include "core/finish/finish_bin.hpp"
#include "core/products/long_number.hpp"

namespace samebits::detail {

SAMEBITS_INLINE void store_special(const job_finish& finish, int64_t bin, uint32_t flags) {
  store_result(finish, bin, {special_result(flags, format_of(finish.out.type)), true});
}

// One bin's totals, where they lie.
struct limb_totals {
  uint64_t count;
  const_limb_row factors;
  const_limb_row products;
  int factor_unit;
  int product_unit;
  uint32_t factor_flags;
  uint32_t product_flags;

  static SAMEBITS_INLINE limb_totals in(const product_tables& tables, int64_t at, int factor_unit,
                                        int product_unit) {
    return {tables.factors.counts[at],
            tables.factors.row(at),
            tables.products.row(at),
            factor_unit,
            product_unit,
            tables.factors.flags[at],
            tables.products.flags[at]};
  }

  // Cuts off the zeros at either end.
  SAMEBITS_INLINE void trim() {
    factors = used_limbs(factors);
    products = used_limbs(products);
  }

 private:
  // With no branch on a limb, so that a GPU's thread has many loads in flight.
  static SAMEBITS_INLINE const_limb_row used_limbs(const_limb_row row) {
    int first = row.window.end();
    int end = 0;
    for (int limb = row.window.first; limb < row.window.end(); ++limb) {
      const bool is_used = row[limb] != 0;
      first = is_used ? smaller(first, limb) : first;
      end = is_used ? limb + 1 : end;
    }
    return {first < end ? &row[first] : nullptr, row.stride, {first, larger(end - first, 0)}};
  }
};

class exact_bin {
 public:
  SAMEBITS_INLINE void add(const product_job& given, const product_element& element) {
    ++count_;
    product_flags_ |= special_product(element.value, element.factor);
    deposit_product(element, given.product_unit() - long_product::unit, products_);
    if (!given.sums_factors) return;
    factor_flags_ |= element.factor.special;
    deposit_number(element.factor, given.factor_unit() - long_sum::unit, factors_);
  }

  SAMEBITS_INLINE void take(limb_totals totals) {
    totals.trim();
    count_ = totals.count;
    factor_flags_ = totals.factor_flags;
    product_flags_ = totals.product_flags;
    if (factor_flags_ == 0) factors_.add(totals.factors, totals.factor_unit);
    if (product_flags_ == 0) products_.add(totals.products, totals.product_unit);
  }

  // No further element can change the result.
  SAMEBITS_INLINE bool is_nan() const { return (product_flags_ & saw_nan) != 0; }

  // Uses the totals up. A weighted mean or a variance is divided by 10^places before it is rounded.
  SAMEBITS_NOINLINE void finish(const job_finish& finish, int64_t ddof, int64_t bin, int places = 0) {
    if (finished_as_empty(finish, bin, count_)) return;
    if (finish.out.accumulate) add_old(finish.out, bin);
    if (const uint32_t flags = special_flags(finish.kind, ddof); flags != 0)
      return store_special(finish, bin, flags);
    store_result(finish, bin, to_type(finite_result(finish.kind, ddof, places), finish.out.type));
  }

 private:
  SAMEBITS_INLINE void add_old(const result_array& out, int64_t bin) {
    const float_parts old = parts_of(out.old(bin), out.type);
    if (old.special != saw_nan || !out.skips_old_nan) product_flags_ |= old.special;
    products_.add(old.mantissa, old.negative, old.position + unit_exponent_of(out.type));
  }

  SAMEBITS_INLINE uint32_t special_flags(finish_kind kind, int64_t ddof) const {
    if (is_spread(kind))
      return (product_flags_ | factor_flags_) != 0 || count_ <= static_cast<uint64_t>(ddof) ? saw_nan : 0;
    if (kind != finish_kind::divide_by_weights) return product_flags_;
    const leading_bits weight = factors_.leading();
    if (factor_flags_ != 0 || weight.magnitude == 0) return saw_nan;
    const bool is_infinite = product_flags_ == saw_plus_infinity || product_flags_ == saw_minus_infinity;
    return is_infinite && weight.negative ? product_flags_ ^ (saw_plus_infinity | saw_minus_infinity)
                                          : product_flags_;
  }

  SAMEBITS_INLINE leading_bits finite_result(finish_kind kind, int64_t ddof, int places) {
    if (kind == finish_kind::round) return products_.leading();
    if (kind == finish_kind::root) return square_root(products_.leading());
    if (is_spread(kind)) {
      // (n * sum of squares - sum^2) / (n * (n - ddof))
      products_.multiply(count_);
      products_.subtract_square(factors_.row(), long_sum::unit);
      factors_.clear();
      factors_.add(uint128_t{count_} * (count_ - ddof), false, 0);
    }
    SAMEBITS_NO_UNROLL
    for (int place = 0; place < places; ++place) factors_.multiply(10);
    const bool takes_root = kind == finish_kind::root_of_variance;
    const leading_bits quotient = long_quotient(products_, factors_, takes_root ? bits_for_root : 56);
    return takes_root ? square_root(quotient) : quotient;
  }

  uint64_t count_ = 0;
  uint32_t factor_flags_ = 0;
  uint32_t product_flags_ = 0;
  long_sum factors_;
  long_product products_;
};

// By one thread, for the slices order[begin] to order[end - 1]; a null order counts up. `place.along` is the
// key.
template <class Position>
SAMEBITS_NOINLINE void finish_segment_exactly(const product_job& given, element_place place,
                                              const Position* order, Position begin, Position end) {
  exact_bin totals;
  SAMEBITS_NO_UNROLL
  for (Position at = begin; at < end && !totals.is_nan(); ++at) {
    product_element element;
    if (read_product(given, {place.outer, order != nullptr ? order[at] : at, place.inner}, element))
      totals.add(given, element);
  }
  totals.finish(given.work.finish, given.ddof, bin_at(given.work, place, place.along));
}

}  // namespace samebits::detail
