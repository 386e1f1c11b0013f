#include <algorithm>
#include <cstring>
#include <utility>

#include "cpu/finish/finish_group.hpp"
#include "cpu/panels/panel_totals.hpp"

namespace samebits::detail::cpu {
namespace {

template <class Real>
void drop_weights_of_nans(const void* values, int count, std::byte* weights) {
  auto* const kept = reinterpret_cast<Real*>(weights);
  for (int at = 0; at < count; ++at)
    kept[at] = std::isnan(static_cast<const Real*>(values)[at]) ? 0 : kept[at];
}

}  // namespace

enclosed_panel::enclosed_panel(const job& work, int sums_per_bin)
    : panel_totals(work),
      real_(real_type(work)),
      sums_per_bin_(sums_per_bin),
      has_counts_(work.terms.skip_nan && work.total.counted) {}

void enclosed_panel::convert(operand_places from, int count, std::array<std::byte*, 2> to, int bin) {
  const void* const values = as_reals(from[0], work_.terms.values.type, real_, count, to[0]);
  if (work_.has_weights()) {
    if (as_reals(from[1], work_.factors().type, real_, count, to[1]) != to[1])
      std::memcpy(to[1], from[1], count * size_of(real_));
    if (work_.terms.skip_nan)
      (real_ == dtype::float32 ? drop_weights_of_nans<float> : drop_weights_of_nans<double>)(values, count,
                                                                                             to[1]);
  }
  if (!work_.terms.skip_nan) {
    if (values != to[0]) std::memcpy(to[0], values, count * size_of(real_));
  } else if (bin == every_bin) {
    kernels_.drop_nans_of_row(values, real_, count, to[0], has_counts_ ? counts_.data() : nullptr);
  } else if (const int dropped = kernels_.drop_nans_of_line(values, real_, count, to[0]); has_counts_) {
    counts_[bin] -= dropped;
  }
}

void enclosed_panel::reset(int size) {
  resize(size);
  is_unused_ = true;
  has_huge_ = false;
  if (has_counts_) std::fill_n(counts_.begin(), padded_size(), 0);
}

void enclosed_panel::clear_if_unused() {
  if (!std::exchange(is_unused_, false)) return;
  for (int sum = 0; sum < sums_per_bin_; ++sum) planes_[sum].clear(size_);
}

bool enclosed_panel::is_first(const row_block& block) {
  // A first block sets the sums of its own columns only.
  if (block.width != padded_size()) clear_if_unused();
  return std::exchange(is_unused_, false);
}

void enclosed_panel::merge(enclosed_panel& other) {
  clear_if_unused();
  for (int sum = 0; sum < sums_per_bin_; ++sum)
    kernels_.merge(other.planes_[sum].sums(), size_, planes_[sum].sums());
  has_huge_ |= other.has_huge_;
  if (has_counts_) simd().merge_words(combine::add, other.counts_.data(), size_, counts_.data());
}

bin_group enclosed_panel::counted_group_at(bin_places places, int first) {
  bin_group group = group_at(places, first);
  if (!has_counts_) return group;
  for (int bin = first; bin < first + group.size; ++bin) counts_[bin] += length;
  group.counts.each = &counts_[first];
  return group;
}

void float_panel::add(const line_block& block, int first_bin) {
  clear_if_unused();
  has_huge_ |= kernels_.add_lines(block, real_, planes_[0].sums() + first_bin);
}

bool float_panel::finish(bin_places places, const open_bin_visitor& finish_open) {
  for (int first = 0; first < size_; first += group_bins) {
    const bin_group group = counted_group_at(places, first);
    bin_set open;
    has_huge_ ? open.fill(group.size) : finish_enclosed(work_.finish, planes_[0].sums() + first, group, open);
    open.for_each([&](int at) { finish_open(group.places[at]); });
  }
  return true;
}

// A panel that is filled again is also written again, so plain sums need a job that only stores.
product_panel::product_panel(const job& work)
    : enclosed_panel(work, work.total.products.sums_factors ? 2 : 1),
      how_{real_, work.total.products.sums_factors} {
  const job_finish& finish = work.finish;
  how_.is_plain = real_ == dtype::float32 && !work.has_weights() && finish.only_stores() &&
                  is_float(finish.out.type) && size_of(finish.out.type) <= 4;
  plain_credit_ = how_.is_plain ? cpu_tuned.plain_failures : 0;
}

product_sums product_panel::sums_from(int first) {
  return {planes_[0].sums() + first, planes_[how_.sums_factors ? 1 : 0].sums() + first,
          underflow_of(work_.total.products), how_.is_plain};
}

void product_panel::add(const line_block& block, int first_bin) {
  clear_if_unused();
  kernels_.add_product_lines(block, how_, sums_from(first_bin));
}

bool product_panel::finish(bin_places places, const open_bin_visitor& finish_open) {
  for (int first = 0; first < size_; first += group_bins) {
    const bin_group group = counted_group_at(places, first);
    bin_set open;
    finish_product_group(work_.finish, work_.total.products, sums_from(first), group, open);
    if (how_.is_plain && open.count() * cpu_tuned.bins_per_open_bin > group.size) {
      --plain_credit_;
      take_care();
      return false;
    }
    open.for_each([&](int at) { finish_open(group.places[at]); });
  }
  plain_credit_ += how_.is_plain ? 1 : 0;
  how_.is_plain = plain_credit_ > 0;
  return true;
}

void integer_panel::reset(int size) {
  resize(size);
  std::fill_n(wrapped_.begin(), padded_size(), 0);
  if (is_wide()) std::fill_n(upper_.begin(), padded_size(), 0);
}

void integer_panel::merge(integer_panel& other) {
  simd().merge_words(combine::add, other.wrapped_.data(), size_, wrapped_.data());
  if (is_wide()) simd().merge_words(combine::add, other.upper_.data(), size_, upper_.data());
}

bool integer_panel::finish(bin_places places, const open_bin_visitor& /*finish_open*/) {
  const uint64_t raised_by = type_ == dtype::int64 ? static_cast<uint64_t>(length) << 31 : 0;
  for (int first = 0; first < size_; first += group_bins) {
    const bin_group group = group_at(places, first);
    std::array<uint64_t, 2 * group_bins> entries;
    for (int64_t at = 0; is_wide() && at < group.size; ++at) {
      const uint64_t upper = upper_[first + at] - raised_by;
      entries[2 * at] = wrapped_[first + at] - (upper << limb_bits);
      entries[2 * at + 1] = upper;
    }
    finish_digits(work_.finish, is_wide() ? entries.data() : &wrapped_[first], {is_wide() ? 2 : 1, limb_bits},
                  0, group);
  }
  return true;
}

}  // namespace samebits::detail::cpu
