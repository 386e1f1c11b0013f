#include "cpu/tables/thread_table.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace samebits::detail::cpu {
namespace {

// A digit that has reached 2^this moves to its bin's row.
constexpr int full_digit_bits = 62;

// With the spare entry, in whole cache lines.
int64_t words_for(int64_t bins, int digits) { return round_up<int64_t>((bins + 1) * digits, cache_line / 8); }

// What count_keys needs after the last copy. It is never cleared or read.
int64_t slack_words(const job& work, int64_t bins) {
  return work.total.kind == total_kind::count ? static_cast<int64_t>(std::bit_ceil<uint64_t>(bins)) - bins
                                              : 0;
}

}  // namespace

thread_table::thread_table(const job& work, const entry_format& format, const cpu_plan& plan)
    : format_(format),
      value_type_(widened_type(work)),
      copies_(format.encloses ? 1 : plan.table_copies),
      entries_(make_scratch<uint64_t>(copies_ * format.window.digits * words_for(plan.table_bins, 1) +
                                      slack_words(work, plan.table_bins))),
      counts_(make_scratch<uint64_t>(work.total.counted ? copies_ * words_for(plan.table_bins, 1) : 0)),
      row_numbers_(make_scratch<uint32_t>(format.limbs > 0 ? plan.table_bins : 0, usage::sparse)),
      rows_(make_scratch<int32_t>(format.limbs > 0 ? plan.table_bins * (format.limbs + 1) : 0,
                                  usage::sparse)) {}

void thread_table::reset(bin_span bins) {
  bins_ = bins;
  entry_stride_ = words_for(bins.count, format_.window.digits);
  count_stride_ = words_for(bins.count, 1);
  room_ = int64_t{1} << (full_digit_bits - format_.window.digit_bits);
  rows_used_ = 0;
  has_huge_ = false;
  open_ = nullptr;
  const int64_t words = format_.encloses ? 3 * count_stride_ + count_stride_ / 8 : copies_ * entry_stride_;
  std::memset(entries_.get(), 0, words * sizeof(uint64_t));
  if (counts_) std::fill_n(counts_.get(), copies_ * count_stride_, 0);
}

bool thread_table::has_any_row(int64_t first_entry, int count) const {
  return rows_used_ > 0 &&
         (has_row(first_entry) || simd().differing_bits(&row_numbers_[first_entry], count) != 0);
}

int32_t* thread_table::claim_row(int64_t entry) {
  if (rows_used_ == 0) std::fill_n(row_numbers_.get(), bins_.count, 0);
  if (row_numbers_[entry] == 0) {
    row_numbers_[entry] = ++rows_used_;
    std::fill_n(row_at(entry), format_.limbs + 1, 0);
  }
  return row_at(entry);
}

void thread_table::spill_full_digits() {
  const int digits = format_.window.digits;
  for (int copy = 0; copy < copies_; ++copy) {
    uint64_t* const words = entries_.get() + copy * entry_stride_;
    if (simd().magnitude_bits(words, bins_.count * digits) >> full_digit_bits == 0) continue;
    for (int64_t at = 0; at < bins_.count * digits; ++at) {
      const auto units = static_cast<int64_t>(words[at]);
      if (units >> full_digit_bits == units >> 63) continue;
      deposit(make_term(units, format_.position_of(static_cast<int>(at % digits))),
              limbs_of(claim_row(at / digits)));
      words[at] = 0;
    }
  }
  room_ = int64_t{1} << (full_digit_bits - format_.window.digit_bits);
}

void thread_table::add_outlier(const batch& elements, int position) {
  const auto [row_number, within] =
      elements.width == 1 ? quotient_and_remainder{position, 0} : divide(position, elements.width);
  if (elements.entries[row_number] == bins_.spare_entry()) return;
  const auto* const value = static_cast<const std::byte*>(elements.values) + position * size_of(value_type_);
  const float_parts parts = take_apart(load_bits(value, value_type_), format_of(value_type_));
  int32_t* const row = claim_row(elements.entries[row_number] + within);
  *row |= static_cast<int32_t>(parts.special);
  deposit(make_term<int64_t>(parts), limbs_of(row));
}

void thread_table::add_to_open(const batch& elements) {
  batch_buffer<std::uint16_t> wanted;
  int count = 0;
  for (int row = 0, position = 0; row < elements.rows; ++row) {
    const uint32_t entry = elements.entries[row];
    for (int within = 0; within < elements.width; ++within, ++position) {
      wanted[count] = static_cast<std::uint16_t>(position);
      count += open_[smaller<int64_t>(entry + within, bins_.count)];
    }
  }
  for (int at = 0; at < count; ++at) add_outlier(elements, wanted[at]);
}

void thread_table::add_sums(const batch& elements, const entry_update& update) {
  if (elements.rows > room_) spill_full_digits();
  room_ -= elements.rows;

  const auto* const integers = static_cast<const uint64_t*>(elements.values);
  if (is_float(value_type_)) {
    batch_buffer<std::uint16_t> outliers;
    const int count =
        simd().add_floats(update, elements.values, value_type_, format_.window, outliers.data());
    for (int at = 0; at < count; ++at) add_outlier(elements, outliers[at]);
  } else if (format_.window.digits == 2) {
    simd().add_wide_integers(update, integers, value_type_ == dtype::uint64);
  } else {
    simd().update_entries(update, combine::add, integers);
  }
}

entry_update thread_table::update_of(uint64_t* words, int64_t stride, const batch& elements) const {
  return {words,          copies_ > 1 ? stride : 0, elements.entries, elements.rows,
          elements.width, bins_.spare_entry(),      &elements.ahead};
}

void thread_table::add(const batch& elements) {
  if (open_ != nullptr) return add_to_open(elements);
  const entry_update update = update_of(entries_.get(), entry_stride_, elements);
  if (format_.encloses) {
    has_huge_ |= enclosed_simd().add_to_entries(update, elements.values, value_type_, sums());
  } else if (format_.how == combine::add) {
    add_sums(elements, update);
  } else {
    simd().update_entries(update, format_.how, static_cast<const uint64_t*>(elements.values));
  }
  if (!counts_) return;
  const batch keys_only{elements.entries, nullptr, elements.rows, elements.width};
  simd().update_entries(update_of(counts_.get(), count_stride_, keys_only), combine::count, nullptr);
}

}  // namespace samebits::detail::cpu
