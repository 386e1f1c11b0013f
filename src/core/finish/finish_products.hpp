// The end of a bin of products. Bounds settle nearly every result, and long arithmetic gives the others.
#pragma once

#include "core/bounds/rounding_test.hpp"
#include "core/finish/finish_bin.hpp"
#include "core/finish/product_formulas.hpp"

namespace samebits::detail {

SAMEBITS_INLINE void store_special(const job_finish& finish, int64_t bin, uint32_t flags) {
  store_result(finish, bin, {special_result(flags, format_of(finish.out.type)), true});
}

SAMEBITS_INLINE void store_empty_bin(const job_finish& finish, int64_t bin) {
  if (!finish.out.accumulate) store_result(finish, bin, finish.out.empty);
}

// One thread's exact totals of one bin.
class exact_bin {
 public:
  SAMEBITS_INLINE void add(const product_format& format, const product_element& element) {
    ++count_;
    product_flags_ |= special_product(element.value, element.factor);
    deposit_product(element, format.product_unit() - long_product::unit, products_);
    if (!format.sums_factors) return;
    factor_flags_ |= element.factor.special;
    deposit_number(element.factor, format.factor_unit() - long_sum::unit, factors_);
  }

  // Into a bin that is still empty.
  SAMEBITS_INLINE void take(const limb_totals& totals) {
    count_ = totals.count;
    factor_flags_ = totals.factor_flags;
    product_flags_ = totals.product_flags;
    if (factor_flags_ == 0) factors_.add(totals.factors, totals.factor_unit);
    if (product_flags_ == 0) products_.add(totals.products, totals.product_unit);
  }

  // No further element can change the result.
  SAMEBITS_INLINE bool is_nan() const { return (product_flags_ & saw_nan) != 0; }

  // It uses the totals up. `places` is as for exact_result.
  SAMEBITS_NOINLINE void finish(const job_finish& finish, int64_t bin, int places = 0) {
    if (count_ == 0) return store_empty_bin(finish, bin);
    if (finish.out.accumulate) add_old(finish.out, bin);
    if (const uint32_t flags = special_flags(finish); flags != 0) return store_special(finish, bin, flags);
    store_result(finish, bin,
                 to_type(exact_result(finish, products_, factors_, count_, places), finish.out.type));
  }

 private:
  SAMEBITS_INLINE void add_old(const result_array& out, int64_t bin) {
    const float_parts old = parts_of(out.old(bin), out.type);
    if (old.special != saw_nan || !out.skips_old_nan) product_flags_ |= old.special;
    products_.add(old.mantissa, old.negative, old.position + unit_exponent_of(out.type));
  }

  SAMEBITS_INLINE uint32_t special_flags(const job_finish& finish) const {
    if (is_spread(finish.kind))
      return (product_flags_ | factor_flags_) != 0 || count_ <= static_cast<uint64_t>(finish.out.ddof)
                 ? saw_nan
                 : 0;
    if (finish.kind != finish_kind::divide_by_weights) return product_flags_;
    const leading_bits weight = factors_.leading();
    if (factor_flags_ != 0 || weight.magnitude == 0) return saw_nan;
    const bool is_infinite = product_flags_ == saw_plus_infinity || product_flags_ == saw_minus_infinity;
    return is_infinite && weight.negative ? product_flags_ ^ (saw_plus_infinity | saw_minus_infinity)
                                          : product_flags_;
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
SAMEBITS_NOINLINE void finish_segment_exactly(const job& work, element_place place, const Position* order,
                                              Position begin, Position end) {
  exact_bin totals;
  SAMEBITS_NO_UNROLL
  for (Position at = begin; at < end && !totals.is_nan(); ++at) {
    product_element element;
    if (read_product(work, {place.outer, order != nullptr ? order[at] : at, place.inner}, element))
      totals.add(work.total.products, element);
  }
  totals.finish(work.finish, bin_at(work, place, place.along));
}

SAMEBITS_INLINE bool try_store_float(const job_finish& finish, int64_t bin, const ball& result) {
  uint64_t bits = 0;
  if (!try_round(result, finish.out.type, bits)) return false;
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

// False, with nothing written, if the bounds leave the result open. The bin must then be added again exactly.
SAMEBITS_INLINE bool try_finish_enclosed(const job_finish& finish, const product_format& format, int64_t bin,
                                         enclosed_bin totals) {
  if (totals.count == 0) {
    store_empty_bin(finish, bin);
    return true;
  }
  if (!is_float(finish.out.type)) return try_store_integer(finish, bin, totals.products);
  if (finish.out.accumulate) {
    const uint64_t old = finish.out.old(bin);
    if (!finish.out.skips_old_nan || !is_nan(old, finish.out.type))
      totals.products = totals.products + ball{to_double(old, finish.out.type)};
  }
  uint32_t flags = take_apart(bit_cast<uint64_t>(totals.products.high), float64_format()).special;
  // Finite values of 64 bits can overflow too, and an infinite mean needs the sign of the weights.
  const bool may_be_finite = size_of(format.value) == 8 || size_of(format.factor) == 8;
  if (flags != 0 && (may_be_finite || (flags != saw_nan && finish.kind == finish_kind::divide_by_weights)))
    return false;
  if (is_spread(finish.kind) && (flags != 0 || totals.count <= finish.out.ddof)) flags = saw_nan;
  if (flags == 0) return try_store_float(finish, bin, enclosed_result(finish, totals));
  store_special(finish, bin, flags);
  return true;
}

// Any finish, from exact totals.
SAMEBITS_NOINLINE inline void finish_products(const job_finish& finish, const product_format& format,
                                              int64_t bin, limb_totals totals) {
  totals = totals.trimmed();
  if (finish.keeps()) {
    add_to_table(finish.kept.factors, bin, totals.factors, totals.factor_flags, totals.count);
    return add_to_table(finish.kept.products, bin, totals.products, totals.product_flags, 0);
  }
  if ((totals.factor_flags | totals.product_flags) == 0 &&
      try_finish_enclosed(finish, format, bin, totals.enclosed()))
    return;
  exact_bin exact;
  exact.take(totals);
  exact.finish(finish, bin);
}

}  // namespace samebits::detail
