// For jobs whose slices share a key, or have none. The slices are sorted by range of keys, and each block of
// bins then fetches its own: no value is moved, and every table stays small.
#include <optional>

#include "cpu/slice_groups.hpp"
#include "cpu/strategies.hpp"
#include "cpu/tables/fill_ranges.hpp"

namespace samebits::detail::cpu {
namespace {

class segments final : public bin_ranges {
 public:
  // Either way, a bad index is found before any result is written.
  segments(const job& work, const cpu_plan& plan) : work_(work), blocks_(bin_blocks(work, plan)) {
    if (blocks_.boxes().length > 1) {
      groups_.emplace(work, plan.threads, bit_width(blocks_.full_box().length - 1));
    } else {
      check_slices(work, plan.threads);
    }
  }

  int64_t count() const override { return blocks_.count(); }

  bin_range bins(int64_t range) const override {
    const element_box block = box_of(blocks_, range);
    return {blocks_.items_before(block.corner), block.shape.elements()};
  }

  int64_t elements(int64_t range) const override { return elements_of(range).shape.elements(); }

  void add(int64_t range, work_part part, thread_table& table) const override {
    const element_box all = elements_of(range);
    if (all.shape.length == 0) return;
    const box_grid batches(all.shape, batch_elements);
    batch_reader reader(work_);
    const int64_t end = part.end_of(batches.count());
    for (int64_t number = part.first_of(batches.count()); number < end; ++number) {
      const batch found = reader.read(part_of(all, box_of(batches, number)), table.bins());
      if (all.slices != nullptr && number + 1 < end)
        reader.prefetch(part_of(all, box_of(batches, number + 1)));
      table.add(found);
    }
  }

 private:
  static element_box part_of(const element_box& all, element_box part) {
    part.corner.outer += all.corner.outer;
    part.corner.inner += all.corner.inner;
    if (all.slices != nullptr) part.slices = all.slices + part.corner.along;
    return part;
  }

  element_box elements_of(int64_t range) const {
    const element_box block = box_of(blocks_, range);
    element_box all{{block.corner.outer, 0, block.corner.inner},
                    {block.shape.outer, work_.shape.length, block.shape.inner}};
    if (groups_) {
      const int64_t first = groups_->start(block.corner.along);
      all.slices = groups_->order() + first;
      all.shape.length = groups_->start(block.corner.along + block.shape.length) - first;
    }
    return all;
  }

  const job& work_;
  box_grid blocks_;
  // Empty if one range has all the keys.
  std::optional<slice_groups> groups_;
};

}  // namespace

void run_segments(const job& work, const cpu_plan& plan) {
  range_filler(work, plan).run(segments(work, plan));
}

}  // namespace samebits::detail::cpu
