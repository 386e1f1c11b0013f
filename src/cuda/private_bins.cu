// Each block fills private bins in shared memory, so a hot key never reaches global memory. Sums keep the
// limbs that a sample of the values uses; the few values outside them go straight to the full-range table.
#include "cuda/block_totals.cuh"
#include "cuda/sources.cuh"
#include "cuda/strategies.hpp"

namespace samebits::detail::cuda {
namespace {

// The window of `limbs` limbs that holds most of a sample, with the sample near its middle.
template <class Operation>
__device__ __noinline__ limb_window sample_window(const job& work, int limbs) {
  constexpr int starts = 64;
  __shared__ uint32_t starting_at[starts];
  __shared__ uint32_t highest_best;
  __shared__ uint32_t lowest_best;
  if (threadIdx.x < starts) starting_at[threadIdx.x] = 0;
  if (threadIdx.x == 0) highest_best = lowest_best = 0;
  __syncthreads();

  // The golden ratio spreads the sample evenly, and in step with no period of the data.
  const auto number =
      static_cast<int64_t>(__umul64hi(threadIdx.x * 0x9e3779b97f4a7c15ULL, work.shape.elements()));
  const float_parts parts = Operation::parts_of(read_element_number<Operation>(work, number).value);
  if (parts.mantissa != 0) atomicAdd(&starting_at[parts.position / limb_bits], 1);
  __syncthreads();

  const int spare = limbs - limb_scale<typename Operation::value>::limbs_per_term;
  if (const int first = threadIdx.x; first <= Operation::full_range - limbs) {
    uint32_t held = 0;
    for (int limb = first; limb <= smaller(first + spare, starts - 1); ++limb) held += starting_at[limb];
    atomicMax(&highest_best, held << 8 | first);
    atomicMax(&lowest_best, held << 8 | (255 - first));
  }
  __syncthreads();
  const int highest = highest_best & 255;
  const int lowest = 255 - (lowest_best & 255);
  return {highest - smaller(highest - lowest, spare) / 2, limbs};
}

template <class Operation, class Source>
__global__ void __launch_bounds__(1024) fill_private_bins(const __grid_constant__ job work, private_plan plan,
                                                          int64_t first_bin, bin_table table) {
  const int slice_first = static_cast<int>(blockIdx.x % plan.slices) * plan.slice_bins;
  const auto slice_bins = static_cast<int>(smaller<int64_t>(plan.slice_bins, table.bins - slice_first));
  if (slice_bins <= 0) return;
  limb_window window{0, plan.window_limbs};
  if constexpr (is_float_sum<Operation>) {
    if (window.count < Operation::full_range) window = sample_window<Operation>(work, window.count);
  }

  const block_totals<Operation> totals(work, dynamic_shared_memory(), {slice_bins, plan.copy_shift}, window,
                                       sum_overflow::into(table, slice_first));
  totals.clear();
  __syncthreads();
  for_each_pack<Source>(work, blockIdx.x / plan.slices, gridDim.x / plan.slices, first_bin + slice_first,
                        [&](const auto& elements) {
#pragma unroll
                          for (int at = 0; at < Source::width; at += 4)
                            totals.add_four(elements.bins + at, elements.values + at);
                        });
  __syncthreads();
  totals.merge_into(table, slice_first);
}

template <class Operation, class Visit>
void with_source(const job& work, Visit&& visit) {
  if (with_index_source<Operation>(work, visit)) return;
  if constexpr (is_count<Operation>) {
    if (work.shape.is_line() && is_plain_line(work.keys.index) && work.keys.index.type == dtype::uint8 &&
        with_keyed_values<Operation>(work, [](no_values) { return true; })) {
      visit(line_source<Operation, index_keys<std::uint8_t>, no_values, 16>{});
      return;
    }
  }
  if constexpr (is_count<Operation> || std::is_same_v<Operation, sum_operation<float>>) {
    if (with_even_source<Operation, float, 1>(work, visit) ||
        with_even_source<Operation, float, 2>(work, visit))
      return;
  }
  if constexpr (is_count<Operation> || std::is_same_v<Operation, sum_operation<double>>) {
    if (with_even_source<Operation, double, 1>(work, visit) ||
        with_even_source<Operation, double, 2>(work, visit))
      return;
  }
  visit(general_source<Operation>{});
}

}  // namespace

void run_private_bins(const pass& current) {
  const private_plan& plan = current.plan.private_bins;
  with_operation(current.work.bins_of, [&]<class Operation>(Operation) {
    const table_layout layout = full_layout<Operation>(current.work.counted);
    const bin_table table(current.at<void>(plan.table), current.bins, layout);
    current.clear_scratch(plan.table + table.bins * layout.bytes_per_bin());
    with_source<Operation>(current.work, [&]<class Source>(Source) {
      launch(current.on, fill_private_bins<Operation, Source>, plan.launch, current.work, plan,
             current.first_bin, table);
    });
    finish_table(current, table);
  });
}

}  // namespace samebits::detail::cuda
