#include "plan/gpu/strategies.hpp"

namespace samebits::detail {

bool plan_single_block(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch) {
  const int64_t bytes = given.bins * given.shared_bin_bytes(given.flagged_full_range());
  if (bytes > given.shared_room() || given.elements > max_block_elements) return false;
  whole.single_block = {1, max_block_threads, static_cast<int>(bytes)};
  scratch.bytes = 0;
  return true;
}

}  // namespace samebits::detail
