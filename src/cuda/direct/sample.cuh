// What a sample says before any word is touched: where the digits should lie, and which rows are hot. A poor
// sample costs time, and changes no result.
#pragma once

#include "cuda/direct/direct.cuh"
#include "samebits/detail/shared_bins.hpp"

namespace samebits::detail::cuda {

inline constexpr int samples_per_thread = 2;

// The golden ratio spreads samples evenly, and in step with no period of the data. Each block has its own.
__device__ __forceinline__ element_place sampled_place(const job& work, int number) {
  const uint64_t turn = (blockIdx.x * samples_per_thread + number) * blockDim.x + threadIdx.x;
  return place_of(work.shape,
                  static_cast<int64_t>(__umul64hi(turn * 0x9e3779b97f4a7c15ULL, work.shape.elements())));
}

// No bin if the index is bad. Raises no fault.
__device__ __forceinline__ int64_t key_of_sample(const job& work, uint64_t bits) {
  return checked_key(work.keys, widen_integer(bits, work.keys.index.type));
}

// The bits below a term's last that widening it has left zero.
template <class Total>
__device__ __forceinline__ int widened_bits(const job& work) {
  const dtype type = work.terms.values.type;
  return sizeof(typename Total::value) == 4 ? Total::precision - format_of(type).precision() : 0;
}

// Digits from a little above the greatest sample down to where all but one of them end.
template <class Total>
__device__ __forceinline__ void fit_digits(const job& work, int digit_bits, word_layout& layout) {
  // Normal values pass the greatest of a thousand by less than this.
  constexpr int headroom_bits = 1;
  __shared__ int greatest;
  if (threadIdx.x == 0) greatest = -1;
  float_parts parts[samples_per_thread];
#pragma unroll
  for (int number = 0; number < samples_per_thread; ++number) {
    element_place place = sampled_place(work, number);
    if (work.terms.gather.slices.present)
      place.along = divide(place.along, larger<int64_t>(work.terms.gather.limit, 1)).remainder;
    const bool exists = !work.terms.gather.slices.present || work.terms.gather.limit > 0;
    parts[number] = Total::parts_of(take_single<Total>(work, exists ? load_at(work.terms.values, place) : 0));
  }
  int highest = -1;
  int lowest = INT32_MAX;
#pragma unroll
  for (const float_parts& sample : parts) {
    if (sample.mantissa == 0) continue;
    highest = larger(highest, sample.position);
    lowest = smaller(lowest, sample.position + widened_bits<Total>(work));
  }
  __syncthreads();
  atomicMax(&greatest, highest);
  __syncthreads();
  // With nothing to go by, the values are taken to be near 1.
  const int top = (greatest >= 0 ? greatest : Total::parts_of(4).position) + Total::precision + headroom_bits;
  layout.digits = side_by_side<Total>;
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

// These two are for the first block.
__device__ __noinline__ inline bool has_local_keys(const job& work) {
  constexpr int near_keys = 8;
  const int64_t step = sampled_step(work, 1);
  return __syncthreads_count(step > near_keys || step < -near_keys) < blockDim.x / 8;
}

template <class Total>
__device__ __noinline__ word_layout choose_layout(const job& work, const direct_plan& plan) {
  word_layout layout{0, plan.usual_digits, plan.counting == bin_counting::always, 0};
  if constexpr (is_float_sum<Total>) fit_digits<Total>(work, plan.digit_bits, layout);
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

  // By the whole block.
  __device__ __forceinline__ void find(const job& work, const direct_arrays& arrays) const {
    if (threadIdx.x == 0) own_.count = 0;
    // The first block chooses the layout meanwhile. Among this many, its updates alone make a short queue.
    constexpr uint32_t many_blocks = 32;
    if (!arrays.plan.seeks_hot_rows || (blockIdx.x == 0 && gridDim.x >= many_blocks)) return;
    uint64_t indices[samples_per_thread];
    element_place places[samples_per_thread];
#pragma unroll
    for (int number = 0; number < samples_per_thread; ++number)
      indices[number] = load_at(work.keys.index, places[number] = sampled_place(work, number));
    auto* const hits = reinterpret_cast<uint32_t*>(own_.words);
    for (uint32_t slot = threadIdx.x; slot < slots; slot += blockDim.x) {
      own_.first_bins[slot] = none;
      hits[slot] = 0;
    }
    __syncthreads();
#pragma unroll
    for (int number = 0; number < samples_per_thread; ++number) {
      const int64_t key = key_of_sample(work, indices[number]);
      if (key == no_bin) continue;
      if (work.keys.index_per_slice) places[number].inner = 0;
      const auto first_bin = static_cast<uint32_t>(bin_at(work, places[number], key));
      const uint32_t owner = atomicCAS(&own_.first_bins[slot_of(first_bin)], none, first_bin);
      if (owner == none || owner == first_bin) atomicAdd(&hits[slot_of(first_bin)], 1);
    }
    // The hottest get the lowest numbers, in case there is no room for all.
#pragma unroll 1
    for (int round = 0; round < 2; ++round) {
      __syncthreads();
      for (uint32_t slot = threadIdx.x; slot < slots; slot += blockDim.x) {
        if (hits[slot] < least_hits) own_.first_bins[slot] = none;
        if (hits[slot] < least_hits || (hits[slot] >= many_hits) != (round == 0)) continue;
        const uint32_t number = atomicAdd(&own_.count, 1);
        own_.numbers[slot] = static_cast<std::uint8_t>(number);
        own_.slot_of_number[number] = static_cast<std::uint16_t>(slot);
      }
    }
  }

  // By the whole block, between barriers.
  __device__ __forceinline__ void clear(uint32_t words_per_row) {
    words_per_row_ = words_per_row;
    kept_ = smaller(own_.count, most_words / words_per_row);
    for (uint32_t at = threadIdx.x; at < kept_ * words_per_row; at += blockDim.x) own_.words[at] = 0;
  }

  __device__ __forceinline__ bool any() const { return kept_ != 0; }

  // Where a row's words start, or none.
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

  // By the whole block, after a barrier: visit(the row's first bin, the word's number in the row, the word).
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
  // Of a block's samples.
  static constexpr uint32_t least_hits = 4;
  static constexpr uint32_t many_hits = 12;

  struct shared_part {
    uint64_t words[most_words];
    uint32_t first_bins[slots];
    std::uint8_t numbers[slots];
    std::uint16_t slot_of_number[samples_per_thread * direct_threads / least_hits];
    uint32_t count;
  };
  static_assert(samples_per_thread * direct_threads / least_hits <= 256);

  static __device__ __forceinline__ shared_part& memory() {
    __shared__ shared_part part;
    return part;
  }

  static __device__ __forceinline__ uint32_t slot_of(uint32_t first_bin) {
    return first_bin * 0x9e3779b9U >> 21;
  }

  shared_part& own_;
  uint32_t words_per_row_ = 1;
  uint32_t kept_ = 0;
};

}  // namespace samebits::detail::cuda
