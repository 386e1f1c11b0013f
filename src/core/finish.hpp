// The end of every strategy: one bin's exact total becomes its result, or joins an accumulator's table. One
// thread finishes each bin, once. `count` matters only in a counted job.
#pragma once

#include "core/operations.hpp"

namespace samebits::detail {

SAMEBITS_INLINE std::byte* result_address(const job_result& result, int64_t bin) {
  return result.out + bin * size_of(result.type);
}

SAMEBITS_INLINE uint64_t old_result(const job_result& result, int64_t bin) {
  return load_bits(result_address(result, bin), result.type);
}

SAMEBITS_INLINE void store_result(const job_result& result, int64_t bin, converted value) {
  if (!value.fits) result.fault.raise(fault_kind::total_overflow, bin);
  store_bits(result_address(result, bin), result.type, value.bits);
}

// Deals with a bin that took no element, where that differs from finishing its zero total.
SAMEBITS_INLINE bool finished_as_empty(const job_result& result, int64_t bin, uint64_t count) {
  if (count != 0) return false;
  if (result.has_fill) store_result(result, bin, {result.fill, true});
  return result.has_fill || result.accumulate;
}

SAMEBITS_HOST_DEVICE inline void store_total(const job_result& result, int64_t bin, leading_bits total,
                                             uint32_t flags, uint64_t count) {
  if (result.reduce == reduction::mean && count == 0) flags = saw_nan;
  if (flags != 0) {
    store_result(result, bin, {special_result(flags, format_of(result.type)), true});
    return;
  }
  if (result.reduce == reduction::mean) total = divided(total, count);
  store_result(result, bin, to_type(total, result.type));
}

// The old result may be of any type, so it is added in a window that reaches both it and the total.
SAMEBITS_NOINLINE inline void store_total_with_old(const job_result& result, int64_t bin,
                                                   const_limb_row total, int unit_exponent, uint32_t flags,
                                                   uint64_t count) {
  const uint64_t old = old_result(result, bin);
  term<int64_t> extra{};
  if (is_float(result.type)) {
    float_parts parts = take_apart(old, format_of(result.type));
    parts.position += format_of(result.type).unit_exponent() - unit_exponent;
    extra = make_term<int64_t>(parts);
    if (parts.special != saw_nan || !result.skip_nan) {
      flags |= parts.special;
      ++count;
    }
  } else {
    extra = sum_operation<int64_t>::term_of(widen_integer(old, result.type), result.type == dtype::uint64);
  }

  int first = total.window.first;
  int end = total.window.end();
  while (first < end && total[first] == 0) ++first;
  while (first < end && total[end - 1] == 0) --end;
  const const_limb_row used{first < end ? &total[first] : nullptr, total.stride, {first, end - first}};
  if (first == end) first = end = extra.limb;
  if (extra.low != 0 || extra.high != 0) {
    first = smaller(first, extra.limb);
    end = larger(end, extra.limb + 3);
  }

  int32_t limbs[limb_scale<double>::full_range + 5];
  const limb_row joined{limbs, 1, {first, end + 1 - first}};
  for (int limb = first; limb <= end; ++limb) joined[limb] = used.window.holds(limb) ? used[limb] : 0;
  deposit(extra, joined);
  store_total(result, bin, leading_bits_of(joined, unit_exponent), flags, count);
}

SAMEBITS_HOST_DEVICE inline void finish_sum(const job_result& result, int64_t bin, const_limb_row total,
                                            int unit_exponent, uint32_t flags, uint64_t count) {
  if (const bin_table& table = result.table; table.bins != 0) {
    deposit(total, table.row(bin));
    if (flags != 0) table.flags[bin] |= flags;
    if (table.counts != nullptr) table.counts[bin] += count;
  } else if (finished_as_empty(result, bin, count)) {
    return;
  } else if (result.accumulate) {
    store_total_with_old(result, bin, total, unit_exponent, flags, count);
  } else {
    store_total(result, bin, leading_bits_of(total, unit_exponent), flags, count);
  }
}

SAMEBITS_NOINLINE inline void finish_sum_as_limbs(const job_result& result, int64_t bin, int128_t total,
                                                  int position, int unit_exponent, uint32_t flags,
                                                  uint64_t count) {
  int32_t limbs[6] = {};
  const limb_row row{limbs, 1, {position >> 5, 6}};
  for (int piece = 0; piece < 4; ++piece) {
    const int128_t rest = total >> (limb_bits * piece);
    const int64_t digit = piece < 3 ? int64_t{static_cast<uint32_t>(rest)} : static_cast<int64_t>(rest);
    deposit(make_term(digit, position + limb_bits * piece), row);
  }
  finish_sum(result, bin, row, unit_exponent, flags, count);
}

// For a total of total * 2^(position + unit_exponent).
SAMEBITS_INLINE void finish_sum(const job_result& result, int64_t bin, int128_t total, int position,
                                int unit_exponent, uint32_t flags, uint64_t count) {
  if (result.table.bins != 0 || result.accumulate) {
    finish_sum_as_limbs(result, bin, total, position, unit_exponent, flags, count);
  } else if (!finished_as_empty(result, bin, count)) {
    store_total(result, bin, leading_bits_of(total, position + unit_exponent), flags, count);
  }
}

SAMEBITS_INLINE void finish_count(const job_result& result, int64_t bin, uint64_t count) {
  if (result.table.bins != 0) {
    result.table.counts[bin] += count;
  } else if (result.type == dtype::int64 && !result.accumulate && !result.has_fill) {
    store_bits(result.out + 8 * bin, dtype::int64, count);
  } else {
    finish_sum(result, bin, int128_t{count}, 0, 0, 0, count);
  }
}

// Min, max or a bitwise result whose type differs from the values', or that joins the old result.
SAMEBITS_NOINLINE inline void store_converted_fold(const job_result& result, int64_t bin, uint64_t bits,
                                                   uint64_t count) {
  const fold_code code = make_fold_code(result.reduce, result.type);
  converted value = count == 0 ? converted{code.decode(0, result.type), true}
                               : convert(bits, result.value_type, result.type);
  if (result.accumulate) {
    uint64_t old = old_result(result, bin);
    if (result.type == dtype::boolean) old = old != 0 ? 1 : 0;
    if (!result.skip_nan || !code.is_nan(old)) {
      value.bits = code.decode(folded(code.how, code.encode(value.bits), code.encode(old)), result.type);
    }
  }
  store_result(result, bin, value);
}

SAMEBITS_INLINE void finish_fold(const job_result& result, const fold_code& code, int64_t bin, uint64_t word,
                                 uint64_t count) {
  if (const bin_table& table = result.table; table.bins != 0) {
    table.words[bin] = folded(code.how, table.words[bin], word);
    if (table.counts != nullptr) table.counts[bin] += count;
  } else if (result.raw_words) {
    store_result(result, bin, {word, true});
  } else if (finished_as_empty(result, bin, count)) {
    return;
  } else if (result.position_mask != 0) {
    const uint64_t position = word == 0 ? ~uint64_t{0} : ~word & result.position_mask;
    store_result(result, bin,
                 result.type == dtype::int64 ? converted{position, true}
                                             : convert(position, dtype::int64, result.type));
  } else if (result.accumulate || result.type != result.value_type) {
    store_converted_fold(result, bin, code.decode(word, result.value_type), count);
  } else {
    store_result(result, bin, {code.decode(word, result.type), true});
  }
}

// Finishes bin `bin` of the result from bin `at` of a table.
template <class Operation>
SAMEBITS_INLINE void finish_from_table(const job_result& result, const fold_code& code, int64_t bin,
                                       const bin_table& table, int64_t at) {
  const uint64_t count = table.counts != nullptr ? table.counts[at] : 0;
  if constexpr (is_sum<Operation>) {
    finish_sum(result, bin, table.row(at), Operation::unit_exponent, table.flags[at], count);
  } else if constexpr (is_fold<Operation>) {
    finish_fold(result, code, bin, table.words[at], count);
  } else {
    finish_count(result, bin, count);
  }
}

}  // namespace samebits::detail
