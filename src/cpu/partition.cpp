// For more bins than the cache holds. Each tile of the input is sorted by range of bins, and each range then
// collects its run from every tile. A batch that lies within one range, as those of sorted or equal keys do,
// is not moved: its range reads it from the input.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "cpu/slice_groups.hpp"
#include "cpu/strategies.hpp"
#include "cpu/tables/fill_ranges.hpp"
#include "cpu/tables/plain_counts.hpp"

namespace samebits::detail::cpu {
namespace {

// A batch's home is the range that holds all its elements, if there is one.
constexpr uint32_t no_home = UINT32_MAX;

// The arrays of a batch that move with its entries. A job has neither, the first, or both.
constexpr std::array operands{&batch::values, &batch::weights};

template <class T>
using per_operand = std::array<T, operands.size()>;

// One thread's memory for sorting a tile.
struct alignas(cache_line) tile_sorter {
  struct waiting_batch {
    per_operand<const std::byte*> arrays;
    int count;
  };

  std::vector<waiting_batch> batches;
  scratch<uint32_t> entries;
  per_operand<scratch<std::byte>> copies;
  // For each range: its elements in all of this thread's tiles, and where its next one goes.
  std::vector<int64_t> elements;
  std::vector<uint32_t> next;
};

class partition final : public bin_ranges {
 public:
  partition(const job& work, const cpu_plan& plan)
      : work_(work),
        plan_(plan),
        batches_(work.shape, batch_elements),
        tile_batches_(batches_per_piece(batches_, plan)),
        tiles_(divide_up(batches_.count(), tile_batches_)),
        ranges_(plan.pass_bins / plan.table_bins),
        shift_(bit_width(plan.table_bins - 1)),
        bytes_{value_bytes(work), weight_bytes(work)},
        operands_(work.has_weights() ? 2
                  : bytes_[0] > 0    ? 1
                                     : 0),
        entries_(make_scratch<std::uint16_t>(work.shape.elements())),
        arrays_(make_arrays(work.shape.elements())),
        run_starts_(make_scratch<uint32_t>(tiles_ * (ranges_ + 1))),
        tile_starts_(tiles_),
        homes_(batches_.count()),
        unmoved_(batches_.count()),
        unmoved_starts_(ranges_ + 1),
        moved_(ranges_),
        sorters_(plan.threads) {
    const int64_t tile_elements = tile_batches_ * batches_.full_box().elements();
    for (tile_sorter& sorter : sorters_) {
      sorter.batches.reserve(tile_batches_);
      sorter.entries = make_scratch<uint32_t>(tile_elements);
      sorter.copies = make_arrays(tile_elements);
      sorter.elements.resize(ranges_);
      sorter.next.resize(ranges_ + 1);
    }
  }

  // Sorts the elements of one pass's bins.
  void sort(int64_t first_bin) {
    pass_ = {first_bin, smaller(plan_.pass_bins, work_.bins() - first_bin)};
    for_each_piece(plan_.threads, tiles_,
                   [&](int worker, int64_t tile) { sort_tile(tile, sorters_[worker]); });
    for (int64_t range = 0; range < ranges_; ++range) {
      moved_[range] = 0;
      for (tile_sorter& sorter : sorters_) moved_[range] += std::exchange(sorter.elements[range], 0);
    }
    counting_sort<uint32_t>(homes_, ranges_, 1, unmoved_starts_.data(), unmoved_.data());
  }

  int64_t count() const override { return divide_up(pass_.count, plan_.table_bins); }

  bin_range bins(int64_t range) const override {
    return {pass_.first + (range << shift_), smaller(plan_.table_bins, pass_.count - (range << shift_))};
  }

  int64_t elements(int64_t range) const override {
    return moved_[range] + unmoved_count(range) * batch_elements;
  }

  void add(int64_t range, work_part part, thread_table& table) const override {
    if (moved_[range] != 0) add_runs(range, part.first_of(tiles_), part.end_of(tiles_), table);
    batch_reader reader(work_);
    const int64_t* const numbers = unmoved_.data() + unmoved_starts_[range];
    const int64_t end = part.end_of(unmoved_count(range));
    for (int64_t at = part.first_of(unmoved_count(range)); at < end; ++at) {
      const element_box box = box_of(batches_, numbers[at]);
      if (counts_plain_keys(work_)) {
        count_plain_keys(work_, box.corner.along, box.corner.along + box.shape.length, table);
      } else {
        table.add(reader.read(box, table.bins()));
      }
    }
  }

