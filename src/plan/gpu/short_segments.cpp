// How threads share out the segments that are too short for a block.
#include "plan/gpu/strategies.hpp"

namespace samebits::detail {
namespace {

// A thread tells its keys apart by the bits of one word.
constexpr int64_t most_keys_per_thread = 32;

void plan_empty_rows(const job_finish& finish, int width, short_segments_plan& plan) {
  if (finish.adds_to_old() || !finish.out.empty.fits) return;
  const int bytes = width * size_of(finish.out.type);
  if (bytes == vector_bytes && !lies_on(finish.out.data, vector_bytes)) return;
  plan.empty_bytes = bytes;
  plan.empty_pattern = finish.out.empty_pattern();
}

}  // namespace

bool has_plain_rows(const job& work, int width) {
  const column& values = work.terms.values;
  const job_finish& finish = work.finish;
  return !finish.keeps() && finish.out.type == values.type && !work.terms.skip_nan &&
         !finish.out.skips_old_nan &&
         (values.type == dtype::float32 ||
          (is_float(values.type) && size_of(values.type) == 2 && width > 1)) &&
         values.aligned && values.ends[1] <= values.ends[0] + 1 && values.steps[1] >= 0 &&
         values.steps[1] <= UINT32_MAX && lies_on(finish.out.data, width * size_of(values.type));
}

bool plan_short_segments(const gpu_planning& given, int width, int lane_shift, int64_t entries,
                         short_segments_plan& plan) {
  const job& work = given.work;
  const gpu_tuning& tuning = given.tuning;
  const int64_t columns = work.shape.inner / width;
  const int64_t threads = work.shape.outer * work.keys.size * columns;
  const int64_t for_spare_threads =
      threads / (given.resident_gather_threads() * tuning.waves_before_key_runs);
  // Neighbouring keys go to neighbouring threads, unless a row has a warp to itself.
  const int64_t for_entries = columns >= tuning.key_run_columns && lane_shift == 0
                                  ? tuning.entries_per_thread * work.keys.size / entries
                                  : 1;
  plan_empty_rows(work.finish, width, plan);
  const bool fills_warps = columns % warp_lanes == 0;
  const int64_t most_keys =
      fills_warps && plan.empty_bytes != 0 ? tuning.filled_run_keys : most_keys_per_thread;
  plan.keys_per_thread = static_cast<uint32_t>(
      std::max<int64_t>(1, std::min({for_entries, for_spare_threads, work.keys.size, most_keys})));
  plan.key_runs = fast_divisor(divide_up<int64_t>(work.keys.size, plan.keys_per_thread));
  plan.columns = fast_divisor(columns);
  plan.warps_share_runs = plan.keys_per_thread > 1 && fills_warps;
  plan.lane_shift = lane_shift;
  plan.entries = static_cast<uint32_t>(entries);
  const int64_t items = work.shape.outer * plan.key_runs.value() * columns;
  plan.items = static_cast<uint32_t>(items);
  return items << lane_shift < INT32_MAX;
}

}  // namespace samebits::detail
