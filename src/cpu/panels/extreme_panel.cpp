#include <algorithm>
#include <cstring>

#include "core/finish/finish_bin.hpp"
#include "cpu/finish/finish_group.hpp"
#include "cpu/finish/group_results.hpp"
#include "cpu/panels/panel_totals.hpp"

namespace samebits::detail::cpu {
namespace {

rank_code rank_code_for(const fold_code& of_words, bool skips_nan) {
  const dtype type = of_words.type;
  const int bytes = size_of(type);
  const auto highest = static_cast<int64_t>(~uint64_t{0} >> (65 - 8 * bytes));
  const int64_t lowest = -highest - 1;
  const int64_t flip = (of_words.sign == 0 ? lowest : 0) ^ (of_words.reversed ? -1 : 0);
  if (type == dtype::boolean) {
    const int64_t floor = of_words.reversed ? highest - 1 : lowest;
    return {bytes, flip, 0, 0, floor, floor + 1, floor, of_words.reversed ? 1 : 0};
  }
  const auto identity = static_cast<int64_t>(of_words.decode(0));
  if (!is_float(type)) return {bytes, flip, 0, 0, lowest, highest, lowest, identity};

  // The number of bit patterns beyond each infinity, which are NaN.
  const auto nans = static_cast<int64_t>(format_of(type).hidden_bit() - 1);
  if (skips_nan) {
    const int64_t floor = lowest + 2 * nans - 1;
    return {bytes, flip, highest, nans, floor, highest, floor, identity};
  }
  const int64_t ceiling = highest - 2 * nans + 1;
  return {bytes,  flip,    highest, -nans,
          lowest, ceiling, ceiling, static_cast<int64_t>(format_of(type).canonical_nan())};
}

}  // namespace

extreme_panel::extreme_panel(const job& work)
    : panel_totals(work),
      code_(rank_code_for(work.total.code, work.terms.skip_nan)),
      has_positions_(work.total.term == term_kind::value_and_position) {}

// If no element rises above the floor, all tie and the first wins.
void extreme_panel::reset(int size) {
  resize(size);
  with_word_of_size(code_.bytes, [&]<class Word>(Word) {
    std::fill_n(reinterpret_cast<Word*>(ranks_.data()), padded_size(), static_cast<Word>(code_.floor));
  });
  if (has_positions_) std::fill_n(positions_.begin(), padded_size(), 0);
}

void extreme_panel::merge(extreme_panel& other) {
  for (int bin = 0; bin < size_; ++bin) {
    const int64_t own = rank_at(bin);
    const int64_t theirs = other.rank_at(bin);
    if (theirs < own || (theirs == own && (!has_positions_ || positions_[bin] < other.positions_[bin])))
      continue;
    std::memcpy(&ranks_[bin * code_.bytes], &other.ranks_[bin * code_.bytes], code_.bytes);
    if (has_positions_) positions_[bin] = other.positions_[bin];
  }
}

void extreme_panel::finish_positions(int first, const bin_group& group) const {
  std::array<uint64_t, group_bins> words;
  for (int at = 0; at < group.size; ++at) words[at] = ~static_cast<uint64_t>(positions_[first + at]);
  if (work_.terms.skip_nan) {
    for (int at = 0; at < group.size; ++at) words[at] = is_empty(first + at) ? 0 : words[at];
  }
  finish_words(work_.finish, {.position_bits = 64}, words.data(), group);
}

void extreme_panel::finish_values(int first, bin_group group) const {
  const job_finish& finish = work_.finish;
  const fold_code& of_words = work_.total.code;
  const std::byte* const ranks = &ranks_[first * code_.bytes];
  if (finish.only_stores() && finish.out.type == of_words.type) {
    group_results results(finish.out, group);
    kernels_.decode_ranks(ranks, group.size, code_, results.data());
    return results.store();
  }
  std::array<uint64_t, group_bins> values;
  std::array<uint64_t, group_bins> words;
  std::array<uint64_t, group_bins> counts;
  kernels_.decode_ranks(ranks, group.size, code_, values.data());
  simd().encode_words(values.data(), of_words.type, group.size, of_words, words.data());
  for (int at = 0; at < group.size; ++at) counts[at] = is_empty(first + at) ? 0 : 1;
  group.counts.each = counts.data();
  finish_words(finish, of_words, words.data(), group);
}

bool extreme_panel::finish(bin_places places, const open_bin_visitor& /*finish_open*/) {
  for (int first = 0; first < size_; first += group_bins)
    has_positions_ ? finish_positions(first, group_at(places, first))
                   : finish_values(first, group_at(places, first));
  return true;
}

}  // namespace samebits::detail::cpu
