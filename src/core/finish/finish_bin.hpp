// The end of every strategy: one bin's exact total becomes its result, or joins a table. One
// thread finishes each bin, once. `count` matters only in a counted job.
#pragma once

#include "core/job.hpp"

namespace samebits::detail {

SAMEBITS_INLINE void store_result(const job_finish& finish, int64_t bin, converted value) {
  if (!value.fits) finish.fault.raise(fault_kind::total_overflow, bin);
  store_bits(finish.out.address(bin), finish.out.type, value.bits);
}

// Deals with a bin that took no element, where that differs from finishing its zero total.
SAMEBITS_INLINE bool finished_as_empty(const job_finish& finish, int64_t bin, uint64_t count) {
  if (count != 0) return false;
  if (finish.out.has_fill) store_result(finish, bin, finish.out.empty);
  return finish.out.has_fill || finish.out.accumulate;
}

// Out of line, or each of a kernel's ways to finish would have a copy to compile.
SAMEBITS_NOINLINE inline void store_any_total(const job_finish& finish, int64_t bin, leading_bits total,
                                              uint32_t flags, uint64_t count) {
  converted value = finish.out.empty;
  if (flags != 0) {
    value = {special_result(flags, format_of(finish.out.type)), true};
  } else if (!finish.divides() || count != 0) {
    value = to_type(finish.divides() ? divided(total, count) : total, finish.out.type);
  }
  store_result(finish, bin, value);
}

SAMEBITS_INLINE void store_total(const job_finish& finish, int64_t bin, const leading_bits& total,
                                 uint32_t flags, uint64_t count) {
  const dtype type = finish.out.type;
  if (flags != 0 || finish.divides() || !is_float(type))
    return store_any_total(finish, bin, total, flags, count);
  store_bits(finish.out.address(bin), type, round_to(format_of(type), total));
}

// The old result may be of any type, so it is added in a window that reaches both it and the total.
SAMEBITS_NOINLINE inline void store_total_with_old(const job_finish& finish, int64_t bin,
                                                   const_limb_span total, int unit_exponent, uint32_t flags,
                                                   uint64_t count) {
  const uint64_t old = finish.out.old(bin);
  term<int64_t> extra{};
  if (is_float(finish.out.type)) {
    float_parts parts = take_apart(old, format_of(finish.out.type));
    parts.position += format_of(finish.out.type).unit_exponent() - unit_exponent;
    extra = make_term<int64_t>(parts);
    if (parts.special != saw_nan || !finish.out.skips_old_nan) {
      flags |= parts.special;
      ++count;
    }
  } else {
    extra =
        sum_total<int64_t>::term_of(widen_integer(old, finish.out.type), finish.out.type == dtype::uint64);
  }

  const const_limb_span used = trimmed(total);
  int first = used.window.count > 0 ? used.window.first : extra.limb;
  int end = first + used.window.count;
  if (extra.low != 0 || extra.high != 0) {
    first = smaller(first, extra.limb);
    end = larger(end, extra.limb + 3);
  }

  int32_t limbs[limb_scale<double>::full_range + 5];
  const limb_span joined{limbs, 1, {first, end + 1 - first}};
  SAMEBITS_NO_UNROLL
  for (int limb = first; limb <= end; ++limb) joined[limb] = used.window.holds(limb) ? used[limb] : 0;
  deposit(extra, joined);
  store_any_total(finish, bin, leading_bits_of(joined, unit_exponent), flags, count);
}

SAMEBITS_INLINE void add_to_table(const bin_table& table, int64_t bin, const_limb_span total, uint32_t flags,
                                  uint64_t count) {
  deposit(total, bounded_span{table.span(bin)});
  if (flags != 0) table.flags[bin] |= flags;
  if (table.counts != nullptr) table.counts[bin] += count;
}

SAMEBITS_INLINE void add_sum_to_old(const job_finish& finish, int64_t bin, const_limb_span total,
                                    int unit_exponent, uint32_t flags, uint64_t count) {
  if (finish.keeps()) {
    add_to_table(finish.table, bin, total, flags, count);
  } else if (count != 0) {
    store_total_with_old(finish, bin, total, unit_exponent, flags, count);
  }
}

SAMEBITS_HOST_DEVICE inline void finish_sum(const job_finish& finish, int64_t bin, const_limb_span total,
                                            int unit_exponent, uint32_t flags, uint64_t count) {
  if (finish.adds_to_old()) {
    add_sum_to_old(finish, bin, total, unit_exponent, flags, count);
  } else if (!finished_as_empty(finish, bin, count)) {
    store_total(finish, bin, leading_bits_of(total, unit_exponent), flags, count);
  }
}

// For a total that joins a table or the old result.
SAMEBITS_NOINLINE inline void finish_sum_as_limbs(const job_finish& finish, int64_t bin, int128_t total,
                                                  int position, int unit_exponent, uint32_t flags,
                                                  uint64_t count) {
  int32_t limbs[6] = {};
  const limb_span span{limbs, 1, {position >> 5, 6}};
  SAMEBITS_NO_UNROLL
  for (int piece = 0; piece < 4; ++piece) {
    const int128_t rest = total >> (limb_bits * piece);
    const int64_t digit = piece < 3 ? int64_t{static_cast<uint32_t>(rest)} : static_cast<int64_t>(rest);
    deposit(make_term(digit, position + limb_bits * piece), span);
  }
  add_sum_to_old(finish, bin, span, unit_exponent, flags, count);
}

// For a total of total * 2^(position + unit_exponent).
SAMEBITS_INLINE void finish_sum(const job_finish& finish, int64_t bin, int128_t total, int position,
                                int unit_exponent, uint32_t flags, uint64_t count) {
  if (finish.adds_to_old()) {
    finish_sum_as_limbs(finish, bin, total, position, unit_exponent, flags, count);
  } else if (!finished_as_empty(finish, bin, count)) {
    store_total(finish, bin, leading_bits_of(total, position + unit_exponent), flags, count);
  }
}

SAMEBITS_INLINE void finish_count(const job_finish& finish, int64_t bin, uint64_t count) {
  if (finish.keeps()) {
    finish.table.counts[bin] += count;
  } else if (finish.out.type == dtype::int64 && finish.only_stores()) {
    store_bits(finish.out.data + 8 * bin, dtype::int64, count);
  } else {
    finish_sum(finish, bin, int128_t{count}, 0, 0, 0, count);
  }
}

// Min, max or a bitwise result whose type differs from the values', or that joins the old result.
SAMEBITS_NOINLINE inline void store_converted_fold(const job_finish& finish, const fold_code& of_values,
                                                   int64_t bin, uint64_t word, uint64_t count) {
  const fold_code code = make_fold_code(of_values.how, of_values.reversed, finish.out.type);
  converted value =
      count == 0 ? finish.out.empty : convert(of_values.decode(word), of_values.type, finish.out.type);
  if (finish.out.accumulate) {
    uint64_t old = finish.out.old(bin);
    if (finish.out.type == dtype::boolean) old = old != 0 ? 1 : 0;
    if (!finish.out.skips_old_nan || !code.is_nan(old)) {
      value.bits = code.decode(folded(code.how, code.encode(value.bits), code.encode(old)));
    }
  }
  store_result(finish, bin, value);
}

SAMEBITS_INLINE void finish_fold(const job_finish& finish, const fold_code& code, int64_t bin, uint64_t word,
                                 uint64_t count) {
  if (finish.keeps()) {
    const bin_table& table = finish.table;
    table.words[bin] = folded(code.how, table.words[bin], word);
    if (table.counts != nullptr) table.counts[bin] += count;
  } else if (finished_as_empty(finish, bin, count)) {
    return;
  } else if (finish.kind == finish_kind::decode_position) {
    const uint64_t position = ~word & ~uint64_t{0} >> (64 - code.position_bits);
    const uint64_t greatest = mask_of(finish.out.type) ^ sign_bit_of(finish.out.type);
    store_result(finish, bin, word == 0 ? finish.out.empty : converted{position, position <= greatest});
  } else if (finish.out.accumulate || finish.out.type != code.type) {
    store_converted_fold(finish, code, bin, word, count);
  } else {
    store_result(finish, bin, {code.decode(word), true});
  }
}

// Finishes bin `bin` of the result from bin `at` of a table.
template <class Total>
SAMEBITS_INLINE void finish_from_table(const job_finish& finish, const fold_code& code, int64_t bin,
                                       const bin_table& table, int64_t at) {
  const uint64_t count = table.counts != nullptr ? table.counts[at] : 0;
  if constexpr (is_sum<Total>) {
    finish_sum(finish, bin, table.span(at), Total::unit_exponent, table.flags[at], count);
  } else if constexpr (is_fold<Total>) {
    finish_fold(finish, code, bin, table.words[at], count);
  } else {
    finish_count(finish, bin, count);
  }
}

}  // namespace samebits::detail
