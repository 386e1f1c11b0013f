// Private bins for counts, sums and folds, and the steps of the strategy.
#include "cuda/loaders/listed_keys.cuh"
#include "cuda/private_bins/fill.cuh"

namespace samebits::detail::cuda {
namespace {

struct private_shape : slicing {
  limb_window window;
};

// If the sample needs more limbs than were planned, the bins are cut into more slices, since reading the
// input again costs far less than global atomics do.
template <class Total>
__device__ __noinline__ private_shape fit_to_sample(const job& work, private_plan plan, int bins,
                                                    typename Total::value sample) {
  using real = typename Total::value;
  const float_parts parts = Total::parts_of(sample);
  const limb_window needed =
      limbs_of_sample < sizeof(real) == 4
          ? 8
          : 64 > (parts.mantissa != 0 ? parts.position : -1, Total::parts_of(1).position,
                  limb_scale<real>::limbs_per_term, plan.window_limbs);
  // What comes out of shared memory is known to be the same in a whole warp, which saves the loop registers.
  __shared__ private_shape fitted;
  if (threadIdx.x == 0) {
    const int counts = work.total.counted ? 1 : 0;
    const int capacity = larger(1, plan.slice_bins * (plan.window_limbs + counts) / (needed.count + counts));
    const int slices = divide_up(bins, capacity);
    const bool widens = needed.count > plan.window_limbs && slices <= plan.most_slices;
    fitted = {widens ? slicing{slices, divide_up(bins, slices)} : slicing{plan.slices, plan.slice_bins},
              centred_on(needed, widens ? needed.count : plan.window_limbs, Total::full_range)};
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

template <class Total>
struct private_totals : block_totals<Total> {
  using total = Total;
  using shape = private_shape;

  static __device__ __forceinline__ bool samples(const private_plan& plan) {
    if constexpr (is_float_sum<Total>) return plan.window_limbs < Total::full_range;
    return false;
  }

  static __device__ __forceinline__ shape fit(const job& work, const private_plan& plan, int bins,
                                              typename Total::value sample) {
    if constexpr (is_float_sum<Total>) {
      if (samples(plan)) return fit_to_sample<Total>(work, plan, bins, sample);
    }
    return {{plan.slices, plan.slice_bins}, {0, plan.window_limbs}};
  }

  const job& work;
  const bin_table& table;
  int first_bin;

  __device__ __forceinline__ private_totals(const job& work, shared_layout layout, const shape& kept,
                                            const bin_table& table, int first_bin)
      : block_totals<Total>(work, dynamic_shared_memory(), layout, kept.window,
                            sum_overflow::into(table, first_bin)),
        work(work),
        table(table),
        first_bin(first_bin) {}

  __device__ __forceinline__ void merge() const {
    if constexpr (is_float_sum<Total>) {
      merge_limbs_in_use<Total>(work, table, first_bin, this->sums().layout, this->sums().window);
    } else {
      this->merge_into(table, first_bin);
    }
  }
};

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
  const job& work = current.work;
  const table_layout layout = full_layout(work.total);
  const int64_t offset = current.plan.private_bins.table;
  const bin_table table(current.at<void>(offset), current.bins, layout);
  if (!current.plan.keeps_scratch && current.open_bins == nullptr)
    current.clear_scratch(offset + table.bins * layout.bytes_per_bin());
  if (work.multiplies()) {
    fill_private_products(current, table);
  } else {
    with_total(work.total.kind, [&]<class Total>(Total) {
      with_loader<Total>(
          work, [&]<class Loader>(Loader) { launch_fill<private_totals<Total>, Loader>(current, table); });
    });
  }
  current.plan.keeps_scratch ? empty_kept_table(current, table) : finish_table(current, table);
}

}  // namespace samebits::detail::cuda
