// For jobs whose slices share a key, or have none. The slices are sorted by range of keys, and each block of
// bins then fetches its own: no value is moved, and every table stays small.
#include <algorithm>
#include <utility>

#include "core/read_element.hpp"
#include "cpu/runtime/threads.hpp"
#include "cpu/strategies.hpp"
#include "cpu/tables/fill_ranges.hpp"

namespace samebits::detail::cpu {
namespace {

class segments final : public bin_ranges {
 public:
  segments(const job& work, const cpu_plan& plan)
      : work_(work), blocks_(bin_blocks(work, plan)), key_shift_(bit_width(blocks_.full_box().length - 1)) {
    // A gather is checked by the sort.
    if (work.keys.groups != nullptr && !work.terms.gather.slices.present) {
      groups_ = blocks_.boxes().length > 1 ? work.keys.groups : nullptr;
    } else if (work.keys.kind == key_kind::index) {
      sort_slices(plan);
    }
  }

  int64_t count() const override { return blocks_.count(); }

  bin_span bins(int64_t range) const override {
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
    if (groups_ != nullptr) {
      const int64_t* const start = groups_->cpu_starts + block.corner.along;
      all.slices = groups_->cpu_order + start[0];
      all.shape.length = start[block.shape.length] - start[0];
    } else if (slices_) {
      const int64_t* const start = &starts_[block.corner.along >> key_shift_];
      all.slices = slices_.get() + start[0];
      all.shape.length = start[1] - start[0];
    }
    return all;
  }

  // Calls visit(slice, key or no_bin) for each slice of the part.
  template <class Visit>
  void for_each_slice(work_part part, const Visit& visit) const {
    batch_reader reader(work_);
    const int64_t end = part.end_of(work_.shape.length);
    for (int64_t first = part.first_of(work_.shape.length); first < end; first += batch_elements) {
      const int64_t count = smaller<int64_t>(batch_elements, end - first);
      lookahead unused;
      const int64_t* const keys = reader.read_keys({{0, first, 0}, {1, count, 1}}, unused);
      for (int64_t at = 0; at < count; ++at) visit(first + at, keys[at]);
    }
  }

  // A counting sort. Its first pass also finds any bad index before a result is written. The second must not
  // read the keys again: another thread may have changed them, and the counts would no longer hold.
  void sort_slices(const cpu_plan& plan) {
    const int64_t ranges = blocks_.boxes().length;
    const int64_t parts = std::clamp<int64_t>(work_.shape.length / (4 * batch_elements), 1, plan.threads);
    const int64_t stride = ranges + cache_line / 8;
    const scratch<int64_t> places = make_scratch<int64_t>(parts * stride);
    const scratch<uint32_t> range_of = make_scratch<uint32_t>(ranges > 1 ? work_.shape.length : 0);
    for_each_piece(plan.threads, parts, [&](int /*worker*/, int64_t part) {
      int64_t* const counts = &places[part * stride];
      std::fill_n(counts, ranges + 1, 0);
      for_each_slice({part, parts}, [&](int64_t slice, int64_t key) {
        if (ranges > 1)
          ++counts[range_of[slice] = static_cast<uint32_t>(key == no_bin ? ranges : key >> key_shift_)];
      });
    });
    if (ranges == 1 || !may_finish(work_.finish.fault)) return;

    starts_ = make_scratch<int64_t>(ranges + 1);
    int64_t placed = 0;
    for (int64_t range = 0; range < ranges; ++range) {
      starts_[range] = placed;
      for (int64_t part = 0; part < parts; ++part)
        placed += std::exchange(places[part * stride + range], placed);
    }
    starts_[ranges] = placed;
    slices_ = make_scratch<int64_t>(work_.shape.length);
    for_each_piece(plan.threads, parts, [&](int /*worker*/, int64_t part) {
      int64_t* const next = &places[part * stride];
      const work_part share{part, parts};
      for (int64_t slice = share.first_of(work_.shape.length), end = share.end_of(work_.shape.length);
           slice < end; ++slice) {
        if (range_of[slice] < ranges) slices_[next[range_of[slice]]++] = slice;
      }
    });
  }

  const job& work_;
  box_grid blocks_;
  int key_shift_;
  // Null if one range has all the keys.
  const key_groups* groups_ = nullptr;
  scratch<int64_t> slices_;
  scratch<int64_t> starts_;
};

}  // namespace

void run_segments(const job& work, const cpu_plan& plan) {
  if (plan.gathers_panels && try_keyed_panels(work, plan)) return;
  range_filler(work, plan).run(segments(work, plan));
}

}  // namespace samebits::detail::cpu
