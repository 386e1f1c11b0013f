#include "plan/gpu/strategies.hpp"

namespace samebits::detail {

bool plan_segments(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch) {
  const job& work = given.work;
  if (work.adds_pairs() || work.keys.kind == key_kind::axes || !work.keys.index_per_slice) return false;
  if (work.keys.kind == key_kind::index &&
      std::max({work.shape.length, work.keys.size, work.terms.gather.limit}) >= INT32_MAX)
    return false;
  segments_plan& plan = whole.segments;
  const job_shape& shape = given.work.shape;
  const bool sorted = given.work.keys.kind == key_kind::index;
  const int64_t row = shape.outer * shape.inner;
  const int64_t busy_threads = int64_t{given.facts.multiprocessors} * 2048;
  // Lanes go along a segment only where the row is too narrow for them, and the segment long enough.
  const int64_t per_lane =
      std::clamp<int64_t>(given.elements / (4 * busy_threads), 4, given.tuning.slices_per_lane);
  plan.lane_shift = std::clamp(
      std::min(5 - floor_log2(shape.inner), floor_log2(shape.length / given.work.keys.size / per_lane)), 0,
      5);

  const int64_t slot_bytes = row * given.table.bytes_per_bin();
  const int64_t input_bytes = given.work.terms.gather.slices.present || !given.work.terms.values.present
                                  ? 0
                                  : given.elements * size_of(given.work.terms.values.type);
  const int64_t affordable = (given.tuning.free_scratch_bytes + input_bytes / 2) / slot_bytes;
  // Without keys all segments are alike, so chunks are needed only to occupy the device.
  const int64_t most_chunks = sorted            ? affordable
                              : affordable == 0 ? 0
                                                : divide_up(16 * busy_threads, row << plan.lane_shift);
  const int64_t long_segment = int64_t{given.tuning.long_segment}
                               << (given.elements / busy_threads >= 512 ? 1 : 0);
  plan.chunk_length = std::max(long_segment << plan.lane_shift >> (plan.lane_shift > 0 ? 2 : 0),
                               divide_up(shape.length, std::max<int64_t>(most_chunks, 1)));
  plan.chunks = shape.length > plan.chunk_length ? divide_up(shape.length, plan.chunk_length) : 0;
  plan.slots = sorted ? plan.chunks : std::min<int64_t>(plan.chunks, 1);
  plan.table = scratch.take(plan.slots * slot_bytes);
  if (!sorted) return true;
  // Keys are grouped only while that leaves plenty of threads.
  const int64_t spare_keys = given.work.keys.size * row / (16 * busy_threads);
  plan.keys_per_thread = static_cast<int>(std::clamp<int64_t>(
      std::min(given.tuning.slices_per_thread * given.work.keys.size / shape.length, spare_keys), 1, 32));
  plan.starts = scratch.take(4 * (given.work.keys.size + 1));
  for (int64_t* array : {&plan.keys[0], &plan.keys[1], &plan.order[0], &plan.order[1]})
    *array = scratch.take(4 * shape.length);
  plan.sort_bytes = 65536 + shape.length;
  plan.sort_space = scratch.take(plan.sort_bytes);
  return true;
}

}  // namespace samebits::detail
