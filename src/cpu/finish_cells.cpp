#include "cpu/finish_cells.hpp"

#include <algorithm>
#include <bitset>
#include <cstring>

#include "core/finish.hpp"

namespace samebits::detail::cpu {
namespace {

// One awkward bin sends its whole group the slow way.
constexpr int group_cells = 256;

// A few neighbouring cells, merged over every copy of every table.
class cell_group {
 public:
  cell_group(const job& work, const cell_format& format, std::span<const cell_table* const> tables,
             int64_t first, int count, const uint32_t* listed_bins = nullptr)
      : work_(work),
        result_(work.result),
        format_(format),
        tables_(tables),
        first_(first),
        first_bin_(tables[0]->bins().first + first),
        listed_bins_(listed_bins),
        count_(count),
        lanes_(format.window.lanes),
        layers_(static_cast<int64_t>(tables.size()) * tables[0]->copies()),
        cells_(merged(&cell_table::cells, format.how == combine::count ? combine::add : format.how, lanes_,
                      merged_cells_.data())),
        counts_(work.counted ? merged(&cell_table::counts, combine::add, 1, merged_counts_.data())
                             : nullptr) {}

  void finish() const {
    if (format_.how == combine::count) return finish_counts();
    if (format_.how == combine::add) return finish_sums();
    for (int at = 0; at < count_; ++at)
      finish_fold(result_, work_.values.code, bin_of(at), cells_[at], count_at(at));
  }

 private:
  using plane = const uint64_t* (cell_table::*)(int) const;

  // Calls visit(words) with the group's part of each copy of each table.
  template <class Visit>
  void for_each_layer(plane words, int lanes, const Visit& visit) const {
    for (const cell_table* table : tables_) {
      for (int copy = 0; copy < table->copies(); ++copy) visit((table->*words)(copy) + first_ * lanes);
    }
  }

  const uint64_t* merged(plane words, combine how, int lanes, uint64_t* buffer) const {
    if (layers_ == 1) return (tables_[0]->*words)(0) + first_ * lanes;
    std::fill_n(buffer, count_ * lanes, 0);
    for_each_layer(words, lanes,
                   [&](const uint64_t* layer) { simd().merge_words(how, layer, count_ * lanes, buffer); });
    return buffer;
  }

  uint64_t count_at(int at) const { return counts_ != nullptr ? counts_[at] : 0; }
  bool only_stores() const { return result_.table.bins == 0 && !result_.accumulate && !result_.has_fill; }
  int64_t bin_of(int at) const { return listed_bins_ != nullptr ? listed_bins_[at] : first_bin_ + at; }

  // Rounds all the cells at once if that is safe, with no regard for rows.
  bool rounded_into(void* results) const {
    if (lanes_ > 2) return false;
    const bool is_mean = result_.reduce == reduction::mean;
    if (result_.type == dtype::int64 && lanes_ == 1) {
      std::memcpy(results, cells_, count_ * sizeof(int64_t));
      return true;
    }
    if (result_.type != dtype::float32 && (result_.type != dtype::float64 || is_mean)) return false;
    return simd().round_cells(cells_, is_mean ? counts_ : nullptr, count_, format_.window, result_.type,
                              results);
  }

  bool stored_together() const {
    if (!only_stores()) return false;
    if (listed_bins_ == nullptr) return rounded_into(result_address(result_, first_bin_));
    alignas(cache_line) std::array<std::byte, 8 * group_cells> results;
    if (!rounded_into(results.data())) return false;
    with_word_of_size(size_of(result_.type), [&]<class Word>(Word) {
      for (int at = 0; at < count_; ++at)
        std::memcpy(result_.out + listed_bins_[at] * sizeof(Word), &results[at * sizeof(Word)], sizeof(Word));
    });
    return true;
  }

  void finish_counts() const {
    if (stored_together()) return;
    for (int at = 0; at < count_; ++at) finish_count(result_, bin_of(at), cells_[at]);
  }

  bool may_have_wrapped() const {
    if (layers_ == 1) return false;
    uint64_t used = 0;
    for_each_layer(&cell_table::cells, lanes_,
                   [&](const uint64_t* layer) { used |= simd().magnitude_bits(layer, count_ * lanes_); });
    return bit_width(used) + bit_width(layers_) > 63;
  }

  void finish_sums() const {
    const bool all_need_limbs = lanes_ > 2 || may_have_wrapped();
    const bool stored = !all_need_limbs && stored_together();
    std::bitset<group_cells> has_row;
    for (const cell_table* table : tables_) {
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
        finish_from_cell(at);
      }
    }
  }

  void finish_from_cell(int at) const {
    int128_t total = static_cast<int64_t>(cells_[at * lanes_]);
    if (lanes_ == 2)
      total += static_cast<int64_t>(cells_[2 * at + 1]) * (int128_t{1} << format_.window.lane_bits);
    if (result_.type == dtype::int64 && only_stores() && total == static_cast<int64_t>(total)) {
      store_result(result_, bin_of(at), {static_cast<uint64_t>(total), true});
    } else {
      finish_sum(result_, bin_of(at), total, format_.position_of(0), format_.unit_exponent, 0, count_at(at));
    }
  }

  void finish_in_limbs(int at) const {
    line_sum sum;
    const limb_row total{sum.limbs, 1, {0, format_.limbs}};
    for (int lane = 0; lane < lanes_; ++lane) {
      int128_t units = 0;
      for_each_layer(&cell_table::cells, lanes_, [&](const uint64_t* layer) {
        units += static_cast<int64_t>(layer[at * lanes_ + lane]);
      });
      // Split about zero, so that a small negative lane touches no limb above its own.
      const auto low = static_cast<int64_t>(units);
      deposit(make_term(low, format_.position_of(lane)), total);
      deposit(make_term(static_cast<int64_t>((units - low) >> 64), format_.position_of(lane) + 64), total);
    }
    for (const cell_table* table : tables_) {
      if (!table->has_row(first_ + at)) continue;
      deposit(table->row(first_ + at), total);
      sum.flags |= table->flags(first_ + at);
    }
    finish_sum(result_, bin_of(at), total, format_.unit_exponent, sum.flags, count_at(at));
  }

  alignas(cache_line) std::array<uint64_t, max_cell_lanes * group_cells> merged_cells_;
  alignas(cache_line) std::array<uint64_t, group_cells> merged_counts_;
  const job& work_;
  const job_result& result_;
  const cell_format& format_;
  std::span<const cell_table* const> tables_;
  int64_t first_;
  int64_t first_bin_;
  const uint32_t* listed_bins_;
  int count_;
  int lanes_;
  int64_t layers_;
  const uint64_t* cells_;
  const uint64_t* counts_;
};

}  // namespace

void finish_cells(const job& work, const cell_format& format, std::span<const cell_table* const> tables,
                  int64_t first, int64_t end) {
  for (; first < end; first += group_cells)
    cell_group(work, format, tables, first, static_cast<int>(smaller<int64_t>(group_cells, end - first)))
        .finish();
}

void finish_listed_cells(const job& work, const cell_format& format, const cell_table& table,
                         std::span<const uint32_t> bins) {
  const cell_table* const tables[] = {&table};
  for (int64_t first = 0; first < std::ssize(bins); first += group_cells) {
    const auto count = static_cast<int>(smaller<int64_t>(group_cells, std::ssize(bins) - first));
    cell_group(work, format, tables, first, count, &bins[first]).finish();
  }
}

}  // namespace samebits::detail::cpu