 private:
  int64_t unmoved_count(int64_t range) const { return unmoved_starts_[range + 1] - unmoved_starts_[range]; }
  const uint32_t* run_of(int64_t tile, int64_t range) const {
    return &run_starts_[tile * (ranges_ + 1) + range];
  }

  per_operand<scratch<std::byte>> make_arrays(int64_t elements) const {
    return {make_scratch<std::byte>(elements * bytes_[0]), make_scratch<std::byte>(elements * bytes_[1])};
  }

  // Reads a tile's batches, and keeps those that must be moved. Returns their elements.
  int64_t read_tile(int64_t tile, tile_sorter& sorter) {
    batch_reader reader(work_, false);
    sorter.batches.clear();
    int64_t kept = 0;
    const int64_t end = smaller((tile + 1) * tile_batches_, batches_.count());
    for (int64_t number = tile * tile_batches_; number < end; ++number) {
      const batch found = reader.read(box_of(batches_, number), pass_);
      const bool has_home = simd().differing_bits(found.entries, found.rows) >> shift_ == 0;
      homes_[number] = has_home ? found.entries[0] >> shift_ : no_home;
      if (has_home) continue;
      std::copy_n(found.entries, found.rows, &sorter.entries[kept]);
      sorter.batches.push_back({{}, found.rows});
      for (int operand = 0; operand < operands_; ++operand) {
        const int64_t bytes = bytes_[operand];
        const void* array = found.*operands[operand];
        if (!reader.is_lasting(array))
          array = std::memcpy(&sorter.copies[operand][kept * bytes], array, found.rows * bytes);
        sorter.batches.back().arrays[operand] = static_cast<const std::byte*>(array);
      }
      kept += found.rows;
    }
    return kept;
  }

  // Elements that are left out have the entry after the pass's last. That is either past every range, or the
  // last range's own spare entry.
  void sort_tile(int64_t tile, tile_sorter& sorter) {
    const int64_t kept = read_tile(tile, sorter);
    uint32_t* const next = sorter.next.data();
    std::fill_n(next, ranges_ + 1, 0);
    const uint32_t* const entries = sorter.entries.get();
    const int shift = shift_;
#pragma GCC unroll 4
    for (int64_t at = 0; at < kept; ++at) ++next[entries[at] >> shift];
    for (int64_t range = 0; range < ranges_; ++range) sorter.elements[range] += next[range];
    std::exclusive_scan(next, next + ranges_ + 1, next, 0U);
    std::copy_n(next, ranges_ + 1, &run_starts_[tile * (ranges_ + 1)]);

    tile_starts_[tile] = batches_.items_before(batches_.corner(tile * tile_batches_));
    if (operands_ == 0) move_elements<0>(sorter, tile_starts_[tile], 0);
    for (int operand = 0; operand < operands_; ++operand) {
      if (operand > 0) std::copy_n(run_of(tile, 0), ranges_ + 1, next);
      with_word_of_size(bytes_[operand], [&]<class Word>(Word) {
        move_elements<sizeof(Word)>(sorter, tile_starts_[tile], operand);
      });
    }
  }

  // Out of line, where its loop has the registers to itself.
  template <int64_t ValueBytes>
  SAMEBITS_NOINLINE void move_elements(tile_sorter& sorter, int64_t tile_start, int operand) {
    const int shift = shift_;
    const auto mask = static_cast<uint32_t>(plan_.table_bins - 1);
    uint32_t* const next = sorter.next.data();
    std::uint16_t* const to_entries = entries_.get() + tile_start;
    std::byte* const to_values = arrays_[operand].get() + tile_start * ValueBytes;
    const uint32_t* entries = sorter.entries.get();
    for (const auto [arrays, count] : sorter.batches) {
      const std::byte* const values = arrays[operand];
#pragma GCC unroll 4
      for (int64_t at = 0; at < count; ++at) {
        const uint32_t entry = entries[at];
        const int64_t place = next[entry >> shift]++;
        if constexpr (ValueBytes > 0) {
          __builtin_prefetch(values + at * ValueBytes + 1024);
          __builtin_prefetch(to_values + place * ValueBytes + cache_line, 1);
        }
        __builtin_prefetch(to_entries + place + cache_line / 2, 1);
        to_entries[place] = static_cast<std::uint16_t>(entry & mask);
        if constexpr (ValueBytes > 0)
          std::memcpy(to_values + place * ValueBytes, values + at * ValueBytes, ValueBytes);
      }
      entries += count;
    }
  }

