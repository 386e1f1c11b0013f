// The direct strategy in one launch. Bins are taken in passes whose words fit the cache. Digits that a sample
// did not foresee go to a hash map, and if too many do, the pass is tried again with more digits.
#include "cuda/direct/add_terms.cuh"
#include "cuda/direct/finish_words.cuh"
#include "cuda/totals/block_totals.cuh"
#include "cuda/totals/empty_bins.cuh"

namespace samebits::detail::cuda {
namespace {

// Terms that cancel change an old result only if it is -0 or NaN. Only then must bins be counted to tell them
// from those that take nothing.
template <class Word>
__device__ __forceinline__ bool has_odd_words(const job& work) {
  const float_format format = format_of(work.finish.out.type);
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  bool found = false;
#pragma unroll 4
  for (int64_t bin = blockIdx.x * blockDim.x + threadIdx.x; bin < work.bins(); bin += step) {
    const Word old = reinterpret_cast<const Word*>(work.finish.out.data)[bin];
    found |= old == format.sign_bit() || format.is_nan(old);
  }
  return found;
}

__device__ __forceinline__ bool has_odd_results(const job& work) {
  const int bytes = size_of(work.finish.out.type);
  if (bytes == 2) return has_odd_words<std::uint16_t>(work);
  return bytes == 4 ? has_odd_words<uint32_t>(work) : has_odd_words<uint64_t>(work);
}

// Passes of equal size, and a multiple of the eight places that share a word of flags.
__device__ __forceinline__ uint32_t places_per_pass(const direct_plan& plan, const word_layout& layout,
                                                    uint32_t left) {
  const uint32_t most =
      larger((layout.is_local != 0 ? plan.most_words : plan.cached_words) / layout.words() & ~7U, 8U);
  return round_up(divide_up(left, divide_up(left, most)), 8U);
}

template <class Total>
__device__ __forceinline__ void clear_pass(const direct_arrays& arrays, uint32_t places, int words) {
  clear_in_grid(arrays.words, int64_t{places} * words * sizeof(uint64_t));
  if constexpr (is_float_sum<Total>) {
    clear_in_grid(arrays.flags, places / 2);
    clear_in_grid(arrays.strays, sizeof(stray_digit) << arrays.plan.stray_shift);
  }
}

// Twice the digits or so, on the sides that needed more. Once they span the full range, nothing can stray.
template <class Total>
__device__ __forceinline__ void widen(word_layout& layout, const direct_state& found, int digit_bits) {
  if constexpr (is_float_sum<Total>) {
    const auto more = [&](int farthest) {
      return round_up(smaller(farthest, layout.digits + 1), side_by_side<Total>);
    };
    const int top = layout.bottom + (layout.digits + more(found.farthest_above)) * digit_bits;
    layout.bottom = larger(0, layout.bottom - more(found.farthest_below) * digit_bits);
    layout.digits =
        round_up(divide_up(smaller(top, limb_bits * Total::full_range) - layout.bottom, digit_bits),
                 side_by_side<Total>);
  }
}

template <class Total>
__global__ void __launch_bounds__(direct_threads, 2)
    add_directly(const __grid_constant__ job work, const __grid_constant__ direct_arrays arrays,
                 uint64_t* own_fault, const uint32_t* is_chosen) {
  follow_earlier_kernels();
  if (is_chosen != nullptr && *is_chosen == 0) return;
  const direct_plan& plan = arrays.plan;
  direct_state& state = *arrays.state;
  const bool is_leader = blockIdx.x == 0 && threadIdx.x == 0;
  const word_layout usual{0, plan.usual_digits, plan.counting == bin_counting::always, 0};
  const uint32_t usual_places = places_per_pass(plan, usual, plan.places);
  clear_pass<Total>(arrays, usual_places, usual.words());
  if (arrays.row_tags != nullptr) clear_in_grid(arrays.row_tags, sizeof(uint32_t) << plan.slot_shift);
  if (blockIdx.x == 0) {
    const word_layout chosen = choose_layout<Total>(work, plan);
    if (is_leader) state = {chosen};
    if (is_leader) *own_fault = 0;
  }
  hot_rows hot;
  hot.find(work, arrays);
  if (plan.counting == bin_counting::for_odd_results) arrays.odd_results.cast(has_odd_results(work));
  wait_for_grid();

  word_layout layout = state.layout;
  if (plan.counting == bin_counting::for_odd_results) layout.counted = arrays.odd_results.any();
  bool is_clear =
      layout.words() == usual.words() && places_per_pass(plan, layout, plan.places) == usual_places;
#pragma unroll 1
  for (uint32_t first = 0; first < plan.places; is_clear = false) {
    const direct_words<Total> pass{arrays, layout, first, places_per_pass(plan, layout, plan.places - first)};
    if (!is_clear) {
      wait_for_grid();
      clear_pass<Total>(arrays, pass.places, layout.words());
      if (is_leader) state = {layout};
      wait_for_grid();
    }
    add_all_terms(work, pass, hot);
    wait_for_grid();
    const bool strays_overflowed = state.strays_overflowed != 0;
    if (!is_faultless(work)) return;
    if (strays_overflowed) {
      widen<Total>(layout, state, plan.digit_bits);
      continue;
    }
    if (arrays.row_tags != nullptr && first == 0 && !work.finish.adds_to_old()) {
      store_as_empty(work.finish.out, 0, work.bins(), blockIdx.x * blockDim.x + threadIdx.x,
                     gridDim.x * blockDim.x);
      wait_for_grid();
    }
    finish_words(work, pass, smaller(pass.places, plan.places - first));
    first += pass.places;
  }
}

__global__ void sample_runs(const __grid_constant__ job work, uint32_t longest_run, uint32_t* is_chosen) {
  const bool suits =
      has_local_keys(work) && __syncthreads_count(sampled_step(work, longest_run) == 0) < blockDim.x / 8;
  follow_earlier_kernels();
  if (threadIdx.x == 0) *is_chosen = suits;
}

}  // namespace

void choose_direct_by_sample(const pass& current, uint32_t* is_chosen) {
  launch_next(current.on, sample_runs, {1, direct_threads}, current.work, current.plan.direct.longest_run,
              is_chosen);
}

void run_direct(const pass& current, const uint32_t* is_chosen) {
  const job& work = current.work;
  const direct_plan& plan = current.plan.direct;
  const direct_arrays arrays{plan,
                             current.at<direct_state>(plan.state),
                             {current.at<uint32_t>(plan.votes)},
                             current.at<uint32_t>(plan.flags),
                             current.at<stray_digit>(plan.strays),
                             plan.slot_shift != 0 ? current.at<uint32_t>(plan.row_tags) : nullptr,
                             current.at<uint64_t>(plan.words),
                             fast_divisor(work.shape.inner),
                             fast_divisor(divide_up<int64_t>(work.shape.length, quad)),
                             fast_divisor(work.keys.index_per_slice ? work.shape.inner : 1)};
  static_assert(sizeof(direct_state) <= scratch_alignment && sizeof(stray_digit) == stray_digit_bytes);
  with_total(work.total.kind, [&]<class Total>(Total) {
    launch_together(current.on, add_directly<Total>, {plan.blocks, direct_threads}, plan.is_cluster, work,
                    arrays, current.at<uint64_t>(0), is_chosen);
  });
}

}  // namespace samebits::detail::cuda
