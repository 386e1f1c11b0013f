// The kernel of the private_bins strategy. Each block fills its own bins in shared memory, so a hot key never
// reaches global memory. Sums keep the limbs that a sample uses, and the few terms outside them go straight
// to the full-range table.
//
// A Bins policy says what a bin holds. It is made over the block's shared memory, and has
//   total      the kind of total that is sampled,
//   samples    whether this plan needs a sample,
//   fit        which gives the `shape` of the bins for a sample, by the whole block,
//   add_four   for four elements,
//   merge      which adds the bins to the table, by the whole block.
#pragma once

#include "cuda/loaders/loaders.cuh"
#include "cuda/private_bins/sample.cuh"
#include "cuda/strategies.hpp"
#include "cuda/totals/block_totals.cuh"

namespace samebits::detail::cuda {

// Blocks take turns at slices of the bins.
struct slicing {
  int slices;
  int slice_bins;
};

// By every block, once it has read its share and passed a barrier, so that it sees its own faults.
__device__ __forceinline__ void sign_receipt(const fault_channel& fault, const scratch_turn& turn) {
  if (turn.receipt == 0 || threadIdx.x != 0 || fault.pending() != 0) return;
  if (atomicAdd(&turn.header->faultless_blocks, 1) == gridDim.x - 1)
    *static_cast<volatile uint64_t*>(&fault.report->receipt) = turn.receipt;
}

// A block holds one slice of the bins, and shares the input with the other blocks that hold that slice. A
// warp reads neighbouring packs, and each of its threads adds to its own copy of the bins, if there are
// copies.
template <class Bins, class Loader>
__global__ void __launch_bounds__(1024)
    fill_private_bins(const __grid_constant__ job work, private_plan plan, int64_t first_bin, bin_table table,
                      scratch_turn turn, const uint32_t* open_bins) {
  using Total = typename Bins::total;
  const auto bins = static_cast<int>(table.bins);
  if (is_product<Total> && open_bins != nullptr) {
    follow_earlier_kernels();
    if (open_bins[bins] == 0) return;
  }
  typename Total::value sample{};
  if (Bins::samples(plan)) {
    // In kept scratch this is the call's first kernel, and the one before may still be writing the inputs.
    if (turn.header != nullptr) follow_earlier_kernels();
    sample = draw_sample<Total>(work);
  }
  // The first two tiles keep memory busy while the block gets ready.
  prefetch_tile<Loader>(work, blockIdx.x / plan.slices);
  prefetch_tile<Loader>(work, (blockIdx.x + gridDim.x) / plan.slices);
  clear_shared(dynamic_shared_memory(), plan.launch.shared_bytes / 4);
  const typename Bins::shape shape = Bins::fit(work, plan, bins, sample);
  const int reader = blockIdx.x / shape.slices;
  const int readers = gridDim.x / shape.slices;
  const int slice_first = static_cast<int>(blockIdx.x % shape.slices) * shape.slice_bins;
  const int slice_bins = smaller(shape.slice_bins, bins - slice_first);
  follow_earlier_kernels();
  if (slice_bins <= 0 || reader >= readers) return sign_receipt(work.finish.fault, turn);
  if constexpr (requires { Loader::keys::stage(work); }) {
    __syncthreads();
    Loader::keys::stage(work);
  }

  const Bins own(work, {slice_bins, plan.copy_shift}, shape, table, slice_first);
  __syncthreads();
  for_each_pack<Loader>(work, reader, readers, first_bin + slice_first, [&](const auto& elements) {
#pragma unroll
    for (int at = 0; at < Loader::width; at += 4) own.add_four(elements.bins + at, elements.values + at);
  });
  __syncthreads();
  sign_receipt(work.finish.fault, turn);
  own.merge();
}

template <class Bins, class Loader>
void launch_fill(const pass& current, const bin_table& table) {
  const private_plan& plan = current.plan.private_bins;
  launch_next(current.on, fill_private_bins<Bins, Loader>, plan.launch, current.work, plan, current.first_bin,
              table, current.turn, current.open_bins);
}

}  // namespace samebits::detail::cuda
