#include "plan/cpu/planner.hpp"

#include <algorithm>

#include "core/scratch_limit.hpp"
#include "plan/cpu/strategies.hpp"

namespace samebits::detail {
namespace {

bool has_lines_without_keys(const job& work) {
  return work.keys.kind == key_kind::none && work.shape.inner == 1;
}

const cpu_strategy cpu_one_bin{
    [](const job& work) { return has_lines_without_keys(work) && !work.multiplies(); }, nullptr,
    [](const job& /*work*/, const cpu_plan& /*plan*/) { return int64_t{0}; }};

// Null for one that the CPU does not have.
const cpu_strategy* planning_of(strategy method) {
  switch (method) {
    case strategy::one_bin:
      return &cpu_one_bin;
    case strategy::panels:
      return &cpu_panels;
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

// Whether the elements are too few to pay for tables of all the bins.
bool is_sparse(const job& work, const cpu_tuning& tuning) {
  const int64_t few = work.bins() / tuning.sparse_bins_per_element;
  if (work.multiplies() && work.finish.keeps())
    return work.shape.elements() < std::max(few, tuning.least_carry_save_elements);
  return work.keys.kind != key_kind::none && work.shape.elements() <= std::min(few, tuning.sparse_elements);
}

strategy best_strategy(const job& work, int threads, const cpu_tuning& tuning) {
  const job_shape& shape = work.shape;
  if (is_sparse(work, tuning) && cpu_can_run(strategy::sparse_bins, work)) {
    const bool has_few_keys = work.bins() / tuning.panel_bins_per_element < shape.elements();
    return has_few_keys && suits_keyed_panels(work, threads, tuning) ? strategy::panels
                                                                     : strategy::sparse_bins;
  }
  if (work.keys.kind == key_kind::none) {
    if (cpu_can_run(strategy::panels, work)) return strategy::panels;
    const bool is_long = shape.outer == 1 || shape.length >= tuning.long_line;
    return is_long && cpu_can_run(strategy::one_bin, work) ? strategy::one_bin : strategy::segments;
  }
  const int64_t private_bins = most_private_bins(work, tuning);
  if (suits_keyed_panels(work, threads, tuning) &&
      (work.bins() > private_bins || shape.inner >= tuning.panel_row_over_private_bins || work.multiplies()))
    return strategy::panels;
  if (work.bins() <= private_bins) return strategy::private_bins;
  const bool gathers_well = shape.inner >= tuning.wide_row || work.keys.size * shape.inner <= private_bins;
  return gathers_well && cpu_can_run(strategy::segments, work) ? strategy::segments : strategy::partition;
}

cpu_plan sized_plan(strategy method, const job& work, int threads, const cpu_tuning& tuning) {
  cpu_plan plan{.method = method, .threads = threads, .piece_elements = tuning.piece_elements};
  if (const auto size = planning_of(method)->size) size(plan, work, tuning);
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
  const bool is_quick =
      work.keys.kind == key_kind::none && (work.shape.inner == 1 || cpu_panels.can_run(work));
  const int64_t effort = work.shape.elements() * (work.multiplies() ? tuning.product_slow_down : 1) /
                         (is_quick ? tuning.keyless_speed_up : 1);
  return std::max<int64_t>(1, (effort + work.bins()) / tuning.elements_per_thread);
}

bool cpu_can_run(strategy method, const job& work) {
  // The others may read an element more than once, and so cannot store sums over it.
  if (work.pair_sums() != nullptr && method != strategy::one_bin) return false;
  return planning_of(method) != nullptr && planning_of(method)->can_run(work);
}

int64_t scratch_bytes(const job& work, const cpu_plan& plan) {
  return planning_of(plan.method)->scratch_bytes(work, plan);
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
