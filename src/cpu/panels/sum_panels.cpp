#include <algorithm>
#include <utility>

#include "cpu/finish/finish_group.hpp"
#include "cpu/panels/panel_totals.hpp"
#include "cpu/strategies.hpp"

namespace samebits::detail::cpu {

float_panel::float_panel(const job& work)
    : panel_totals(work),
      type_(larger(work.terms.values.type, dtype::float32)),
      has_counts_(work.terms.skip_nan && work.total.counted) {}

const std::byte* float_panel::widened(const std::byte* from, int count, std::byte* to) const {
  if (work_.terms.values.type == type_) return from;
  simd().widen_to_float(from, work_.terms.values.type, count, reinterpret_cast<float*>(to));
  return to;
}

void float_panel::convert_row(const std::byte* from, int count, std::byte* to) {
  from = widened(from, count, to);
  if (work_.terms.skip_nan)
    kernels_.drop_nans_of_row(from, type_, count, to, has_counts_ ? counts_.data() : nullptr);
}

void float_panel::convert_line(const std::byte* from, int count, std::byte* to, int bin) {
  from = widened(from, count, to);
  if (!work_.terms.skip_nan) return;
  const int dropped = kernels_.drop_nans_of_line(from, type_, count, to);
  if (has_counts_) counts_[bin] -= dropped;
}

void float_panel::reset(int size) {
  size_ = size;
  is_unused_ = true;
  has_huge_ = false;
  if (has_counts_) std::fill_n(counts_.begin(), padded_size(), 0);
}

void float_panel::clear_if_unused() {
  if (!std::exchange(is_unused_, false)) return;
  for (auto* plane : {&planes_.high, &planes_.low, &planes_.lost})
    std::fill_n(plane->begin(), padded_size(), 0);
}

void float_panel::add(const row_block& block) {
  // A first block sets the sums of its own columns only.
  if (block.width != padded_size()) clear_if_unused();
  has_huge_ |= kernels_.add_rows(block, type_, std::exchange(is_unused_, false), planes_.sums());
}

void float_panel::add(const line_block& block, int first_bin) {
  clear_if_unused();
  has_huge_ |= kernels_.add_lines(block, type_, planes_.sums() + first_bin);
}

void float_panel::merge(float_panel& other) {
  clear_if_unused();
  kernels_.merge(other.planes_.sums(), size_, planes_.sums());
  has_huge_ |= other.has_huge_;
  if (has_counts_) simd().merge_words(combine::add, other.counts_.data(), size_, counts_.data());
}

void float_panel::finish(bin_places places, const cpu_plan& plan) {
  finish(places, work_.shape.length, [&](int64_t bin) { finish_bin_exactly(work_, plan, bin); });
}

void float_panel::finish(bin_places places, int64_t length,
                         const std::function<void(int64_t)>& finish_exactly) {
  if (has_huge_) {
    for (int bin = 0; bin < size_; ++bin) finish_exactly(places[bin]);
    return;
  }
  for_each_group(places, length, [&](int first, bin_group group) {
    if (has_counts_) {
      for (int bin = first; bin < first + group.size; ++bin) counts_[bin] += group.counts.all;
      group.counts.each = &counts_[first];
    }
    bin_set open;
    finish_enclosed(work_.finish, planes_.sums() + first, group, open);
    open.for_each([&](int at) { finish_exactly(group.places[at]); });
  });
}

void integer_panel::reset(int size) {
  size_ = size;
  std::fill_n(wrapped_.begin(), padded_size(), 0);
  if (is_wide()) std::fill_n(upper_.begin(), padded_size(), 0);
}

void integer_panel::merge(integer_panel& other) {
  simd().merge_words(combine::add, other.wrapped_.data(), size_, wrapped_.data());
  if (is_wide()) simd().merge_words(combine::add, other.upper_.data(), size_, upper_.data());
}

void integer_panel::finish(bin_places places, const cpu_plan& /*plan*/) {
  const uint64_t raised_by = type_ == dtype::int64 ? static_cast<uint64_t>(work_.shape.length) << 31 : 0;
  for_each_group(places, [&](int first, const bin_group& group) {
    if (!is_wide()) return finish_digits(work_.finish, &wrapped_[first], {1, limb_bits}, 0, group);
    std::array<uint64_t, 2 * group_bins> entries;
    for (int64_t at = 0; at < group.size; ++at) {
      const uint64_t upper = upper_[first + at] - raised_by;
      entries[2 * at] = wrapped_[first + at] - (upper << limb_bits);
      entries[2 * at + 1] = upper;
    }
    finish_digits(work_.finish, entries.data(), {2, limb_bits}, 0, group);
  });
}

}  // namespace samebits::detail::cpu
