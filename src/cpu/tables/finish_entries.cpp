#include "cpu/tables/finish_entries.hpp"

#include <algorithm>
#include <bitset>
#include <cstring>

#include "core/finish/finish_bin.hpp"

namespace samebits::detail::cpu {
namespace {

// One awkward bin sends its whole group the slow way.
constexpr int group_entries = 256;

// A few neighbouring entries, merged over every copy of every table.
class entry_group {
 public:
  entry_group(const job& work, const entry_format& format, std::span<const thread_table* const> tables,
              int64_t first, int count, const uint32_t* listed_bins = nullptr)
      : work_(work),
        finish_(work.finish),
        format_(format),
        tables_(tables),
        first_(first),
        first_bin_(tables[0]->bins().first + first),
        listed_bins_(listed_bins),
        count_(count),
        digits_(format.window.digits),
        layers_(static_cast<int64_t>(tables.size()) * tables[0]->copies()),
        entries_(merged(&thread_table::entries, format.how == combine::count ? combine::add : format.how,
                        digits_, merged_entries_.data())),
        counts_(work.total().counted ? merged(&thread_table::counts, combine::add, 1, merged_counts_.data())
                                     : nullptr) {}

  void finish() const {
    if (format_.how == combine::count) return finish_counts();
    if (format_.how == combine::add) return finish_sums();
    for (int at = 0; at < count_; ++at)
      finish_fold(finish_, work_.total().code, bin_of(at), entries_[at], count_at(at));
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
    std::fill_n(buffer, count_ * digits, 0);
    for_each_layer(words, digits,
                   [&](const uint64_t* layer) { simd().merge_words(how, layer, count_ * digits, buffer); });
    return buffer;
  }

  uint64_t count_at(int at) const { return counts_ != nullptr ? counts_[at] : 0; }
  int64_t bin_of(int at) const { return listed_bins_ != nullptr ? listed_bins_[at] : first_bin_ + at; }

  // Rounds all the entries at once if that is safe, with no regard for rows.
  bool rounded_into(void* results) const {
    if (digits_ > 2) return false;
    const bool is_mean = finish_.divides();
    if (finish_.out.type == dtype::int64 && digits_ == 1) {
      std::memcpy(results, entries_, count_ * sizeof(int64_t));
      return true;
    }
    if (finish_.out.type != dtype::float32 && (finish_.out.type != dtype::float64 || is_mean)) return false;
    return simd().round_entries(entries_, is_mean ? counts_ : nullptr, count_, format_.window,
                                finish_.out.type, results);
  }

  bool stored_together() const {
    if (!finish_.only_stores()) return false;
    if (listed_bins_ == nullptr) return rounded_into(finish_.out.address(first_bin_));
    alignas(cache_line) std::array<std::byte, 8 * group_entries> results;
    if (!rounded_into(results.data())) return false;
    with_word_of_size(size_of(finish_.out.type), [&]<class Word>(Word) {
      for (int at = 0; at < count_; ++at)
        std::memcpy(finish_.out.data + listed_bins_[at] * sizeof(Word), &results[at * sizeof(Word)],
                    sizeof(Word));
    });
    return true;
  }

  void finish_counts() const {
    if (stored_together()) return;
    for (int at = 0; at < count_; ++at) finish_count(finish_, bin_of(at), entries_[at]);
  }

  bool may_have_wrapped() const {
    if (layers_ == 1) return false;
    uint64_t used = 0;
    for_each_layer(&thread_table::entries, digits_,
                   [&](const uint64_t* layer) { used |= simd().magnitude_bits(layer, count_ * digits_); });
    return bit_width(used) + bit_width(layers_) > 63;
  }

  void finish_sums() const {
    const bool all_need_limbs = digits_ > 2 || may_have_wrapped();
    const bool stored = !all_need_limbs && stored_together();
    std::bitset<group_entries> has_row;
    for (const thread_table* table : tables_) {
      if (!table->has_any_row(first_, count_)) continue;
      for (int at = 0; at < count_; ++at) {
        if (table->has_row(first_ + at)) has_row.set(at);
      }
    }
    if (stored && has_row.none()) return;
    for (int at = 0; at < count_; ++at) {
      if (all_need_limbs || has_row[at]) {
        finish_in_limbs(at);
      } else if (!stored) {
        finish_from_entry(at);
      }
    }
  }

  void finish_from_entry(int at) const {
    int128_t total = static_cast<int64_t>(entries_[at * digits_]);
    if (digits_ == 2)
      total += static_cast<int64_t>(entries_[2 * at + 1]) * (int128_t{1} << format_.window.digit_bits);
    if (finish_.out.type == dtype::int64 && finish_.only_stores() && total == static_cast<int64_t>(total)) {
      store_result(finish_, bin_of(at), {static_cast<uint64_t>(total), true});
    } else {
      finish_sum(finish_, bin_of(at), total, format_.position_of(0), format_.unit_exponent, 0, count_at(at));
    }
  }

  void finish_in_limbs(int at) const {
    line_sum sum;
    const limb_row total{sum.limbs, 1, {0, format_.limbs}};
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
      if (!table->has_row(first_ + at)) continue;
      sum.merge(table->row(first_ + at), table->flags(first_ + at));
    }
    finish_sum(finish_, bin_of(at), total, format_.unit_exponent, sum.flags, count_at(at));
  }

  alignas(cache_line) std::array<uint64_t, max_entry_digits * group_entries> merged_entries_;
  alignas(cache_line) std::array<uint64_t, group_entries> merged_counts_;
  const job& work_;
  const job_finish& finish_;
  const entry_format& format_;
  std::span<const thread_table* const> tables_;
  int64_t first_;
  int64_t first_bin_;
  const uint32_t* listed_bins_;
  int count_;
  int digits_;
  int64_t layers_;
  const uint64_t* entries_;
  const uint64_t* counts_;
};

}  // namespace

void finish_entries(const job& work, const entry_format& format, std::span<const thread_table* const> tables,
                    int64_t first, int64_t end) {
  for (; first < end; first += group_entries)
    entry_group(work, format, tables, first, static_cast<int>(smaller<int64_t>(group_entries, end - first)))
        .finish();
}

void finish_listed_entries(const job& work, const entry_format& format, const thread_table& table,
                           std::span<const uint32_t> bins) {
  const thread_table* const tables[] = {&table};
  for (int64_t first = 0; first < std::ssize(bins); first += group_entries) {
    const auto count = static_cast<int>(smaller<int64_t>(group_entries, std::ssize(bins) - first));
    entry_group(work, format, tables, first, count, &bins[first]).finish();
  }
}

}  // namespace samebits::detail::cpu
