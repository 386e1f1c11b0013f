#include "plan/cpu/planner.hpp"

#include <algorithm>

#include "core/scratch_limit.hpp"
#include "plan/cpu/strategies.hpp"

namespace samebits::detail {
namespace {

bool has_lines_without_keys(const job& work) {
  return work.keys.kind == key_kind::none && work.shape.inner == 1;
}

// Null for one that needs no table, or that the CPU does not have.
const cpu_strategy* with_tables(strategy method) {
  switch (method) {
    case strategy::private_bins:
      return &cpu_private_bins;
    case strategy::partition:
      return &cpu_partition;
    case strategy::segments:
      return &cpu_segments;
    case strategy::sparse_bins:
      return &cpu_sparse_bins;
    default:
      return nullptr;
  }
}

strategy best_strategy(const job& work, int threads, const cpu_tuning& tuning) {
  const job_shape& shape = work.shape;
  if (fits_panels(work)) return strategy::one_bin;
  if (has_lines_without_keys(work) && (shape.outer == 1 || shape.length >= tuning.long_line))
    return strategy::one_bin;
  if (work.keys.kind == key_kind::none) return strategy::segments;
  if (shape.elements() <= std::min(tuning.sparse_elements, work.bins() / tuning.sparse_bins_per_element) &&
      cpu_can_run(strategy::sparse_bins, work)) {
    const bool has_few_keys = work.bins() / tuning.panel_bins_per_element < shape.elements();
    return has_few_keys && suits_keyed_panels(work, threads, tuning) ? strategy::segments
                                                                     : strategy::sparse_bins;
  }
  if (shape.inner >= tuning.panel_row_over_private_bins && suits_keyed_panels(work, threads, tuning))
    return strategy::segments;
  if (work.bins() <= bins_within(tuning.private_table_bytes, work)) return strategy::private_bins;
  const bool slab_fits = work.keys.size * shape.inner <= bins_within(tuning.private_table_bytes, work);
  const bool gathers_well = shape.inner >= tuning.wide_row || slab_fits;
  return gathers_well && cpu_can_run(strategy::segments, work) ? strategy::segments : strategy::partition;
}

cpu_plan sized_plan(strategy method, const job& work, int threads, const cpu_tuning& tuning) {
  cpu_plan plan{.method = method, .threads = threads, .piece_elements = tuning.piece_elements};
  if (const cpu_strategy* const chosen = with_tables(method)) chosen->size(plan, work, tuning);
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
      throw over_scratch_limit(scratch_bytes(work, plan), limit);
    }
  }
  return plan;
}

}  // namespace

int64_t useful_threads(const job& work, const cpu_tuning& tuning) {
  const bool is_quick = has_lines_without_keys(work) || fits_panels(work);
  const int64_t effort = work.shape.elements() / (is_quick ? tuning.one_bin_speed_up : 1);
  return std::max<int64_t>(1, (effort + work.bins()) / tuning.elements_per_thread);
}

bool cpu_can_run(strategy method, const job& work) {
  if (method == strategy::one_bin) return has_lines_without_keys(work) || fits_panels(work);
  const cpu_strategy* const chosen = with_tables(method);
  return chosen != nullptr && work.pair_sums() == nullptr && chosen->can_run(work);
}

int64_t scratch_bytes(const job& work, const cpu_plan& plan) {
  const cpu_strategy* const chosen = with_tables(plan.method);
  return chosen != nullptr ? chosen->scratch_bytes(work, plan) : 0;
}

cpu_plan plan_for_cpu(const job& work, const plan_request& asked, int threads, const cpu_tuning& tuning) {
  threads = static_cast<int>(std::min<int64_t>(threads, useful_threads(work, tuning)));
  const strategy method =
      cpu_can_run(asked.forced, work) ? asked.forced : best_strategy(work, threads, tuning);
  cpu_plan plan = sized_plan(method, work, threads, tuning);
  plan.output_is_zeroed = !work.finish.keeps() && work.finish.out.data == asked.zeroed_output;
  if (asked.scratch_limit == INT64_MAX || scratch_bytes(work, plan) <= asked.scratch_limit) return plan;
  return plan_within(asked.scratch_limit, work, threads, tuning);
}

}  // namespace samebits::detail
