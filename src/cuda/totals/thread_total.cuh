// One bin's total in one thread's registers: the accumulator policy of the kernels that gather. Each has
//   add_terms    for several terms at once, of which a zero leaves any total as it is,
//   merge        for another thread's total of the same bin,
//   try_finish   which is false, and writes nothing, if bounds leave the result open,
//   exact        the kind of total in which an open bin is added again, or void if none can be open.
// cuda/segments has the policies that only it uses.
#pragma once

#include "cuda/runtime/launch.cuh"
#include "cuda/totals/round_sum.cuh"

namespace samebits::detail::cuda {

// Integer sums and folds. A count keeps nothing here.
template <class Total>
struct thread_total {
  using exact = void;
  using value = typename Total::value;

  std::conditional_t<is_sum<Total>, int128_t, std::conditional_t<is_fold<Total>, value, uint32_t>> total = 0;

  template <int Count>
  __device__ __forceinline__ void add_terms(const job& work, const value (&terms)[Count]) {
    if constexpr (is_sum<Total>) {
#pragma unroll
      for (const int64_t term : terms) total += Total::exactly(term, work.has_unsigned_terms());
    } else if constexpr (is_fold<Total>) {
      // One choice for all the terms.
      const fold how = work.total.code.how;
      if (how == fold::max) {
#pragma unroll
        for (const auto term : terms) total = larger(total, term);
      } else {
#pragma unroll
        for (const auto term : terms) total = how == fold::bit_or ? total | term : total ^ term;
      }
    }
  }

  __device__ __forceinline__ void merge(const job& work, const thread_total& other) {
    if constexpr (is_sum<Total>) total += other.total;
    if constexpr (is_fold<Total>) total = folded(work.total.code.how, total, other.total);
  }

  __device__ __forceinline__ bool try_finish(const job& work, int64_t bin, uint32_t count) const {
    finish(work, bin, *this, count);
    return true;
  }

 private:
  // By value, so that the caller's total can stay in registers.
  static __device__ __noinline__ void finish(const job& work, int64_t bin, thread_total own, uint32_t count) {
    if constexpr (is_sum<Total>) {
      finish_sum(work.finish, bin, own.total, 0, 0, 0, count);
    } else if constexpr (is_fold<Total>) {
      finish_fold(work.finish, work.total.code, bin, static_cast<uint64_t>(own.total), count);
    } else {
      finish_count(work.finish, bin, count);
    }
  }
};

template <is_float_sum Total>
struct thread_total<Total> : float_sum {
  using exact = Total;

  template <int Count>
  __device__ __forceinline__ void add_terms(const job& /*work*/,
                                            const typename Total::value (&terms)[Count]) {
    add_all(terms);
  }

  __device__ __forceinline__ void merge(const job& /*work*/, const thread_total& other) { add(other); }

  __device__ __forceinline__ bool try_finish(const job& work, int64_t bin, uint32_t count) const {
    return try_finish_sum<Total>(work.finish, bin, *this, count);
  }
};

// Leaves every lane with the merge of those that differ from it only in the bits from `nearest` up to, but
// not including, `beyond`. For whole warps. A sum is a thread_total, or one of the forms in core/bounds.
template <class Sum, int Width>
__device__ __forceinline__ void merge_lanes(const job& work, Sum (&sums)[Width], uint32_t& count,
                                            uint32_t nearest, uint32_t beyond) {
#pragma unroll 1
  for (uint32_t distance = nearest; distance < beyond; distance *= 2) {
    count += __shfl_xor_sync(whole_warp, count, distance);
#pragma unroll
    for (Sum& sum : sums) {
      auto words = bit_cast<vector<uint32_t, sizeof(Sum) / 4, 4>>(sum);
#pragma unroll
      for (uint32_t& word : words.at) word = __shfl_xor_sync(whole_warp, word, distance);
      if constexpr (requires { typename Sum::exact; }) {
        sum.merge(work, bit_cast<Sum>(words));
      } else {
        sum.add(bit_cast<Sum>(words));
      }
    }
  }
}

}  // namespace samebits::detail::cuda
