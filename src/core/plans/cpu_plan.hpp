// How the CPU is to run a job, and the sizes that its planner and its back end must agree on.
#pragma once

#include <bit>

#include "core/job.hpp"
#include "core/plans/cpu_tuning.hpp"
#include "core/plans/strategy.hpp"

namespace samebits::detail {

struct cpu_plan {
  strategy method = strategy::private_bins;
  int threads = 1;
  // The elements that a thread claims at a time. Partition sorts each such tile by itself.
  int64_t piece_elements = 1;
  // The bins that one thread's table holds. For partition, a power of two up to 2^16.
  int64_t table_bins = 1;
  // Neighbouring elements go to different copies of a table, so that a frequent key does not stall them.
  int table_copies = 1;
  // The bins that partition covers in one pass over the input: a multiple of table_bins, up to 2^30.
  int64_t pass_bins = 0;
  bool output_is_zeroed = false;
};

// Elements are read, converted and added in batches of at most this many.
inline constexpr int batch_elements = 1024;
// A float sum's entry has up to this many 64-bit digits, as the spread of the values demands.
inline constexpr int max_entry_digits = 4;
inline constexpr int max_table_copies = 4;

// The bytes of a value and of a weight in a batch, which partition moves. Those of products are not widened.
inline int value_bytes(const job& work) {
  if (work.multiplies()) return size_of(work.terms.values.type);
  return folds(work.total.kind) ? 8 : term_bytes(work.total.kind);
}
inline int weight_bytes(const job& work) { return work.has_weights() ? size_of(work.terms.weights.type) : 0; }

// The 64-bit words of an entry of products. One that is to be rounded fills a cache line with two enclosed
// sums and a count. One that is to be kept has 128 bits for its count, and as many for each limb.
inline int product_entry_words(const job& work) {
  const product_tables& kept = work.finish.kept;
  return work.finish.keeps() ? 2 * (1 + kept.factors.window.count + kept.products.window.count) : 8;
}

// The words of a spill, which holds one bin's exact totals where its entry cannot.
inline int64_t spill_words(const job& work) {
  if (!sums(work.total.kind) && (!work.multiplies() || work.finish.keeps())) return 0;
  return divide_up<int64_t>(full_layout(work.total).bytes_per_bin(), sizeof(uint64_t));
}

// Whether sparse_bins adds each element straight to an accumulator's limbs, without a table.
inline bool deposits_each(const job& work) {
  return work.finish.keeps() && (sums_floats(work.total.kind) || work.multiplies());
}

// Whether the job's sums are of floats and end rounded, so that they need be known only well enough for that.
inline bool rounds_float_sums(const job& work) {
  return sums_floats(work.total.kind) && (work.finish.kind == finish_kind::round || work.finish.divides());
}

// Cuts a shape into boxes of at most `most` items. Only a box's outermost extent above 1 may fall short of
// the shape's, so the items of each box are consecutive in row-major order.
class box_grid {
 public:
  box_grid(const job_shape& whole, int64_t most) : whole_(whole), box_(whole), boxes_{1, 1, 1} {
    if (whole.elements() <= most) return;
    box_.inner = smaller(whole.inner, most);
    // A power of two, so that a shift finds an item's box.
    if (whole.length * box_.inner > most)
      box_.length = static_cast<int64_t>(std::bit_floor<uint64_t>(most / box_.inner));
    box_.outer = box_.length < whole.length ? 1 : most / (box_.length * box_.inner);
    boxes_ = {divide_up(whole.outer, box_.outer), divide_up(whole.length, box_.length),
              divide_up(whole.inner, box_.inner)};
  }

  const job_shape& full_box() const { return box_; }
  // How many boxes lie along each axis.
  const job_shape& boxes() const { return boxes_; }
  int64_t count() const { return boxes_.elements(); }

  element_place corner(int64_t number) const {
    const element_place place = place_of(boxes_, number);
    return {place.outer * box_.outer, place.along * box_.length, place.inner * box_.inner};
  }

  job_shape box_at(const element_place& corner) const {
    return {smaller(box_.outer, whole_.outer - corner.outer),
            smaller(box_.length, whole_.length - corner.along),
            smaller(box_.inner, whole_.inner - corner.inner)};
  }

  int64_t items_before(const element_place& corner) const {
    return (corner.outer * whole_.length + corner.along) * whole_.inner + corner.inner;
  }

 private:
  job_shape whole_;
  job_shape box_;
  job_shape boxes_;
};

// The blocks of outer x keys x inner bins that the segments strategy fills one at a time.
inline box_grid bin_blocks(const job& work, const cpu_plan& plan) {
  return {{work.shape.outer, work.keys.size, work.shape.inner}, plan.table_bins};
}

// The size of the hash map in which sparse_bins finds its entries. Most slots stay free, so that few collide.
inline int64_t hash_slots(const cpu_plan& plan) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(8 * plan.table_bins));
}

inline int64_t batches_per_piece(const box_grid& batches, const cpu_plan& plan) {
  return larger<int64_t>(1, plan.piece_elements / batches.full_box().elements());
}

}  // namespace samebits::detail
