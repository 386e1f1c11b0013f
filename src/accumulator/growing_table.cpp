#include "accumulator/growing_table.hpp"

#include <algorithm>

#include "api/columns.hpp"
#include "api/tuning.hpp"

namespace samebits::detail {
namespace {

template <class T>
sum_scale float_scale() {
  constexpr float_format format = limb_scale<T>::format();
  return {format.unit_exponent(), format.special_exponent() - 2 + format.precision()};
}

bool is_small(table_kind kind, int64_t bins) {
  return bins * kind.layout({0, scale_of(kind).limb_limit()}).bytes_per_bin() <=
         call_tuning::full_range_table_bytes;
}

total_bounds joined(const total_bounds& a, const total_bounds& b) {
  if (a.terms != 0 && b.terms != 0 && (a.terms > max_terms || b.terms > max_terms - a.terms))
    throw too_many_terms();
  const int low = a.all_zero() ? b.low : b.all_zero() ? a.low : std::min(a.low, b.low);
  return {low, std::max(a.high, b.high), a.terms + b.terms};
}

// A bit for the lowest limb of each value.
uint64_t limb_mask_of(call& running, const array_view& values) {
  job work;
  work.shape.length = values.size();
  work.terms.values = line_of(values);
  work.total = {.kind = total_kind::fold64, .term = term_kind::limb_bit, .code = {fold::bit_or}};
  work.finish = job_finish(running.scratch_table(1, full_layout(work.total)));
  running.run(work);
  uint64_t mask = 0;
  running.device().copy_to_host(&mask, work.finish.table.words, sizeof(mask));
  return mask;
}

}  // namespace

overflow_error too_many_terms() {
  return overflow_error("an accumulator holds at most 2^62 terms, merges included");
}

sum_scale scale_of(table_kind kind) {
  const sum_scale own = !sums_floats(kind.total)                ? sum_scale{}
                        : kind.total == total_kind::float32_sum ? float_scale<float>()
                                                                : float_scale<double>();
  if (!kind.times) return own;
  const sum_scale other = scale_of(*kind.times);
  return {own.unit_exponent + other.unit_exponent, own.value_bits + other.value_bits};
}

limb_window total_bounds::window() const {
  if (all_zero()) return {0, 1};
  // One bit for the sign, and one because signed limbs reach a little less far upward than two's complement.
  return {low / limb_bits, divide_up(high + bit_width(terms) + 2, limb_bits) - low / limb_bits};
}

limb_window window_in_use(const table_survey& found) {
  if (found.top_bit == 0) return {0, 1};
  const auto first = static_cast<int>(~found.inverted_first_limb);
  return {first, divide_up(static_cast<int>(found.top_bit), limb_bits) - first};
}

total_bounds bounds_of_values(call& running, table_kind kind, int64_t bins, const array_view& values,
                              int64_t terms) {
  if (kind.is_fold() || values.size() == 0) return {};
  const auto count = static_cast<uint64_t>(terms);
  if (!kind.is_sum()) return bounds_of_counts(count);
  if (!is_float(values.type())) return {0, 8 * size_of(values.type()), count};
  const int value_bits = scale_of(total_for(total_of::sum, values.type()).kind).value_bits;
  if (is_small(kind, bins)) return {0, value_bits, count};

  const uint64_t mask = limb_mask_of(running, values);
  if (mask == 0) return {0, 0, count};
  const int precision = format_of(std::max(values.type(), dtype::float32)).precision();
  return {limb_bits * lowest_set_bit(mask), std::min(value_bits, limb_bits * bit_width(mask) - 1 + precision),
          count};
}

growing_table::growing_table(const context& where, table_kind kind, int64_t bins, limb_window window)
    : where_(where), kind_(kind) {
  const table_layout layout = kind.layout(window);
  const int64_t size = std::max<int64_t>(bins, 1) * layout.bytes_per_bin();
  memory_ = where._engine().allocate(size);
  where._engine().zero(memory_.get(), size);
  table_ = bin_table(memory_.get(), bins, layout);
}

int growing_table::shift_from(const growing_table& other) const {
  return scale_of(other.kind_).unit_exponent - scale_of(kind_).unit_exponent;
}

total_bounds growing_table::bounds_of(const growing_table& other) const {
  const bool worth_a_look = other.kind_.is_sum() && !is_small(kind_, table_.bins);
  return (worth_a_look ? other.measured_bounds() : other.bounds_).shifted(shift_from(other));
}

void growing_table::make_room(const total_bounds& incoming) {
  const total_bounds merged = joined(bounds_, incoming);
  const limb_window needed = merged.window();
  const bool grows = kind_.is_sum() && !covers(table_.window, needed);
  if (grows || (is_new_ && memory_.use_count() > 1)) *this = copy_in(grows ? needed : table_.window);
  bounds_ = merged;
  is_new_ = false;
}

void growing_table::run(call& running, job& work) {
  work.total.counted = kind_.counted;
  work.finish = job_finish(table_);
  running.run(work);
}

void growing_table::merge(const growing_table& other) {
  const int64_t bins = std::min(table_.bins, other.table_.bins);
  if (bins == 0 || other.is_new_) return;
  is_new_ = false;
  where_._engine().for_each(bins, merge_tables_task{other.table_, table_, shift_from(other)});
}

growing_table growing_table::copy_in(limb_window window) const {
  growing_table copy(where_, kind_, table_.bins, window);
  copy.bounds_ = bounds_;
  copy.merge(*this);
  return copy;
}

growing_table growing_table::copy() const {
  growing_table same = *this;
  if (is_new_) return same;
  same.memory_ = where_._engine().allocate(bytes());
  same.table_ = bin_table(same.memory_.get(), table_.bins, kind_.layout(table_.window));
  where_._engine().copy(same.memory_.get(), memory_.get(), bytes());
  return same;
}

growing_table growing_table::resized(int64_t bins) const {
  growing_table copy(where_, kind_, bins);
  copy.make_room(copy.bounds_of(*this));
  copy.merge(*this);
  return copy;
}

table_survey growing_table::survey() const {
  table_survey found{};
  if (kind_.is_fold() || table_.bins == 0) return found;
  engine& device = where_._engine();
  const std::shared_ptr<void> memory = device.allocate(sizeof(found));
  device.zero(memory.get(), sizeof(found));
  device.for_each(table_.bins, survey_table_task{table_, static_cast<table_survey*>(memory.get())});
  device.copy_to_host(&found, memory.get(), sizeof(found));
  return found;
}

// The fewest terms that could have made these totals stand in for the true number, which only their size
// could betray. So nothing but the totals needs saving.
total_bounds growing_table::measured_bounds() const {
  const table_survey found = survey();
  const auto top_bit = static_cast<int>(found.top_bit);
  const int excess = std::max(0, top_bit - scale_of(kind_).value_bits);
  if (found.greatest_count > max_terms || excess > bit_width(max_terms)) throw too_many_terms();
  if (!kind_.is_sum()) return bounds_of_counts(found.greatest_count);
  if (top_bit == 0) return {0, 0, found.greatest_count};
  return {limb_bits * window_in_use(found).first, top_bit - excess,
          std::max(found.greatest_count, uint64_t{1} << excess)};
}

growing_table growing_table::canonical() const { return copy_in(window_in_use(survey())); }

void growing_table::find_bounds() {
  is_new_ = false;
  bounds_ = measured_bounds();
}

void growing_table::copy_to_host(std::byte* to) const {
  if (bytes() != 0) where_._engine().copy_to_host(to, memory_.get(), bytes());
}

void growing_table::copy_from_host(const std::byte* from) {
  if (bytes() != 0) where_._engine().copy_from_host(memory_.get(), from, bytes());
  find_bounds();
}

}  // namespace samebits::detail
