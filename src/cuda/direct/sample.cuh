// What a sample says before any word is touched: where the digits should lie, and which rows are hot. A poor
// sample costs time, and changes no result.
#pragma once

#include "cuda/direct/direct.cuh"
#include "samebits/detail/shared_bins.hpp"

namespace samebits::detail::cuda {

inline constexpr int samples_per_thread = 2;

// Each block has its own samples.
__device__ __forceinline__ uint32_t sample_number(int own) {
  return (blockIdx.x * samples_per_thread + own) * blockDim.x + threadIdx.x;
}

// The golden ratio spreads samples evenly, and in step with no period of the data.
__device__ __forceinline__ uint64_t spread_over(int64_t count, int own) {
  return __umul64hi(sample_number(own) * 0x9e3779b97f4a7c15ULL, count);
}

__device__ __forceinline__ element_place sampled_place(const job& work, int own) {
  return place_of(work.shape, static_cast<int64_t>(spread_over(work.shape.elements(), own)));
}

// The whole grid waits for the sample, and the general code for any layout and type takes microseconds to
// fetch and run. So a job with plain items is sampled by shorter code.
template <class Total>
__device__ __forceinline__ typename Total::value sampled_term(const job& work, const direct_arrays& arrays,
                                                              int own) {
  const column& values = work.terms.values;
  if (__builtin_expect(arrays.plan.plain_items != 0, true)) {
    uint32_t number = sample_number(own);
    const uint32_t inner = arrays.columns.split(number);
    const auto along = static_cast<int64_t>(spread_over(work.shape.length, own));
    return *reinterpret_cast<const typename Total::value*>(values.data + along * values.steps[1] +
                                                           inner * values.steps[2]);
  }
  const slice_gather& gather = work.terms.gather;
  element_place place = sampled_place(work, own);
  if (gather.slices.present) place.along = divide(place.along, larger<int64_t>(gather.limit, 1)).remainder;
  return take_single<Total>(work, !gather.slices.present || gather.limit > 0 ? load_at(values, place) : 0);
}

// Gives no_bin for a bad index, and raises no fault.
__device__ __forceinline__ int64_t key_of_sample(const job& work, uint64_t bits) {
  return checked_key(work.keys, widen_integer(bits, work.keys.index.type));
}

// How many low bits of a term are always zero, because it was widened from a 16-bit float.
template <class Total>
__device__ __forceinline__ int widened_bits(const job& work) {
  const dtype type = work.terms.values.type;
  return sizeof(typename Total::value) == 4 ? Total::precision - format_of(type).precision() : 0;
}

// By a whole block. The digits start a little above the greatest sampled value, and reach down until at most
// one thread has a sample with bits below them.
template <class Total>
__device__ __forceinline__ void fit_digits(const job& work, const direct_arrays& arrays,
                                           word_layout& layout) {
  const int digit_bits = arrays.plan.digit_bits;
  // Normal values pass the greatest of a thousand by less than this.
  constexpr int headroom_bits = 1;
  __shared__ int greatest;
  if (threadIdx.x == 0) greatest = -1;
  typename Total::value terms[samples_per_thread];
#pragma unroll
  for (int own = 0; own < samples_per_thread; ++own) terms[own] = sampled_term<Total>(work, arrays, own);
  int highest = -1;
  int lowest = INT32_MAX;
#pragma unroll
  for (const auto term : terms) {
    const float_parts sample = Total::parts_of(term);
    if (sample.mantissa == 0) continue;
    highest = larger(highest, sample.position);
    lowest = smaller(lowest, sample.position + widened_bits<Total>(work));
  }
  __syncthreads();
  atomicMax(&greatest, highest);
  __syncthreads();
  // With nothing to go by, the values are taken to be near 1.
  const int top = (greatest >= 0 ? greatest : Total::parts_of(4).position) + Total::precision + headroom_bits;
  while (__syncthreads_count(lowest < top - layout.digits * digit_bits) > 1)
    layout.digits += side_by_side<Total>;
  layout.bottom = larger(0, top - layout.digits * digit_bits);
}

// How far the key moves from a sample to the element `distance` further on.
__device__ __forceinline__ int64_t sampled_step(const job& work, int64_t distance) {
  element_place place = sampled_place(work, 0);
  const uint64_t first = load_at(work.keys.index, place);
  place.along = smaller(place.along + distance, work.shape.length - 1);
  return key_of_sample(work, load_at(work.keys.index, place)) - key_of_sample(work, first);
}

// By a whole block. Whether neighbouring elements mostly have neighbouring keys.
__device__ __noinline__ inline bool has_local_keys(const job& work) {
  constexpr int near_keys = 8;
  const int64_t step = sampled_step(work, 1);
  return __syncthreads_count(step > near_keys || step < -near_keys) < blockDim.x / 8;
}

// By a whole block.
template <class Total>
__device__ __forceinline__ word_layout choose_layout(const job& work, const direct_arrays& arrays) {
  const direct_plan& plan = arrays.plan;
  word_layout layout = usual_layout(plan);
  if constexpr (is_float_sum<Total>) fit_digits<Total>(work, arrays, layout);
  if (plan.slot_shift == 0 && work.bins() * layout.words() > plan.cached_words)
    layout.is_local = plan.longest_run != 0 || has_local_keys(work);
  return layout;
}

// Memory applies the updates of one word one after another, so a row that takes more than about one element
// in a hundred would hold up all the rest. Each block keeps words for such rows in shared memory.
class hot_rows {
 public:
  static constexpr uint32_t none = UINT32_MAX;

