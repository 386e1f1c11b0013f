#include <algorithm>

#include "plan/cpu/strategies.hpp"

namespace samebits::detail {
namespace {

bool can_run(const job& work) { return work.keys.kind == key_kind::none || can_sort_slices(work); }

void size(cpu_plan& plan, const job& work, const cpu_tuning& tuning) {
  // Narrow rows are best read in order, which needs all keys in one table.
  const int64_t slab = work.shape.inner < tuning.wide_row ? work.keys.size * work.shape.inner : 0;
  const int64_t wanted = std::max(bins_within(tuning.segments_table_bytes, work),
                                  std::min(slab, most_private_bins(work, tuning)));
  plan.table_bins = std::min(work.bins(), wanted);
  add_table_copies(plan, work, tuning);
}

int64_t scratch_bytes(const job& work, const cpu_plan& plan) {
  const int64_t ranges = bin_blocks(work, plan).boxes().length;
  return plan.threads * table_bytes(work, plan) +
         (ranges > 1 ? sorting_bytes(work, ranges, plan.threads) : 0);
}

}  // namespace

const cpu_strategy cpu_segments{can_run, size, scratch_bytes};

bool can_sort_slices(const job& work) {
  // Groups are numbered in 32 bits.
  return work.keys.kind == key_kind::index && work.keys.index_per_slice && work.keys.size < UINT32_MAX;
}

int64_t sorting_bytes(const job& work, int64_t groups, int threads) {
  if (work.keys.groups != nullptr) return 0;
  constexpr int64_t offset = sizeof(int64_t);
  constexpr int64_t cache_line_offsets = 8;
  const int64_t counts =
      std::clamp<int64_t>(work.shape.length / groups, 1, threads) * (groups + cache_line_offsets);
  return offset * counts + (offset + int64_t{sizeof(uint32_t)}) * work.shape.length;
}

}  // namespace samebits::detail
