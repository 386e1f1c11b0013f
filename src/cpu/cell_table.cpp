#include "cpu/cell_table.hpp"

#include <algorithm>

namespace samebits::detail::cpu {
namespace {

// A lane that has reached 2^this moves to its bin's row.
constexpr int full_lane_bits = 62;

// With the spare cell, in whole cache lines.
int64_t words_for(int64_t bins, int lanes) { return round_up<int64_t>((bins + 1) * lanes, cache_line / 8); }

}  // namespace

cell_table::cell_table(const job& work, const cell_format& format, const cpu_plan& plan)
    : format_(format),
      value_type_(widened_type(work)),
      copies_(plan.table_copies),
      cells_(make_scratch<uint64_t>(copies_ * words_for(plan.table_bins, format.window.lanes))),
      counts_(make_scratch<uint64_t>(work.counted ? copies_ * words_for(plan.table_bins, 1) : 0)),
      row_numbers_(make_scratch<uint32_t>(format.limbs > 0 ? plan.table_bins : 0, usage::sparse)),
      rows_(make_scratch<int32_t>(format.limbs > 0 ? plan.table_bins * (format.limbs + 1) : 0,
                                  usage::sparse)) {}

void cell_table::reset(bin_span bins) {
  bins_ = bins;
  cell_stride_ = words_for(bins.count, format_.window.lanes);
  count_stride_ = words_for(bins.count, 1);
  room_ = int64_t{1} << (full_lane_bits - format_.window.lane_bits);
  rows_used_ = 0;
  std::fill_n(cells_.get(), copies_ * cell_stride_, 0);
  if (counts_) std::fill_n(counts_.get(), copies_ * count_stride_, 0);
}

bool cell_table::has_any_row(int64_t first_cell, int count) const {
  return rows_used_ > 0 &&
         (has_row(first_cell) || simd().differing_bits(&row_numbers_[first_cell], count) != 0);
}

int32_t* cell_table::claim_row(int64_t cell) {
  if (rows_used_ == 0) std::fill_n(row_numbers_.get(), bins_.count, 0);
  if (row_numbers_[cell] == 0) {
    row_numbers_[cell] = ++rows_used_;
    std::fill_n(row_at(cell), format_.limbs + 1, 0);
  }
  return row_at(cell);
}

void cell_table::make_room() {
  const int lanes = format_.window.lanes;
  for (int copy = 0; copy < copies_; ++copy) {
    uint64_t* const words = cells_.get() + copy * cell_stride_;
    if (simd().magnitude_bits(words, bins_.count * lanes) >> full_lane_bits == 0) continue;
    for (int64_t at = 0; at < bins_.count * lanes; ++at) {
      const auto units = static_cast<int64_t>(words[at]);
      if (units >> full_lane_bits == units >> 63) continue;
      deposit(make_term(units, format_.position_of(static_cast<int>(at % lanes))),
              limbs_of(claim_row(at / lanes)));
      words[at] = 0;
    }
  }
  room_ = int64_t{1} << (full_lane_bits - format_.window.lane_bits);
}

void cell_table::add_outlier(const batch& elements, int position) {
  const auto [row_number, within] =
      elements.width == 1 ? quotient_and_remainder{position, 0} : divide(position, elements.width);
  if (elements.cells[row_number] == bins_.spare_cell()) return;
  const auto* const value = static_cast<const std::byte*>(elements.values) + position * size_of(value_type_);
  const float_parts parts = take_apart(load_bits(value, value_type_), format_of(value_type_));
  int32_t* const row = claim_row(elements.cells[row_number] + within);
  *row |= static_cast<int32_t>(parts.special);
  deposit(make_term<int64_t>(parts), limbs_of(row));
}

void cell_table::add_sums(const batch& elements, const cell_update& update) {
  if (elements.rows > room_) make_room();
  room_ -= elements.rows;

  const auto* const integers = static_cast<const uint64_t*>(elements.values);
  if (is_float(value_type_)) {
    batch_buffer<std::uint16_t> outliers;
    const int count =
        simd().add_floats(update, elements.values, value_type_, format_.window, outliers.data());
    for (int at = 0; at < count; ++at) add_outlier(elements, outliers[at]);
  } else if (format_.window.lanes == 2) {
    simd().add_wide_integers(update, integers, value_type_ == dtype::uint64);
  } else {
    simd().update_cells(update, combine::add, integers);
  }
}

cell_update cell_table::update_of(uint64_t* words, int64_t stride, const batch& elements) const {
  return {words,          copies_ > 1 ? stride : 0, elements.cells, elements.rows,
          elements.width, bins_.spare_cell(),       &elements.ahead};
}

void cell_table::add(const batch& elements) {
  const cell_update update = update_of(cells_.get(), cell_stride_, elements);
  if (format_.how == combine::add) {
    add_sums(elements, update);
  } else {
    simd().update_cells(update, format_.how, static_cast<const uint64_t*>(elements.values));
  }
  if (!counts_) return;
  const batch keys_only{elements.cells, nullptr, elements.rows, elements.width};
  simd().update_cells(update_of(counts_.get(), count_stride_, keys_only), combine::count, nullptr);
}

}  // namespace samebits::detail::cpu
