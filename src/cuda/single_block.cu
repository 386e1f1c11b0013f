// A small job in one launch: full-range bins in shared memory, rounded where they lie.
#include "cuda/strategies.hpp"
#include "cuda/totals/block_totals.cuh"

namespace samebits::detail::cuda {
namespace {

// The only block holds all the bins. Its threads add one element at a time, and after a barrier each rounds a
// bin.
template <class Total>
__global__ void __launch_bounds__(1024) fill_and_finish(const __grid_constant__ job work) {
  __shared__ uint64_t own_fault;
  fault_channel fault = work.finish.fault;
  if (fault.word == nullptr) fault.word = &own_fault;
  if (threadIdx.x == 0) own_fault = 0;

  const auto bins = static_cast<int>(work.bins());
  const limb_window window = full_layout<Total>(false).window;
  uint32_t* const words = dynamic_shared_memory();
  uint32_t* const flags =
      is_sum<Total> ? words + bins * block_totals<Total>::words_per_bin(work, window) : nullptr;
  const block_totals<Total> totals(work, words, {bins, 0}, window, {flags});
  totals.clear();
  if (flags != nullptr) clear_shared(flags, bins);
  __syncthreads();

  for_each_item(work.shape.elements(), [&](int64_t number) {
    const auto [bin, value] = read_element<Total>(work, place_of(work.shape, number), fault);
    if (bin != no_bin) totals.add(static_cast<uint32_t>(bin), value);
    if constexpr (is_float_sum<Total>) {
      if (work.pair_sums() != nullptr) static_cast<typename Total::value*>(work.pair_sums())[number] = value;
    }
  });
  __syncthreads();

  if (may_finish(fault)) {
    totals.finish(0);
  } else if (threadIdx.x == 0) {
    publish_fault(work, fault);
  }
}

}  // namespace

void run_single_block(const queue& on, const job& work, const launch_shape& shape) {
  with_total(work.total.kind, [&]<class Total>(Total) { launch(on, fill_and_finish<Total>, shape, work); });
}

}  // namespace samebits::detail::cuda
