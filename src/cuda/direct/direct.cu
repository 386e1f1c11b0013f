// The direct strategy in one launch. Bins are taken in passes whose words fit the cache. Digits that a sample
// did not foresee go to a hash map, and if too many do, the pass is tried again with more digits.
#include "cuda/direct/add_terms.cuh"
#include "cuda/direct/finish_words.cuh"
#include "cuda/totals/block_totals.cuh"
#include "cuda/totals/empty_bins.cuh"

namespace samebits::detail::cuda {
namespace {

// The blocks from `first_block` on, which share a step among their threads.
struct later_blocks {
  uint32_t first_block;

  __device__ __forceinline__ uint32_t thread() const {
    return (blockIdx.x - first_block) * blockDim.x + threadIdx.x;
  }
  __device__ __forceinline__ uint32_t threads() const { return (gridDim.x - first_block) * blockDim.x; }

  // The memory is aligned to 16 bytes, and so is its end once rounded up.
  __device__ __forceinline__ void clear(void* memory, uint64_t bytes) const {
    const auto vectors = static_cast<uint32_t>((bytes + sizeof(uint4) - 1) / sizeof(uint4));
#pragma unroll 1
    for (uint32_t at = thread(); at < vectors; at += threads()) static_cast<uint4*>(memory)[at] = {};
  }
};

// A bin whose terms cancel has the same words as one that took no term. The two give different results only
// if the old result is odd, which means -0 or NaN. So bins count their elements only if some old result is
// odd.
template <class Word>
__device__ __forceinline__ bool has_odd_words(const job& work, later_blocks team) {
  const float_format format = format_of(work.finish.out.type);
  const auto bins = static_cast<uint32_t>(work.bins());
  bool found = false;
#pragma unroll 4
  for (uint32_t bin = team.thread(); bin < bins; bin += team.threads()) {
    const Word old = reinterpret_cast<const Word*>(work.finish.out.data)[bin];
    found |= old == format.sign_bit() || format.is_nan(old);
  }
  return found;
}

__device__ __forceinline__ bool has_odd_results(const job& work, later_blocks team) {
  const int bytes = size_of(work.finish.out.type);
  if (bytes == 2) return has_odd_words<std::uint16_t>(work, team);
  return bytes == 4 ? has_odd_words<uint32_t>(work, team) : has_odd_words<uint64_t>(work, team);
}

// The remaining passes get equal sizes. A size is a multiple of eight, since eight places share a word of
// flags.
SAMEBITS_INLINE uint32_t places_per_pass(const direct_plan& plan, const word_layout& layout, uint32_t left) {
  const uint32_t most =
      larger((layout.is_local != 0 ? plan.most_words : plan.cached_words) / layout.words() & ~7U, 8U);
  return round_up(divide_up(left, divide_up(left, most)), 8U);
}

template <class Total>
__device__ __forceinline__ void clear_pass(const direct_arrays& arrays, uint32_t places, int words,
                                           later_blocks team) {
  team.clear(arrays.words, uint64_t{places} * words * sizeof(uint64_t));
  if constexpr (is_float_sum<Total>) {
    team.clear(arrays.flags, places / 2);
    team.clear(arrays.strays, sizeof(stray_digit) << arrays.plan.stray_shift);
  }
}

// Block 0 chooses the layout, and the next few each make a list of hot rows. Meanwhile the others clear the
// words and look at the old results. In a small grid, the blocks that sample help with that afterwards.
template <class Total>
__device__ __forceinline__ void prepare(const job& work, const direct_arrays& arrays, const hot_rows& hot,
                                        uint64_t* own_fault) {
  constexpr uint32_t many_blocks = 8;
  const direct_plan& plan = arrays.plan;
  if (blockIdx.x == 0) {
    const word_layout chosen = choose_layout<Total>(work, arrays);
    if (threadIdx.x == 0) *arrays.state = {chosen};
    if (threadIdx.x == 0) *own_fault = 0;
  }
  const uint32_t samplers = 1 + hot_rows::lists();
  if (plan.seeks_hot_rows && blockIdx.x < samplers && (blockIdx.x != 0 || gridDim.x == 1))
    hot.find(work, arrays);
  const later_blocks team{gridDim.x >= many_blocks ? samplers : 0};
  if (blockIdx.x < team.first_block) return arrays.odd_results.post(0);
  clear_pass<Total>(arrays, arrays.usual_places, usual_layout(plan).words(), team);
  if (arrays.row_tags != nullptr) team.clear(arrays.row_tags, sizeof(uint32_t) << plan.slot_shift);
  if (plan.counting == bin_counting::for_odd_results) arrays.odd_results.cast(has_odd_results(work, team));
}

// Adds digits on each side that had strays, about as many as the layout has at most. Once the digits span the
// type's whole range, nothing can stray.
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

// One cooperative launch, in three steps with a barrier of the whole grid between them:
//   1. A few blocks sample the input, while the others clear the words.
//   2. Each block takes its own stretch of the input. A thread cuts four terms of one column into digits, and
//      adds them with atomics. A warp's lanes take neighbouring columns, which share requests.
//   3. Each thread rounds a few neighbouring bins.
template <class Total>
__global__ void __launch_bounds__(direct_threads, 2)
    add_directly(const __grid_constant__ job work, const __grid_constant__ direct_arrays arrays,
                 uint64_t* own_fault, const uint32_t* is_chosen) {
  follow_earlier_kernels();
  if (is_chosen != nullptr && *is_chosen == 0) return;
  const direct_plan& plan = arrays.plan;
  direct_state& state = *arrays.state;
  const bool is_leader = blockIdx.x == 0 && threadIdx.x == 0;
  hot_rows hot;
  prepare<Total>(work, arrays, hot, own_fault);
  wait_for_grid();

  word_layout layout = state.layout;
  const hot_row_list& hot_list = hot_rows::own_list(arrays);
  const uint32_t hot_count = plan.seeks_hot_rows ? hot_list.count : 0;
  if (plan.counting == bin_counting::for_odd_results) layout.counted = arrays.odd_results.any();
  hot.adopt(hot_list, hot_count);
  bool is_clear = layout.words() == usual_layout(plan).words() &&
                  (layout.is_local == 0 || places_per_pass(plan, layout, plan.places) == arrays.usual_places);
#pragma unroll 1
  for (uint32_t first = 0; first < plan.places; is_clear = false) {
    const uint32_t places =
        is_clear ? arrays.usual_places : places_per_pass(plan, layout, plan.places - first);
    const direct_words<Total> pass{arrays, layout, first, places};
    if (!is_clear) {
      wait_for_grid();
      clear_pass<Total>(arrays, pass.places, layout.words(), later_blocks{0});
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

// One block decides between this strategy and a partition. Each thread compares a sampled key with the next
// one, and with one that is `longest_run` further on. Neighbours must be close, but runs of one key short.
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
                             current.at<hot_row_list>(plan.votes + int64_t{sizeof(uint32_t)} * plan.blocks),
                             current.at<uint32_t>(plan.flags),
                             current.at<stray_digit>(plan.strays),
                             plan.slot_shift != 0 ? current.at<uint32_t>(plan.row_tags) : nullptr,
                             current.at<uint64_t>(plan.words),
                             fast_divisor(work.shape.inner),
                             fast_divisor(divide_up<int64_t>(work.shape.length, quad)),
                             fast_divisor(work.keys.index_per_slice ? work.shape.inner : 1),
                             places_per_pass(plan, usual_layout(plan), plan.places)};
  static_assert(sizeof(direct_state) <= scratch_alignment && sizeof(stray_digit) == stray_digit_bytes);
  with_total(work.total.kind, [&]<class Total>(Total) {
    launch_together(current.on, add_directly<Total>, {plan.blocks, direct_threads}, plan.is_cluster, work,
                    arrays, current.at<uint64_t>(0), is_chosen);
  });
}

}  // namespace samebits::detail::cuda