  __device__ __forceinline__ hot_rows() : own_(memory()) {}

  // A sample may miss a hot row. So a large grid takes several samples, and each list serves a share of the
  // blocks.
  static __device__ __forceinline__ uint32_t lists() {
    return gridDim.x >= 8 * most_hot_lists ? most_hot_lists : 1;
  }
  static __device__ __forceinline__ hot_row_list& own_list(const direct_arrays& arrays) {
    return arrays.hot_lists[blockIdx.x & (lists() - 1)];
  }

  // By one whole block, which writes its own list. It counts the sampled rows in a hash table, and
  // ignores a row whose slot another has taken.
  __device__ __forceinline__ void find(const job& work, const direct_arrays& arrays) const {
    uint32_t sampled[samples_per_thread];
#pragma unroll
    for (int own = 0; own < samples_per_thread; ++own) sampled[own] = sampled_row(work, arrays, own);
    auto* const hits = reinterpret_cast<uint32_t*>(own_.words);
    for (uint32_t slot = threadIdx.x; slot < slots; slot += blockDim.x) {
      own_.first_bins[slot] = none;
      hits[slot] = 0;
    }
    if (threadIdx.x == 0) own_.count = 0;
    __syncthreads();
#pragma unroll
    for (uint32_t& first_bin : sampled) {
      if (first_bin == none) continue;
      const uint32_t owner = atomicCAS(&own_.first_bins[slot_of(first_bin)], none, first_bin);
      if (owner == none || owner == first_bin) atomicAdd(&hits[slot_of(first_bin)], 1);
      // Only the thread that took the slot goes on with the row.
      if (owner != none) first_bin = none;
    }
    // The hottest come first, in case there is no room for all.
#pragma unroll 1
    for (int round = 0; round < 2; ++round) {
      __syncthreads();
#pragma unroll
      for (const uint32_t first_bin : sampled) {
        const uint32_t found = first_bin != none ? hits[slot_of(first_bin)] : 0;
        if (found >= least_hits && (found >= many_hits) == (round == 0))
          own_list(arrays).first_bins[atomicAdd(&own_.count, 1)] = first_bin;
      }
    }
    __syncthreads();
    if (threadIdx.x == 0) own_list(arrays).count = own_.count;
  }

  // By every block, after a barrier of the grid. Makes this block's table of the first `count` listed rows.
  __device__ __forceinline__ void adopt(const hot_row_list& list, uint32_t count) const {
    if (threadIdx.x == 0) own_.count = count;
    if (count != 0) {
      for (uint32_t slot = threadIdx.x; slot < slots; slot += blockDim.x) own_.first_bins[slot] = none;
      __syncthreads();
      if (threadIdx.x < count) {
        const uint32_t first_bin = list.first_bins[threadIdx.x];
        own_.first_bins[slot_of(first_bin)] = first_bin;
        own_.numbers[slot_of(first_bin)] = static_cast<std::uint8_t>(threadIdx.x);
        own_.slot_of_number[threadIdx.x] = static_cast<std::uint16_t>(slot_of(first_bin));
      }
    }
    __syncthreads();
  }

