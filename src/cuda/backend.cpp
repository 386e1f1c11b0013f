#include "cuda/backend.hpp"

#include "cuda/runtime/stream_scratch.hpp"
#include "cuda/strategies.hpp"

namespace samebits::detail::cuda {

void run(const queue& on, job work, const gpu_plan& plan, kept_scratch* kept) {
  if (plan.keeps_scratch) {
    run_in_kept_scratch(on, work, plan, *kept);
    return;
  }
  if (plan.method == strategy::single_block) {
    run_single_block(on, work, plan.single_block);
    return;
  }
  if (plan.method == strategy::one_bin && !work.multiplies()) {
    if (std::byte* const zeroed = zeroed_scratch_of_stream(on, plan.scratch_bytes))
      return for_each_pass(on, work, plan, zeroed, run_one_bin);
  }
  const std::shared_ptr<void> memory = plan.scratch_bytes > 0 ? on.scratch(plan.scratch_bytes) : nullptr;
  for_each_pass(on, work, plan, static_cast<std::byte*>(memory.get()), [&](const pass& current) {
    switch (plan.method) {
      case strategy::one_bin:
        if (!work.multiplies()) current.clear_scratch(plan.scratch_bytes);
        work.multiplies() ? run_one_bin_of_products(current) : run_one_bin(current);
        break;
      case strategy::private_bins:
        run_private_bins(current);
        break;
      case strategy::partition:
        work.multiplies() ? partition_squares(current) : run_partition(current);
        break;
      case strategy::direct:
        work.multiplies() ? add_products_directly(current) : run_direct(current);
        break;
      case strategy::chains:
        run_chains(current);
        break;
      default:
        run_segments(current);
    }
    if (plan.open_bins == 0) return;
    pass again = current;
    again.open_bins = current.at<uint32_t>(plan.open_bins);
    run_private_bins(again);
  });
}

}  // namespace samebits::detail::cuda
