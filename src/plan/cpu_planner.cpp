#include "plan/cpu_planner.hpp"

#include <algorithm>
#include <bit>
#include <string>

#include "samebits/error.hpp"

namespace samebits::detail {
namespace {

bool has_lines_without_keys(const job& work) {
  return work.keys.kind == key_kind::none && work.shape.inner == 1;
}

// For values of an everyday spread.
int64_t usual_cell_bytes(const job& work) {
  const bool two_lanes = work.bins_of == family::float64_sum ||
                         (work.bins_of == family::integer_sum && size_of(work.values.source.type) == 8);
  return (two_lanes ? 16 : 8) + (work.counted ? 8 : 0);
}

int64_t bins_within(int64_t bytes, const job& work) {
  return std::max<int64_t>(1, bytes / usual_cell_bytes(work));
}

strategy best_strategy(const job& work, const cpu_tuning& tuning) {
  const job_shape& shape = work.shape;
  if (has_lines_without_keys(work) && (shape.outer == 1 || shape.length >= tuning.long_line))
    return strategy::one_bin;
  if (work.keys.kind == key_kind::none) return strategy::segments;
  if (shape.elements() <= std::min(tuning.sparse_elements, work.bins() / tuning.sparse_bins_per_element) &&
      cpu_can_run(strategy::sparse_bins, work))
    return strategy::sparse_bins;
  if (work.bins() <= bins_within(tuning.private_table_bytes, work)) return strategy::private_bins;
  const bool slab_fits = work.keys.size * shape.inner <= bins_within(tuning.private_table_bytes, work);
  const bool gathers_well = shape.inner >= tuning.wide_row || slab_fits;
  return gathers_well && cpu_can_run(strategy::segments, work) ? strategy::segments : strategy::partition;
}

void size_private_bins(cpu_plan& plan, const job& work, const cpu_tuning& tuning) {
  plan.table_bins = std::min(work.bins(), bins_within(tuning.private_table_bytes, work));
  // Each thread clears and merges a whole table, which its share of the elements must pay for.
  plan.threads =
      static_cast<int>(std::clamp<int64_t>(work.shape.elements() / plan.table_bins, 1, plan.threads));
}

void size_partition(cpu_plan& plan, const job& work, const cpu_tuning& tuning) {
  const auto cached = std::bit_floor<uint64_t>(bins_within(tuning.partition_table_bytes, work));
  const auto for_one_pass = std::bit_ceil<uint64_t>(divide_up(work.bins(), tuning.partition_ranges));
  plan.table_bins = static_cast<int64_t>(
      std::min({std::max(cached, for_one_pass), std::bit_ceil<uint64_t>(work.bins()), uint64_t{1} << 16}));
  plan.pass_bins =
      plan.table_bins * std::min(divide_up(work.bins(), plan.table_bins), tuning.partition_ranges);
  plan.piece_elements = std::min(tuning.partition_tile_elements, work.shape.elements());
}

void size_segments(cpu_plan& plan, const job& work, const cpu_tuning& tuning) {
  // Narrow rows are best read in order, which needs all keys in one table.
  const int64_t slab = work.shape.inner < tuning.wide_row ? work.keys.size * work.shape.inner : 0;
  const int64_t wanted = std::max(bins_within(tuning.segments_table_bytes, work),
                                  std::min(slab, bins_within(tuning.private_table_bytes, work)));
  plan.table_bins = std::min(work.bins(), wanted);
}

cpu_plan sized_plan(strategy method, const job& work, int threads, const cpu_tuning& tuning) {
  cpu_plan plan{.method = method, .threads = threads, .piece_elements = tuning.piece_elements};
  if (method == strategy::sparse_bins) plan.table_bins = std::min(work.bins(), work.shape.elements());
  if (method == strategy::one_bin || method == strategy::sparse_bins) return plan;
  if (method == strategy::private_bins) size_private_bins(plan, work, tuning);
  if (method == strategy::partition) size_partition(plan, work, tuning);
  if (method == strategy::segments) size_segments(plan, work, tuning);
  if (plan.table_bins * max_table_copies <= bins_within(tuning.copied_table_bytes, work) &&
      work.shape.elements() / work.bins() >= tuning.elements_per_copied_bin && work.shape.inner == 1) {
    plan.table_copies = max_table_copies;
  }
  return plan;
}

// Private bins run any job in any room, by passing over the input once for each table of bins.
cpu_plan plan_within(int64_t limit, const job& work, int threads, const cpu_tuning& tuning) {
  cpu_plan plan = sized_plan(strategy::private_bins, work, threads, tuning);
  plan.table_copies = 1;
  while (scratch_bytes(work, plan) > limit) {
    if (plan.threads > 1) {
      plan.threads /= 2;
    } else if (plan.table_bins > tuning.least_table_bins) {
      plan.table_bins = std::max(plan.table_bins / 2, tuning.least_table_bins);
    } else {
      throw memory_error("this call needs " + std::to_string(scratch_bytes(work, plan)) +
                         " more bytes of scratch, but its limit leaves " + std::to_string(limit) +
                         "; raise the scratch limit");
    }
  }
  return plan;
}

}  // namespace

int64_t useful_threads(const job& work, const cpu_tuning& tuning) {
  const int64_t elements = work.shape.elements();
  const int64_t effort = has_lines_without_keys(work) ? elements / 4 : elements;
  return std::max<int64_t>(1, (effort + work.bins()) / tuning.elements_per_thread);
}

bool cpu_can_run(strategy method, const job& work) {
  if (method == strategy::one_bin) return has_lines_without_keys(work);
  if (work.values.pair_sums != nullptr) return false;
  if (method == strategy::sparse_bins) {
    // It first writes every bin as empty, and an empty bin's position is -1.
    const bool empty_bins_fit = work.result.position_mask == 0 || is_signed_integer(work.result.type);
    return empty_bins_fit && work.bins() <= INT32_MAX && work.shape.elements() <= 1 << 28;
  }
  if (method == strategy::segments)
    return work.keys.kind == key_kind::none ||
           (work.keys.kind == key_kind::index && work.keys.index_per_slice);
  return method == strategy::private_bins || method == strategy::partition;
}

int64_t scratch_bytes(const job& work, const cpu_plan& plan) {
  if (plan.method == strategy::one_bin) return 0;
  // Values outside a sum's window give their bin a row of limbs and flags, and an entry in a list of rows.
  const int64_t limbs = full_range_of(work.bins_of);
  const int64_t cell_bytes = int64_t{8} * plan.table_copies * (1 + (limbs > 0 ? max_cell_lanes : 1));
  int64_t each_thread = (plan.table_bins + 16) * (cell_bytes + (limbs > 0 ? 4 * (limbs + 2) : 0));
  if (plan.method == strategy::sparse_bins) return each_thread + 4 * (hash_slots(plan) + plan.table_bins);
  int64_t shared = 0;
  if (plan.method == strategy::partition) {
    const box_grid batches(work.shape, batch_elements);
    const int64_t ranges = plan.pass_bins / plan.table_bins + 2;
    const int64_t tiles = divide_up(batches.count(), batches_per_piece(batches, plan));
    const int64_t value_bytes = widened_bytes(work.bins_of);
    each_thread += (plan.piece_elements + batch_elements) * (5 + value_bytes) + 16 * ranges;
    shared = work.shape.elements() * (2 + value_bytes) + tiles * (4 * ranges + 8) + 12 * batches.count() +
             24 * ranges;
  } else if (plan.method == strategy::segments && work.keys.kind == key_kind::index) {
    const int64_t ranges = bin_blocks(work, plan).boxes().length;
    each_thread += 8 * (ranges + 8);
    shared = 8 * (ranges + 1) + (ranges > 1 ? 8 * work.shape.length : 0);
  }
  return shared + plan.threads * each_thread;
}

cpu_plan plan_for_cpu(const job& work, const plan_request& asked, int threads, const cpu_tuning& tuning) {
  threads = static_cast<int>(std::min<int64_t>(threads, useful_threads(work, tuning)));
  const strategy method = cpu_can_run(asked.forced, work) ? asked.forced : best_strategy(work, tuning);
  cpu_plan plan = sized_plan(method, work, threads, tuning);
  plan.output_is_zeroed = work.result.out == asked.zeroed_output;
  if (scratch_bytes(work, plan) <= asked.scratch_limit) return plan;
  return plan_within(asked.scratch_limit, work, threads, tuning);
}

}  // namespace samebits::detail