  // By the whole block, between barriers.
  __device__ __forceinline__ void clear(uint32_t words_per_row) {
    words_per_row_ = words_per_row;
    kept_ = own_.count == 0 ? 0 : smaller(own_.count, most_words / words_per_row);
    for (uint32_t at = threadIdx.x; at < kept_ * words_per_row; at += blockDim.x) own_.words[at] = 0;
  }

  __device__ __forceinline__ bool any() const { return kept_ != 0; }

  // Where a row's words start in shared memory, or `none` if the row is not kept there.
  __device__ __forceinline__ uint32_t words_of(uint32_t first_bin) const {
    const uint32_t slot = slot_of(first_bin);
    if (own_.first_bins[slot] != first_bin || own_.numbers[slot] >= kept_) return none;
    return own_.numbers[slot] * words_per_row_;
  }

  __device__ __forceinline__ uint64_t* word(uint32_t at) const { return own_.words + at; }

  // Shared memory has no 64-bit add but a loop of compare-and-swap.
  __device__ __forceinline__ void add(uint32_t at, uint64_t amount) const {
    auto* const halves = reinterpret_cast<uint32_t*>(own_.words + at);
    const auto low = static_cast<uint32_t>(amount);
    const uint32_t high = static_cast<uint32_t>(amount >> 32) + (atomicAdd(halves, low) + low < low ? 1 : 0);
    if (high != 0) atomicAdd(halves + 1, high);
  }

  // By the whole block, after a barrier. For each word that is not zero, it calls visit(the row's first bin,
  // the word's number in the row, the word).
  template <class Visit>
  __device__ __forceinline__ void spill(Visit&& visit) const {
#pragma unroll 1
    for (uint32_t at = threadIdx.x; at < kept_ * words_per_row_; at += blockDim.x) {
      if (own_.words[at] != 0)
        visit(own_.first_bins[own_.slot_of_number[at / words_per_row_]], at % words_per_row_, own_.words[at]);
    }
  }

 private:
  static constexpr uint32_t slots = 2048;
  static constexpr uint32_t most_words = 2048;
  // A row is hot if it has the first number of hits in the sample, and among the hottest with the second.
  static constexpr uint32_t least_hits = 4;
  static constexpr uint32_t many_hits = 12;

  struct shared_part {
    uint64_t words[most_words];
    uint32_t first_bins[slots];
    std::uint8_t numbers[slots];
    std::uint16_t slot_of_number[most_hot_rows];
    uint32_t count;
  };
  static_assert(samples_per_thread * direct_threads / least_hits <= most_hot_rows);
  static_assert((most_hot_lists & (most_hot_lists - 1)) == 0);
  static_assert(most_hot_rows <= 256 && most_hot_rows <= direct_threads);

  static __device__ __forceinline__ shared_part& memory() {
    __shared__ shared_part part;
    return part;
  }

  // The first bin of a sampled element's row, or `none` if its index is bad.
  static __device__ __forceinline__ uint32_t sampled_row(const job& work, const direct_arrays& arrays,
                                                         int own) {
    const column& index = work.keys.index;
    if (__builtin_expect(arrays.plan.plain_items != 0, true)) {
      const uint64_t along = spread_over(work.shape.length, own);
      const int64_t key =
          key_of_sample(work, index.steps[1] == 4 ? reinterpret_cast<const uint32_t*>(index.data)[along]
                                                  : reinterpret_cast<const uint64_t*>(index.data)[along]);
      return key == no_bin ? none : static_cast<uint32_t>(key * work.shape.inner);
    }
    element_place place = sampled_place(work, own);
    const int64_t key = key_of_sample(work, load_at(index, place));
    if (work.keys.index_per_slice) place.inner = 0;
    return key == no_bin ? none : static_cast<uint32_t>(bin_at(work, place, key));
  }

  static __device__ __forceinline__ uint32_t slot_of(uint32_t first_bin) {
    return first_bin * 0x9e3779b9U >> 21;
  }

  shared_part& own_;
  uint32_t words_per_row_ = 1;
  uint32_t kept_ = 0;
};

}  // namespace samebits::detail::cuda
