// Sorts a job's slices by key.
#pragma once

#include <span>

#include "core/job.hpp"
#include "core/plans/cpu_tuning.hpp"
#include "cpu/runtime/memory.hpp"
#include "cpu/runtime/threads.hpp"

namespace samebits::detail::cpu {

// Sorts the items 0, 1, 2... by their groups, and leaves out those whose group is not below `count`. Group g
// gets order[starts[g]] to order[starts[g + 1] - 1], in ascending order. One thread needs no scratch.
template <class Group>
void counting_sort(std::span<const Group> groups, int64_t count, int threads, int64_t* starts,
                   int64_t* order) {
  const int64_t items = std::ssize(groups);
  // Each part of the items has a counter for every group. The first part's become the starts.
  const int64_t parts = std::clamp<int64_t>(items / larger(count, cpu_tuned.piece_slices), 1, threads);
  const int64_t stride = count + cache_line / 8;
  const scratch<int64_t> others = make_scratch<int64_t>((parts - 1) * stride);
  const auto counters_of = [&](int64_t part) { return part == 0 ? starts : &others[(part - 1) * stride]; };
  const auto for_each_item = [&](int64_t part, const auto& visit) {
    int64_t* const counters = counters_of(part);
    const work_part share{part, parts};
    for (int64_t item = share.end_of(items) - 1, first = share.first_of(items); item >= first; --item) {
      if (groups[item] < static_cast<Group>(count)) visit(item, counters[groups[item]]);
    }
  };
  for_each_piece(threads, parts, [&](int /*worker*/, int64_t part) {
    std::fill_n(counters_of(part), count, 0);
    for_each_item(part, [](int64_t /*item*/, int64_t& counter) { ++counter; });
  });
  int64_t end = 0;
  for (int64_t group = 0; group < count; ++group) {
    for (int64_t part = 0; part < parts; ++part) counters_of(part)[group] = end += counters_of(part)[group];
  }
  starts[count] = end;
  for_each_piece(threads, parts, [&](int /*worker*/, int64_t part) {
    for_each_item(part, [order](int64_t item, int64_t& counter) { order[--counter] = item; });
  });
}

// Raises the faults of an index with a key for each slice, and of the gather.
void check_slices(const job& work, int threads);

// The slices of each key, or of each range of 2^key_shift keys, without those whose key is dropped. It raises
// the same faults as check_slices.
class slice_groups {
 public:
  slice_groups(const job& work, int threads, int key_shift = 0);

  // Null without keys.
  const int64_t* order() const { return order_; }
  // Where a key's slices start in that order. The key is the first of a range, or the one after the last.
  int64_t start(int64_t key) const {
    return starts_ != nullptr ? starts_[(key + (int64_t{1} << key_shift_) - 1) >> key_shift_] : key * length_;
  }

 private:
  int64_t length_;
  int key_shift_;
  scratch<int64_t> memory_;
  const int64_t* starts_ = nullptr;
  const int64_t* order_ = nullptr;
};

}  // namespace samebits::detail::cpu
