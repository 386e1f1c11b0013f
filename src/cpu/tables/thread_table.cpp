#include "cpu/tables/thread_table.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

#include "core/finish/finish_bin.hpp"
#include "cpu/runtime/threads.hpp"

namespace samebits::detail::cpu {
namespace {

// With the spare entry, and for whole cache lines.
int64_t words_for(int64_t bins, int width) { return round_up<int64_t>(bins + 1, cache_line / 8) * width; }

int64_t mark_words(int64_t bins) { return words_for(bins, 1) / 8; }

// What count_keys needs after the last copy. It is never cleared or read.
int64_t slack_words(const job& work, int64_t bins) {
  return work.total.kind == total_kind::count ? static_cast<int64_t>(std::bit_ceil<uint64_t>(bins)) - bins
                                              : 0;
}

}  // namespace

std::unique_ptr<thread_table> make_table(const job& work, const cpu_plan& plan,
                                         std::optional<sum_window> window) {
  if (work.multiplies() && work.finish.keeps()) return make_carry_save_table(work, plan);
  return work.multiplies() || !window ? make_enclosed_table(work, plan)
                                      : make_digit_table(work, plan, *window);
}

thread_table::thread_table(const job& work, const cpu_plan& plan, int entry_words, int copies,
                           bool may_stay_open)
    : work_(work),
      value_type_(widened_type(work)),
      copies_(copies),
      entries_{entry_words},
      counts_{work.total.counted && !work.multiplies() ? 1 : 0},
      may_stay_open_(may_stay_open),
      spill_layout_(full_layout(work.total)),
      spill_words_(spill_words(work)) {
  const int64_t bins = plan.table_bins;
  entries_.words = make_scratch<uint64_t>(copies * words_for(bins, entry_words) +
                                          (may_stay_open ? mark_words(bins) : slack_words(work, bins)));
  counts_.words = make_scratch<uint64_t>(copies * words_for(bins, counts_.width));
  spill_numbers_ = make_scratch<uint32_t>(spill_words_ > 0 ? bins : 0, usage::sparse);
  spills_ = make_scratch<uint64_t>(bins * spill_words_, usage::sparse);
}

void thread_table::reset(bin_range bins) {
  bins_ = bins;
  spills_used_ = 0;
  open_ = nullptr;
  for (word_arrays* const arrays : {&entries_, &counts_}) {
    arrays->stride = words_for(bins.count, arrays->width);
    std::fill_n(arrays->words.get(), copies_ * arrays->stride, 0);
  }
  if (may_stay_open_) std::fill_n(open_marks(), bins.count + 1, 0);
}

entry_update thread_table::update_of(const batch& elements) const {
  return {entries_.words.get(), copies_ > 1 ? entries_.stride : 0,
          elements.entries,     elements.rows,
          elements.width,       bins_.spare_entry(),
          &elements.ahead};
}

void thread_table::add(const batch& elements) {
  if (open_ != nullptr) return add_to_open(elements);
  add_to_entries(elements);
  if (!counts_.words) return;
  const lookahead none;
  simd().update_entries({counts_.words.get(), copies_ > 1 ? counts_.stride : 0, elements.entries,
                         elements.rows, elements.width, bins_.spare_entry(), &none},
                        combine::count, nullptr);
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
  for (int at = 0; at < count; ++at) spill_element(elements, wanted[at]);
}

bin_table thread_table::claim_spill(int64_t entry) {
  if (spills_used_ == 0) std::fill_n(spill_numbers_.get(), bins_.count, 0);
  if (spill_numbers_[entry] == 0) {
    spill_numbers_[entry] = ++spills_used_;
    std::fill_n(spill_memory(entry), spill_words_, 0);
  }
  return spill_of(entry);
}

void thread_table::spill_element(const batch& elements, int position) {
  const auto [row, within] =
      elements.width == 1 ? quotient_and_remainder{position, 0} : divide(position, elements.width);
  if (elements.entries[row] != bins_.spare_entry())
    add_to_spill(elements, position, claim_spill(elements.entries[row] + within));
}

void thread_table::add_to_spill(const batch& elements, int position, const bin_table& spill) const {
  const auto* const value = static_cast<const std::byte*>(elements.values) + position * size_of(value_type_);
  const float_parts parts = take_apart(load_bits(value, value_type_), format_of(value_type_));
  *spill.flags |= parts.special;
  deposit(make_term<int64_t>(parts), spill.span(0));
}

const uint64_t* thread_table::merged(const filled_tables& filled, word_arrays thread_table::*which,
                                     combine how, int64_t first, int size, uint64_t* buffer) const {
  const int width = (this->*which).width;
  if (filled.tables.size() == 1 && copies_ == 1) return &(this->*which).words[first * width];
  std::fill_n(buffer, round_up(size * width, widest_vector), 0);
  for_each_copy(filled, which, first,
                [&](const uint64_t* copy) { simd().merge_words(how, copy, size * width, buffer); });
  return buffer;
}

void thread_table::finish(const filled_tables& filled, int64_t entries, int threads,
                          const std::function<void()>& add_again) {
  thread_table& table = *filled.tables[0];
  std::atomic<bool> any_open = false;
  for_each_span(threads, entries, cpu_tuned.piece_entries, [&](int /*worker*/, int64_t first, int64_t end) {
    alignas(cache_line) std::array<uint64_t, group_bins> counts;
    for (; first < end; first += group_bins) {
      bin_group group{filled.places.from(first), static_cast<int>(smaller<int64_t>(group_bins, end - first))};
      if (table.counts_.words)
        group.counts.each =
            table.merged(filled, &thread_table::counts_, combine::add, first, group.size, counts.data());
      bin_set open;
      table.finish_group(filled, first, group, open);
      open.for_each([&](int at) { table.open_marks()[first + at] = 1; });
      if (open.count() > 0) any_open = true;
    }
  });
  if (!any_open) return;
  for (thread_table* const each : filled.tables) each->open_ = table.open_marks();
  add_again();
  for_each_span(threads, entries, cpu_tuned.piece_entries, [&](int /*worker*/, int64_t entry, int64_t end) {
    for (; entry < end; ++entry) {
      if (table.open_[entry] != 0) table.finish_spills(filled, entry, filled.places[entry]);
    }
  });
}

void thread_table::finish_spills(const filled_tables& filled, int64_t entry, int64_t bin) const {
  uint64_t count = counts_.words ? 0 : 1;
  if (counts_.words)
    for_each_copy(filled, &thread_table::counts_, entry, [&](const uint64_t* own) { count += *own; });
  if (filled.tables.size() == 1 && has_spill(entry)) {
    const bin_table spill = spill_of(entry);
    return finish_sum(filled.finish, bin, spill.span(0), unit_exponent_of(work_.total.kind), *spill.flags,
                      count);
  }
  line_sum sum;
  finish_with_spills(filled, entry, bin, count, sum);
}

void thread_table::finish_with_spills(const filled_tables& filled, int64_t entry, int64_t bin, uint64_t count,
                                      line_sum& sum) const {
  for (const thread_table* table : filled.tables) {
    if (table->has_spill(entry)) sum.merge(table->spill_of(entry).span(0), *table->spill_of(entry).flags);
  }
  const const_limb_span total{sum.limbs, 1, spill_layout_.window};
  finish_sum(filled.finish, bin, total, unit_exponent_of(work_.total.kind), sum.flags, count);
}

}  // namespace samebits::detail::cpu
