#include "cpu/tables/finish_entries.hpp"

#include <algorithm>

#include "core/finish/finish_bin.hpp"
#include "cpu/finish/finish_group.hpp"

namespace samebits::detail::cpu {
namespace {

// A few neighbouring entries, merged over every copy of every table.
class entry_group {
 public:
  entry_group(const filled_tables& filled, int64_t first, int64_t end)
      : filled_(filled),
        format_(filled.format),
        tables_(filled.tables),
        first_(first),
        digits_(format_.encloses ? 0 : format_.window.digits),
        layers_(std::ssize(tables_) * tables_[0]->copies()),
        group_{filled.places.from(first), static_cast<int>(smaller<int64_t>(group_bins, end - first)), {}} {
    if (filled.total.counted)
      group_.counts.each = merged(&thread_table::counts, combine::add, 1, merged_counts_.data());
  }

  // Returns whether any bin is left open.
  bool finish() {
    if (format_.encloses) return finish_enclosed_sums();
    const combine how = format_.how == combine::count ? combine::add : format_.how;
    const uint64_t* const entries = merged(&thread_table::entries, how, digits_, merged_entries_.data());
    if (format_.how == combine::count) {
      finish_counts(filled_.finish, entries, group_.places, group_.size);
    } else if (format_.how == combine::add) {
      finish_sums(entries);
    } else {
      finish_words(filled_.finish, filled_.total.code, entries, group_);
    }
    return false;
  }

  void finish_open() const {
    for (int at = 0; at < group_.size; ++at) {
      if (tables_[0]->open_entries()[first_ + at] != 0) finish_in_limbs(at);
    }
  }

 private:
  using plane = const uint64_t* (thread_table::*)(int) const;

  // Calls visit(words) with the group's part of each copy of each table.
  template <class Visit>
  void for_each_layer(plane words, int digits, const Visit& visit) const {
    for (const thread_table* table : tables_) {
      for (int copy = 0; copy < table->copies(); ++copy) visit((table->*words)(copy) + first_ * digits);
    }
  }

  const uint64_t* merged(plane words, combine how, int digits, uint64_t* buffer) const {
    if (layers_ == 1) return (tables_[0]->*words)(0) + first_ * digits;
    const int count = group_.size * digits;
    std::fill_n(buffer, round_up(count, widest_vector), 0);
    for_each_layer(words, digits,
                   [&](const uint64_t* layer) { simd().merge_words(how, layer, count, buffer); });
    return buffer;
  }

  bool finish_enclosed_sums() const {
    const enclosed_sums sums = tables_[0]->sums() + first_;
    for (const thread_table* other : tables_.subspan(1))
      enclosed_simd().merge(other->sums() + first_, group_.size, sums);
    bin_set open;
    if (std::ranges::any_of(tables_, &thread_table::has_huge)) {
      for (int at = 0; at < group_.size; ++at) open.add(at);
    } else {
      finish_enclosed(filled_.finish, sums, group_, open);
    }
    bool any = false;
    open.for_each([&](int at) {
      tables_[0]->open_entries()[first_ + at] = 1;
      any = true;
    });
    return any;
  }

  bool may_have_wrapped() const {
    if (layers_ == 1) return false;
    uint64_t used = 0;
    for_each_layer(&thread_table::entries, digits_, [&](const uint64_t* layer) {
      used |= simd().magnitude_bits(layer, group_.size * digits_);
    });
    return bit_width(used) + bit_width(layers_) > 63;
  }

  void finish_sums(const uint64_t* entries) const {
    if (may_have_wrapped()) {
      for (int at = 0; at < group_.size; ++at) finish_in_limbs(at);
      return;
    }
    bin_set with_rows;
    for (const thread_table* table : tables_) {
      if (!table->has_any_row(first_, group_.size)) continue;
      for (int at = 0; at < group_.size; ++at) {
        if (table->has_row(first_ + at)) with_rows.add(at);
      }
    }
    finish_digits(filled_.finish, entries, format_.window, format_.unit_exponent, group_, with_rows);
    with_rows.for_each([&](int at) { finish_in_limbs(at); });
  }

  void finish_in_limbs(int at) const {
    if (const thread_table& only = *tables_[0];
        digits_ == 0 && tables_.size() == 1 && only.has_row(first_ + at)) {
      return finish_sum(filled_.finish, group_.places[at], only.span(first_ + at), format_.unit_exponent,
                        only.flags(first_ + at), group_.counts[at]);
    }
    line_sum sum;
    const limb_span total{sum.limbs, 1, {0, format_.limbs}};
    for (int digit = 0; digit < digits_; ++digit) {
      int128_t units = 0;
      for_each_layer(&thread_table::entries, digits_, [&](const uint64_t* layer) {
        units += static_cast<int64_t>(layer[at * digits_ + digit]);
      });
      // Split about zero, so that a small negative digit touches no limb above its own.
      const auto low = static_cast<int64_t>(units);
      sum.add(make_term(low, format_.position_of(digit)));
      sum.add(make_term(static_cast<int64_t>((units - low) >> 64), format_.position_of(digit) + 64));
    }
    for (const thread_table* table : tables_) {
      if (table->has_row(first_ + at)) sum.merge(table->span(first_ + at), table->flags(first_ + at));
    }
    finish_sum(filled_.finish, group_.places[at], total, format_.unit_exponent, sum.flags, group_.counts[at]);
  }

  alignas(cache_line) std::array<uint64_t, max_entry_digits * group_bins> merged_entries_;
  alignas(cache_line) std::array<uint64_t, group_bins> merged_counts_;
  const filled_tables& filled_;
  const entry_format& format_;
  std::span<thread_table* const> tables_;
  int64_t first_;
  int digits_;
  int64_t layers_;
  bin_group group_;
};

}  // namespace

bool finish_entries(const filled_tables& filled, int64_t first, int64_t end) {
  bool any_open = false;
  for (; first < end; first += group_bins) any_open |= entry_group(filled, first, end).finish();
  return any_open;
}

void finish_open_entries(const filled_tables& filled, int64_t first, int64_t end) {
  for (; first < end; first += group_bins) entry_group(filled, first, end).finish_open();
}

}  // namespace samebits::detail::cpu