  // Runs are too short for the processor to foresee.
  void fetch_run(int64_t tile, int64_t range) const {
    const uint32_t* const run = run_of(tile, range);
    const int64_t first = tile_starts_[tile] + run[0];
    const int64_t end = first + smaller<int64_t>(run[1] - run[0], 256);
    for (int64_t at = first; at < end; at += cache_line / 2) __builtin_prefetch(&entries_[at]);
    for (int operand = 0; operand < operands_; ++operand) {
      for (int64_t at = first * bytes_[operand]; at < end * bytes_[operand]; at += cache_line)
        __builtin_prefetch(&arrays_[operand][at]);
    }
  }

  // Short runs are joined into full batches.
  void add_runs(int64_t range, int64_t first_tile, int64_t end_tile, thread_table& table) const {
    alignas(cache_line) batch_buffer<uint32_t> entries;
    alignas(cache_line) per_operand<raw_buffer> arrays;
    batch joined{entries.data()};
    for (int operand = 0; operand < operands_; ++operand) joined.*operands[operand] = arrays[operand].data();
    constexpr int64_t tiles_ahead = cpu_tuned.tiles_ahead;
    for (int64_t tile = first_tile; tile < end_tile; ++tile) {
      if (tile + 2 * tiles_ahead < end_tile) __builtin_prefetch(run_of(tile + 2 * tiles_ahead, range));
      if (tile + tiles_ahead < end_tile) fetch_run(tile + tiles_ahead, range);
      const uint32_t* const run = run_of(tile, range);
      const int64_t end = tile_starts_[tile] + run[1];
      for (int64_t first = tile_starts_[tile] + run[0]; first < end;) {
        const auto count = static_cast<int>(smaller<int64_t>(end - first, batch_elements - joined.rows));
        simd().keys_from_index(&entries_[first], dtype::uint16, count, 0, &entries[joined.rows]);
        for (int operand = 0; operand < operands_; ++operand) {
          const int64_t bytes = bytes_[operand];
          std::memcpy(&arrays[operand][joined.rows * bytes], &arrays_[operand][first * bytes], count * bytes);
        }
        first += count;
        joined.rows += count;
        if (joined.rows < batch_elements) continue;
        table.add(joined);
        joined.rows = 0;
      }
    }
    table.add(joined);
  }

  const job& work_;
  const cpu_plan& plan_;
  box_grid batches_;
  int64_t tile_batches_;
  int64_t tiles_;
  int64_t ranges_;
  int shift_;
  per_operand<int> bytes_;
  int operands_;
  bin_range pass_{};

  // The moved elements. Each tile has the place that it has in the input, and its runs start within that.
  scratch<std::uint16_t> entries_;
  per_operand<scratch<std::byte>> arrays_;
  scratch<uint32_t> run_starts_;
  std::vector<int64_t> tile_starts_;
  // The range of each batch, and the unmoved batches in the order of their ranges.
  std::vector<uint32_t> homes_;
  std::vector<int64_t> unmoved_;
  std::vector<int64_t> unmoved_starts_;
  std::vector<int64_t> moved_;
  std::vector<tile_sorter> sorters_;
};

}  // namespace

void run_partition(const job& work, const cpu_plan& plan) {
  range_filler filler(work, plan);
  partition ranges(work, plan);
  for (int64_t first_bin = 0; first_bin < work.bins(); first_bin += plan.pass_bins) {
    ranges.sort(first_bin);
    filler.run(ranges);
  }
}

}  // namespace samebits::detail::cpu
