#include <algorithm>

#include "plan/cpu/strategies.hpp"

namespace samebits::detail {
namespace {

bool can_run(const job& work) {
  // Ranges of keys are numbered in 32 bits.
  return work.keys.kind == key_kind::none ||
         (work.keys.kind == key_kind::index && work.keys.index_per_slice && work.keys.size < UINT32_MAX);
}

void size(cpu_plan& plan, const job& work, const cpu_tuning& tuning) {
  // Narrow rows are best read in order, which needs all keys in one table.
  const int64_t slab = work.shape.inner < tuning.wide_row ? work.keys.size * work.shape.inner : 0;
  const int64_t wanted = std::max(bins_within(tuning.segments_table_bytes, work),
                                  std::min(slab, bins_within(tuning.private_table_bytes, work)));
  plan.table_bins = std::min(work.bins(), wanted);
  add_table_copies(plan, work, tuning);
  plan.gathers_panels = suits_keyed_panels(work, plan.threads, tuning);
}

int64_t scratch_bytes(const job& work, const cpu_plan& plan) {
  const int64_t tables = plan.threads * table_bytes(work, plan);
  if (work.keys.kind == key_kind::none) return tables;
  constexpr int64_t offset = sizeof(int64_t);
  constexpr int64_t cache_line_offsets = 8;
  const int64_t ranges = bin_blocks(work, plan).boxes().length;
  const int64_t counts = (plan.threads + 1) * offset * (ranges + cache_line_offsets);
  const int64_t sorted = ranges > 1 ? (offset + int64_t{sizeof(uint32_t)}) * work.shape.length : 0;
  const int64_t groups = plan.gathers_panels ? offset * (work.keys.size + 1 + 2 * work.shape.length) : 0;
  return std::max(tables + counts + sorted, groups);
}

}  // namespace

const cpu_strategy cpu_segments{can_run, size, scratch_bytes};

bool suits_keyed_panels(const job& work, int threads, const cpu_tuning& tuning) {
  const column& values = work.terms.values;
  const bool has_dense_rows = values.simple && values.aligned && values.steps[2] == size_of(values.type);
  return work.keys.kind == key_kind::index && can_run(work) && rounds_float_sums(work) &&
         values.type >= dtype::float32 && !work.terms.skip_nan && has_dense_rows &&
         work.shape.inner >= tuning.panel_row &&
         work.shape.inner >= tuning.panel_columns_per_thread * (work.keys.groups != nullptr ? 1 : threads);
}

}  // namespace samebits::detail
