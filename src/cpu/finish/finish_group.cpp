#include "cpu/finish/finish_group.hpp"

#include <algorithm>
#include <cstring>

#include "core/finish/finish_bin.hpp"
#include "cpu/finish/group_results.hpp"
#include "cpu/loaders/value_reader.hpp"

namespace samebits::detail::cpu {
namespace {

// Returns whether an old result was huge.
bool add_old(const result_array& out, const std::byte* old, int size, enclosed_sums sums, bin_set& open) {
  if (out.skips_old_nan && simd().has_nan(old, out.type, size)) {
    for (int at = 0; at < size; ++at) {
      if (is_nan(load_bits(old + at * size_of(out.type), out.type), out.type)) open.add(at);
    }
  }
  const dtype real = larger(out.type, dtype::float32);
  std::array<float, group_bins> singles;
  return enclosed_simd().add_each(as_reals(old, out.type, real, size, singles.data()), real, size, sums);
}

int128_t total_of(const uint64_t* entry, sum_window window) {
  const int128_t low = static_cast<int64_t>(entry[0]);
  return window.digits == 1 ? low : low + static_cast<int64_t>(entry[1]) * (int128_t{1} << window.digit_bits);
}

// Adds the bins whose totals do not fit to `open`.
template <class Word, int Digits>
void store_integers(const result_array& out, const uint64_t* entries, const bin_group& group, bin_set& open) {
  group_results results(out, group);
  std::byte* const to = results.data();
  const std::byte* const old = results.old();
  const uint64_t sign = sign_bit_of(out.type);
  for (int at = 0, size = group.size; at < size; ++at) {
    // Raised by the sign bit, a total that fits is one of the word's unsigned values.
    const uint64_t raised_old = (old != nullptr ? load_word<Word>(old + at * sizeof(Word)) : Word{0}) ^ sign;
    const int128_t raised = total_of(entries + at * Digits, {Digits, limb_bits}) + raised_old;
    if (raised >> (8 * sizeof(Word)) != 0) open.add(at);
    const auto result = static_cast<Word>(static_cast<uint64_t>(raised) ^ sign);
    std::memcpy(to + at * sizeof(Word), &result, sizeof(Word));
  }
  results.store(open);
}

void finish_integers(const result_array& out, const uint64_t* entries, int digits, const bin_group& group,
                     bin_set& open) {
  if (out.type == dtype::int64 && digits == 1 && !out.accumulate) {
    group_results results(out, group);
    std::memcpy(results.data(), entries, group.size * sizeof(int64_t));
    return results.store();
  }
  with_word_of_size(size_of(out.type), [&]<class Word>(Word) {
    digits == 1 ? store_integers<Word, 1>(out, entries, group, open)
                : store_integers<Word, 2>(out, entries, group, open);
  });
}

void keep_digits(const bin_table& table, const uint64_t* entries, sum_window window, int unit_exponent,
                 const bin_group& group, const bin_set& others) {
  const int position = window.exponent - unit_exponent;
  // Each limb of a listed bin lies in a cache line that the processor cannot foresee.
  if (group.places.listed != nullptr) {
    const int first = larger(position / limb_bits, table.window.first);
    const int end =
        smaller((position + window.digits * window.digit_bits) / limb_bits + 1, table.window.end());
    for (int limb = first; limb < end; ++limb) {
      for (int at = 0; at < group.size; ++at) __builtin_prefetch(&table.span(group.places[at])[limb], 1, 2);
    }
  }
  for (int at = 0; at < group.size; ++at) {
    if (others.has(at)) continue;
    const int64_t bin = group.places[at];
    for (int digit = 0; digit < window.digits; ++digit) {
      if (const auto units = static_cast<int64_t>(entries[at * window.digits + digit]); units != 0)
        deposit(make_term(units, position + digit * window.digit_bits), bounded_span{table.span(bin)});
    }
    if (table.counts != nullptr) table.counts[bin] += group.counts[at];
  }
}

template <class Word>
void store_decoded(const result_array& out, const fold_code code, const uint64_t* words,
                   const bin_group& group) {
  group_results results(out, group);
  std::byte* const to = results.data();
  const std::byte* const old = results.old();
  const auto identity = static_cast<Word>(code.decode(0));
  const auto greatest = static_cast<Word>(code.decode(code.mask));
  const auto sign = static_cast<Word>(code.sign);
  for (int at = 0, size = group.size; at < size; ++at) {
    auto word = static_cast<Word>(words[at]);
    if (old != nullptr) word = folded(code.how, word, code.encode(load_word<Word>(old + at * sizeof(Word))));
    const auto if_positive = static_cast<Word>(word ^ code.flip_if_positive);
    auto result = (if_positive & sign) == 0 ? if_positive : static_cast<Word>(word ^ code.flip_if_negative);
    result = word == 0 ? identity : result;
    result = word == static_cast<Word>(code.mask) ? greatest : result;
    std::memcpy(to + at * sizeof(Word), &result, sizeof(Word));
  }
  results.store();
}

void store_positions(const result_array& out, const fold_code& code, const uint64_t* words,
                     const bin_group& group) {
  group_results results(out, group);
  const uint64_t mask = ~uint64_t{0} >> (64 - code.position_bits);
  for (int at = 0; at < group.size; ++at) {
    const uint64_t position = words[at] == 0 ? out.empty.bits : ~words[at] & mask;
    std::memcpy(results.data() + at * sizeof(position), &position, sizeof(position));
  }
  results.store();
}

}  // namespace

void finish_enclosed(const job_finish& finish, enclosed_sums sums, const bin_group& group, bin_set& open) {
  group_results results(finish.out, group);
  bin_counts divisors = group.counts;
  alignas(64) std::array<uint64_t, group_bins> with_old;
  if (finish.out.accumulate) {
    if (add_old(finish.out, results.old(), group.size, sums, open)) return open.fill(group.size);
    if (finish.divides()) {
      for (int at = 0; at < group_bins; ++at) with_old[at] = at < group.size ? group.counts[at] + 1 : 1;
      divisors = {with_old.data()};
    }
  }
  std::array<std::uint16_t, group_bins> unsettled;
  const int listed = enclosed_simd().round(sums, finish.divides() ? &divisors : nullptr, group.size,
                                           finish.out.type, results.data(), unsettled.data());
  for (int at = 0; at < listed; ++at) open.add(unsettled[at]);
  results.store(open);
}

void finish_digits(const job_finish& finish, const uint64_t* entries, sum_window window, int unit_exponent,
                   const bin_group& group, const bin_set& others) {
  if (finish.keeps()) return keep_digits(finish.table, entries, window, unit_exponent, group, others);
  bin_set open = others;
  if (is_float(finish.out.type)) {
    enclosed_planes<group_bins> planes;
    enclosed_simd().enclose_entries(entries, group.size, window, planes.sums());
    finish_enclosed(finish, planes.sums(), group, open);
  } else {
    finish_integers(finish.out, entries, window.digits, group, open);
  }
  open.for_each([&](int at) {
    if (others.has(at)) return;
    finish_sum(finish, group.places[at], total_of(entries + at * window.digits, window),
               window.exponent - unit_exponent, unit_exponent, 0, group.counts[at]);
  });
}

void finish_words(const job_finish& finish, const fold_code& code, const uint64_t* words,
                  const bin_group& group) {
  if (finish.kind == finish_kind::decode_position && finish.out.type == dtype::int64)
    return store_positions(finish.out, code, words, group);
  if (finish.kind == finish_kind::decode_value && finish.out.type == code.type &&
      !(finish.out.accumulate && (finish.out.skips_old_nan || code.type == dtype::boolean))) {
    return with_word_of_size(size_of(code.type),
                             [&]<class Word>(Word) { store_decoded<Word>(finish.out, code, words, group); });
  }
  for (int at = 0; at < group.size; ++at)
    finish_fold(finish, code, group.places[at], words[at], group.counts[at]);
}

void finish_counts(const job_finish& finish, const uint64_t* counts, bin_places places, int size) {
  if (finish.keeps()) {
    for (int at = 0; at < size; ++at) finish.table.counts[places[at]] += counts[at];
  } else {
    finish_digits(finish, counts, {}, 0, {places, size, {finish.only_stores() ? nullptr : counts}});
  }
}

}  // namespace samebits::detail::cpu
