// Each block fills private bins in shared memory, so a hot key never reaches global memory. Sums keep the
// limbs that a sample of the values uses; the few values outside them go straight to the full-range table.
#include "cuda/loaders/listed_keys.cuh"
#include "cuda/loaders/loaders.cuh"
#include "cuda/strategies.hpp"
#include "cuda/totals/block_totals.cuh"

namespace samebits::detail::cuda {
namespace {

// This thread's value of a sample, which is the same in every block. Raises no fault, since the fault word
// may not have been cleared yet.
template <class Total>
__device__ __noinline__ typename Total::value draw_sample(const job& work) {
  // The golden ratio spreads the sample evenly, and in step with no period of the data.
  const auto number =
      static_cast<int64_t>(__umul64hi(threadIdx.x * 0x9e3779b97f4a7c15ULL, work.shape.elements()));
  element_place place = place_of(work.shape, number);
  if (work.terms.gather.slices.present) {
    const column& gather = work.terms.gather.slices;
    place.along = checked_index(load_at(gather, {0, place.along, 0}), gather.type, work.terms.gather.limit);
    if (place.along == no_bin) return 0;
  }
  return take_single<Total>(work, load_at(work.terms.values, place));
}

// What every block keeps in shared memory.
struct private_shape {
  limb_window window;
  int slices;
  int slice_bins;
};

// The limbs that a sample's terms touch, without its `spared` lowest and highest.
template <class Real>
__device__ __forceinline__ limb_window covering(const uint32_t* starting_at, int starts, uint32_t spared) {
  int low = 0;
  int high = starts - 1;
  for (uint32_t passed = 0; low < high && (passed += starting_at[low]) <= spared;) ++low;
  for (uint32_t passed = 0; high > low && (passed += starting_at[high]) <= spared;) --high;
  return {low, high - low + limb_scale<Real>::limbs_per_term};
}

// If the sample needs more limbs than were planned, the bins are cut into more slices, since reading the
// input again costs far less than global atomics do.
template <class Total>
__device__ __noinline__ private_shape fit_to_sample(const job& work, private_plan plan, int bins,
                                                    typename Total::value sample) {
  using real = typename Total::value;
  constexpr int starts = sizeof(real) == 4 ? 8 : 64;
  __shared__ uint32_t starting_at[starts];
  __shared__ private_shape fitted;
  const float_parts parts = Total::parts_of(sample);
  if (threadIdx.x < starts) starting_at[threadIdx.x] = 0;
  const int sampled = __syncthreads_count(parts.mantissa != 0);
  if (parts.mantissa != 0) atomicAdd(&starting_at[parts.position / limb_bits], 1);
  __syncthreads();

  if (threadIdx.x == 0) {
    // With nothing to go by, the values are taken to be near 1.
    if (sampled == 0) starting_at[Total::parts_of(1).position / limb_bits] = 1;
    limb_window needed = covering<real>(starting_at, starts, 0);
    if (needed.count > plan.window_limbs) needed = covering<real>(starting_at, starts, sampled / 256);
    const int counts = work.total().counted ? 1 : 0;
    const int capacity = larger(1, plan.slice_bins * (plan.window_limbs + counts) / (needed.count + counts));
    const int slices = divide_up(bins, capacity);
    const bool widens = needed.count > plan.window_limbs && slices <= plan.most_slices;
    const int limbs = widens ? needed.count : plan.window_limbs;
    const int first = needed.first - (limbs - needed.count) / 2;
    fitted = {{larger(0, smaller(first, Total::full_range - limbs)), limbs},
              widens ? slices : plan.slices,
              widens ? divide_up(bins, slices) : plan.slice_bins};
  }
  __syncthreads();
  return fitted;
}

// The limbs that are not zero in all the block's bins, or a few more. Looking costs far less
// than merging the others would. By the whole block, after a barrier.
__device__ __forceinline__ limb_window limbs_in_use(const shared_sums<sum_overflow>& sums) {
  __shared__ int first_word;
  __shared__ int last_word;
  const int plane = sums.layout.plane();
  const int words = plane * sums.window.count;
  if (threadIdx.x == 0) {
    first_word = words - 1;
    last_word = 0;
  }
  int first = words;
  int last = 0;
#pragma unroll 2
  for (int word = 4 * threadIdx.x; word < words; word += 4 * blockDim.x) {
    const int4 four = *reinterpret_cast<const int4*>(sums.limbs + word);
    if ((four.x | four.y | four.z | four.w) == 0) continue;
    first = smaller(first, word);
    last = smaller(word + 3, words - 1);
  }
  __syncthreads();
  atomicMin(&first_word, first);
  atomicMax(&last_word, last);
  __syncthreads();
  return {sums.window.first + first_word / plane, larger(0, last_word / plane + 1 - first_word / plane)};
}

// A call, so that none of its work takes registers from the loop before it.
template <class Total>
__device__ __noinline__ void merge_limbs_in_use(const job& work, bin_table table, int first_bin,
                                                shared_layout layout, limb_window window) {
  const block_totals<Total> totals(work, dynamic_shared_memory(), layout, window, {});
  totals.merge_into(table, first_bin, limbs_in_use(totals.sums()));
}

// By every block, once it has read its share and passed a barrier, so that it sees its own faults.
__device__ __forceinline__ void sign_receipt(const fault_channel& fault, const scratch_turn& turn) {
  if (turn.receipt == 0 || threadIdx.x != 0 || fault.pending() != 0) return;
  if (atomicAdd(&turn.header->faultless_blocks, 1) == gridDim.x - 1)
    *static_cast<volatile uint64_t*>(&fault.report->receipt) = turn.receipt;
}

template <class Total, class Loader>
__global__ void __launch_bounds__(1024)
    fill_private_bins(const __grid_constant__ job work, private_plan plan, int64_t first_bin, bin_table table,
                      scratch_turn turn) {
  const auto bins = static_cast<int>(table.bins);
  typename Total::value sample{};
  if constexpr (is_float_sum<Total>) {
    if (plan.window_limbs < Total::full_range) {
      // In kept scratch this is the call's first kernel, and the one before may still be writing the inputs.
      if (turn.header != nullptr) follow_earlier_kernels();
      sample = draw_sample<Total>(work);
    }
  }
  // The first two tiles keep memory busy while the block gets ready.
  prefetch_tile<Loader>(work, blockIdx.x / plan.slices);
  prefetch_tile<Loader>(work, (blockIdx.x + gridDim.x) / plan.slices);
  clear_shared(dynamic_shared_memory(), plan.launch.shared_bytes / 4);
  private_shape shape{{0, plan.window_limbs}, plan.slices, plan.slice_bins};
  if constexpr (is_float_sum<Total>) {
    if (plan.window_limbs < Total::full_range) shape = fit_to_sample<Total>(work, plan, bins, sample);
  }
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

  const block_totals<Total> totals(work, dynamic_shared_memory(), {slice_bins, plan.copy_shift}, shape.window,
                                   sum_overflow::into(table, slice_first));
  __syncthreads();
  for_each_pack<Loader>(work, reader, readers, first_bin + slice_first, [&](const auto& elements) {
#pragma unroll
    for (int at = 0; at < Loader::width; at += 4) totals.add_four(elements.bins + at, elements.values + at);
  });
  __syncthreads();
  sign_receipt(work.finish.fault, turn);
  if constexpr (is_float_sum<Total>) {
    merge_limbs_in_use<Total>(work, table, slice_first, {slice_bins, plan.copy_shift}, shape.window);
  } else {
    totals.merge_into(table, slice_first);
  }
}

template <class Total, class Visit>
void with_loader(const job& work, Visit&& visit) {
  if (with_index_loader<Total>(work, visit)) return;
  if constexpr (is_count<Total>) {
    if (work.shape.is_line() && is_plain_line(work.keys.index) && work.keys.index.type == dtype::uint8 &&
        with_keyed_values<Total>(work, [](no_values) { return true; })) {
      visit(line_loader<Total, index_keys<std::uint8_t>, no_values, 16>{});
      return;
    }
  }
  const auto with_coordinates = [&]<class Real>(Real) {
    if constexpr (is_count<Total> || std::is_same_v<Total, sum_total<Real>>) {
      return with_axes_loader<Total, even_keys<Real, 1>>(work, visit) ||
             with_axes_loader<Total, even_keys<Real, 2>>(work, visit) ||
             with_axes_loader<Total, listed_keys<Real>>(work, visit);
    } else {
      return false;
    }
  };
  if (with_coordinates(float{}) || with_coordinates(double{})) return;
  visit(general_loader<Total>{});
}

}  // namespace

void run_private_bins(const pass& current) {
  const private_plan& plan = current.plan.private_bins;
  with_total(current.work.total().kind, [&]<class Total>(Total) {
    const table_layout layout = full_layout<Total>(current.work.total().counted);
    const bin_table table(current.at<void>(plan.table), current.bins, layout);
    if (!current.plan.keeps_scratch) current.clear_scratch(plan.table + table.bins * layout.bytes_per_bin());
    with_loader<Total>(current.work, [&]<class Loader>(Loader) {
      launch_next(current.on, fill_private_bins<Total, Loader>, plan.launch, current.work, plan,
                  current.first_bin, table, current.turn);
    });
    if (current.plan.keeps_scratch) {
      empty_kept_table(current, table);
    } else {
      finish_table(current, table);
    }
  });
}

}  // namespace samebits::detail::cuda
