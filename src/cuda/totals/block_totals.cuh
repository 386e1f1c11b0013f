// One block's bins for any operation, made of the pieces that block_bins also uses.
#pragma once

#include "core/finish/finish_bin.hpp"
#include "core/read_element.hpp"
#include "cuda/runtime/launch.cuh"
#include "samebits/detail/shared_sums.hpp"

namespace samebits::detail::cuda {

// The fetch_add of limbs that many threads share.
struct atomic_span {
  limb_span span;

  __device__ __forceinline__ int32_t operator()(int limb, uint32_t digit) const {
    return atomicAdd(&span[limb], static_cast<int32_t>(digit));
  }
};

// Where sums send what their window cannot hold: a full-range table's bins. If the window is known to hold
// every total, only flags are needed.
struct sum_overflow {
  uint32_t* flags = nullptr;
  int32_t* limbs = nullptr;
  int64_t stride = 0;

  static __device__ __forceinline__ sum_overflow into(const bin_table& table, int64_t first_bin) {
    return {table.flags + first_bin, table.limbs + first_bin, table.bins};
  }

  __device__ __forceinline__ void add(uint32_t bin, int limb, int64_t amount) const {
    deposit(limb, amount, atomic_span{{limbs + bin, stride, {}}});
  }

  __device__ __forceinline__ void flag(uint32_t bin, uint32_t special) const {
    atomic_fold(fold::bit_or, flags + bin, special);
  }
};

// Blocks start to merge at different bins, so that they do not queue for one.
__device__ __forceinline__ int first_to_merge(int bins) { return static_cast<int>(blockIdx.x * 1024 % bins); }

// Adds a block's `used` limbs to a table. A thread walks up several bins' limbs at once, so that their
// atomics overlap. With fewer bins than threads, each takes a stretch of one bin's limbs.
__device__ __forceinline__ void merge_limbs(const shared_sums<sum_overflow>& sums, const bin_table& table,
                                            int64_t first_bin, limb_window used) {
  constexpr int in_flight = 4;
  const int bins = sums.layout.bins;
  const int start = first_to_merge(bins);
  const int threads = blockDim.x;
  const int stretch = divide_up(used.count, larger(1, threads / bins));
  const int first = used.first + static_cast<int>(threadIdx.x) / bins * stretch;
  const int end = smaller(first + stretch, used.end());
#pragma unroll 1
  for (int step = threadIdx.x % bins; step < bins && first < end; step += in_flight * threads) {
    const auto bin_of = [&](int i) {
      const int bin = start + step + i * threads;
      return bin < bins ? bin : bin - bins;
    };
    int64_t amounts[in_flight] = {};
#pragma unroll 1
    for (int limb = first; limb < end || (amounts[0] | amounts[1] | amounts[2] | amounts[3]) != 0; ++limb) {
      int32_t old[in_flight] = {};
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (limb < end && step + i * threads < bins) amounts[i] += sums.total(bin_of(i), limb);
        const auto digit = static_cast<uint32_t>(amounts[i]);
        if (digit != 0) old[i] = atomic_span{table.span(first_bin + bin_of(i))}(limb, digit);
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) amounts[i] = left_over(amounts[i], old[i]);
    }
  }
}

// In a job that counts, spare_bin_bytes must follow the bins: add_four counts what it leaves out there.
template <class Total>
class block_totals {
 public:
  using value = typename Total::value;

  static __device__ __forceinline__ int words_per_bin(const job& work, limb_window window) {
    return main_words(window) + (is_count<Total> || work.total.counted ? 1 : 0);
  }

  __device__ __forceinline__ block_totals(const job& work, uint32_t* words, shared_layout layout,
                                          limb_window window, sum_overflow overflow)
      : work_(work),
        words_(words),
        sums_{reinterpret_cast<int32_t*>(words), layout, window, overflow},
        counts_{words + main_words(window) * layout.plane(), layout} {}

  // A barrier must follow.
  __device__ __forceinline__ void clear() const {
    clear_shared(words_, words_per_bin(work_, sums_.window) * sums_.layout.plane());
  }

  __device__ __forceinline__ void add(uint32_t bin, value number) const {
    if (is_counted()) counts_.add(bin);
    add_uncounted(bin, number);
  }

