#include "plan/gpu/strategies.hpp"

namespace samebits::detail {

bool plan_one_bin(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch) {
  if (given.work.keys.kind != key_kind::none || !given.work.shape.is_line()) return false;
  const gpu_tuning& tuning = given.tuning;
  const auto threads = static_cast<int>(tuning.one_bin_threads);
  const bool has_classes = given.work.total.kind == total_kind::float32_sum && given.facts.fast_float64;
  const int64_t resident = given.facts.multiprocessors * tuning.one_bin_blocks_per_multiprocessor;
  // Half the limit, because tiles do not share out evenly.
  const int64_t most_per_block = has_classes ? threads * exact_adds_per_class / 2 : max_block_elements;
  const int64_t waves = divide_up(given.elements, resident * most_per_block);
  const int64_t worthwhile = divide_up(given.elements, tuning.one_bin_elements_per_thread * threads);
  const int copies_bytes = warp_lanes * given.shared_bin_bytes(given.full_range()) + spare_bin_bytes;
  const int classes_bytes = has_classes ? int{sizeof(double)} * exponent_classes * threads : 0;
  whole.one_bin = {{std::min(waves * resident, worthwhile), threads, copies_bytes + classes_bytes},
                   scratch.take(given.table.bytes_per_bin())};
  return true;
}

}  // namespace samebits::detail
