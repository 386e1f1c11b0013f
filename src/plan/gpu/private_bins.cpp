#include "plan/gpu/strategies.hpp"

namespace samebits::detail {

bool plan_private_bins(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch) {
  const gpu_tuning& tuning = given.tuning;
  private_plan& plan = whole.private_bins;
  const int room = given.private_room();
  const int capacity = given.private_capacity();
  whole.bins_per_pass = std::min(given.table_bins(tuning.free_scratch_bytes, scratch),
                                 int64_t{capacity} * given.facts.multiprocessors);
  plan.slices = static_cast<int>(divide_up<int64_t>(whole.bins_per_pass, capacity));
  plan.slice_bins = static_cast<int>(divide_up<int64_t>(whole.bins_per_pass, plan.slices));
  plan.factor_limbs = given.factor_limbs();
  plan.window_limbs =
      given.work.multiplies()
          ? given.sampled_limbs()
          : std::min(given.full_range(), (room / plan.slice_bins - given.shared_bin_bytes(0)) / word_bytes);

  const int64_t merged_words =
      int64_t{plan.slice_bins} * given.shared_bin_bytes(given.sampled_limbs()) / word_bytes;
  const int64_t worthwhile = given.elements / std::max(tuning.least_private_block_elements,
                                                       merged_words * tuning.elements_per_private_word);
  const int64_t least_readers = divide_up(given.elements, max_block_elements);
  const int64_t readers =
      std::max(std::clamp<int64_t>(worthwhile, 1, given.facts.multiprocessors / plan.slices), least_readers);

  // A word of the copies should have an element to pay for clearing it.
  const int64_t copies_bytes =
      std::min<int64_t>({tuning.copies_bytes, room, word_bytes * given.elements / readers});
  const int copy_bytes = plan.slice_bins * given.shared_bin_bytes(plan.window_limbs);
  plan.copy_shift = floor_log2(std::min<int64_t>(warp_lanes, copies_bytes / copy_bytes));
  plan.launch = {
      readers * plan.slices, max_block_threads,
      round_up((copy_bytes << plan.copy_shift) + spare_bin_bytes, vector_bytes) + given.staged_bytes()};
  plan.most_slices = static_cast<int>(plan.launch.blocks / least_readers);
  plan.table = scratch.take(whole.bins_per_pass * given.table.bytes_per_bin());
  return true;
}

bool plan_open_bins(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch) {
  whole.open_bins = scratch.take(word_bytes * (given.bins + 1));
  return plan_private_bins(given, whole, scratch) && whole.bins_per_pass == given.bins;
}

}  // namespace samebits::detail