  // Sorted and equal keys would have a whole warp queue for one word, so a run of four is added as one.
  __device__ __forceinline__ void add_four(const uint32_t* bins, const value* values) const {
    const auto limit = static_cast<uint32_t>(sums_.layout.bins);
    if (is_counted()) {
#pragma unroll
      for (int i = 0; i < 4; ++i) counts_.add(smaller(bins[i], limit));
    }
    if constexpr (!is_count<Total>) {
      const bool is_run = ((bins[0] ^ bins[1]) | (bins[0] ^ bins[2]) | (bins[0] ^ bins[3])) == 0;
      if (is_run && (bins[0] >= limit || try_add_run(bins[0], values))) return;
      if constexpr (is_float_sum<Total>) {
        // The terms of four float64 would not fit the registers.
        constexpr int together = 16 / sizeof(value);
#pragma unroll
        for (int i = 0; i < 4; i += together) sums_.template add_each<together>(bins + i, values + i);
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (bins[i] < limit) add_uncounted(bins[i], values[i]);
        }
      }
    }
  }

  __device__ __forceinline__ void add_count(uint32_t bin, uint32_t count) const {
    if (is_counted()) counts_.add(bin, count);
  }

  __device__ __forceinline__ void add_uncounted(uint32_t bin, value number) const {
    if constexpr (is_float_sum<Total>) {
      sums_.add(bin, number);
    } else if constexpr (is_sum<Total>) {
      sums_.template add_inside<1>(bin, Total::term_of(number, work_.has_unsigned_terms()));
    } else if constexpr (is_fold<Total>) {
      folds().add(bin, number);
    }
  }

  __device__ __forceinline__ const shared_sums<sum_overflow>& sums() const { return sums_; }
  __device__ __forceinline__ uint64_t count_of(int bin) const {
    return is_counted() ? counts_.total(bin) : 0;
  }

  // By the whole block, after a barrier.
  __device__ __forceinline__ void merge_into(const bin_table& table, int64_t first_bin) const {
    merge_into(table, first_bin, sums_.window);
  }

  // For sums that are zero outside `used`.
  __device__ __forceinline__ void merge_into(const bin_table& table, int64_t first_bin,
                                             limb_window used) const {
    const int bins = sums_.layout.bins;
    const int start = first_to_merge(bins);
#pragma unroll 1
    for (int step = threadIdx.x; step < bins; step += blockDim.x) {
      const int bin = start + step < bins ? start + step : start + step - bins;
      if (const uint64_t count = count_of(bin); count != 0)
        atomic_add_64(table.counts + first_bin + bin, count);
      if constexpr (is_fold<Total>) {
        if (const uint64_t word = folds().total(bin); word != 0)
          atomic_fold(work_.total.code.how, table.words + first_bin + bin, word);
      }
    }
    if constexpr (is_sum<Total>) merge_limbs(sums_, table, first_bin, used);
  }

  // By the whole block, after a barrier, for bins that have one copy and hold their whole totals.
  __device__ __forceinline__ void finish(int64_t first_bin) const {
#pragma unroll 1
    for (int bin = threadIdx.x; bin < sums_.layout.bins; bin += blockDim.x) {
      const uint64_t count = is_counted() ? counts_.words[bin] : 0;
      if constexpr (is_sum<Total>) {
        const uint32_t flags = sums_.overflow.flags != nullptr ? sums_.overflow.flags[bin] : 0;
        finish_sum(work_.finish, first_bin + bin, sums_.span(bin), Total::unit_exponent, flags, count);
      } else if constexpr (is_fold<Total>) {
        finish_fold(work_.finish, work_.total.code, first_bin + bin, folds().words[bin], count);
      } else {
        finish_count(work_.finish, first_bin + bin, count);
      }
    }
  }

 private:
  static __device__ __forceinline__ int main_words(limb_window window) {
    return is_fold<Total> ? sizeof(value) / 4 : is_sum<Total> ? window.count : 0;
  }

  __device__ __forceinline__ bool is_counted() const { return is_count<Total> || work_.total.counted; }

  __device__ __forceinline__ auto folds() const {
    return shared_folds<value>{reinterpret_cast<value*>(words_), sums_.layout, work_.total.code.how};
  }

  __device__ __forceinline__ bool try_add_run(uint32_t bin, const value* values) const {
    if constexpr (is_float_sum<Total>) {
      return sums_.try_add_run(bin, values);
    } else if constexpr (is_sum<Total>) {
      int128_t sum = 0;
#pragma unroll
      for (int i = 0; i < 4; ++i) sum += Total::exactly(values[i], work_.has_unsigned_terms());
      sums_.template add_inside<1>(bin, integer_term(sum));
      return true;
    } else {
      const fold how = work_.total.code.how;
      folds().add(bin, folded(how, folded(how, values[0], values[1]), folded(how, values[2], values[3])));
      return true;
    }
  }

  const job& work_;
  uint32_t* words_;
  shared_sums<sum_overflow> sums_;
  shared_counts counts_;
};

// False if the earlier kernels met a fault, which the grid's first thread then reports. The word is read
// through the cache, or a million warps would queue for it.
__device__ __forceinline__ bool is_faultless(const job& work) {
  if (allows_finishing(*work.finish.fault.word)) return true;
  if (blockIdx.x == 0 && threadIdx.x == 0) publish_fault(work, work.finish.fault);
  return false;
}

__device__ __forceinline__ bool follow_if_faultless(const job& work) {
  follow_earlier_kernels();
  return is_faultless(work);
}

// Finishes a bin from a table in global memory. Rounding reads limbs one after another, so they are first
// fetched together, and the zeros at either end cut off.
template <class Total>
__device__ __forceinline__ void finish_from_global(const job& work, int64_t bin, bin_table table,
                                                   int64_t at) {
  if constexpr (is_sum<Total>) {
    const limb_span span = table.span(at);
    int first = span.window.end() - 1;
    int last = span.window.first;
#pragma unroll 24
    for (int limb = span.window.first; limb < span.window.end(); ++limb) {
      if (span[limb] == 0) continue;
      first = smaller(first, limb);
      last = limb;
    }
    table.limbs += (first - span.window.first) * table.bins;
    table.window = {first, larger(1, last + 1 - first)};
  }
  finish_from_table<Total>(work.finish, work.total.code, bin, table, at);
}

}  // namespace samebits::detail::cuda
