// One bin's total in one thread's registers.
#pragma once

#include "core/finish/finish_bin.hpp"
#include "cuda/totals/float_pair.cuh"

namespace samebits::detail::cuda {

// Counts keep nothing here. A term of zero leaves every kind as it is.
template <class Total>
struct exact_total {
  using value = typename Total::value;
  std::conditional_t<is_sum<Total>, int128_t, std::conditional_t<is_fold<Total>, value, uint32_t>> total = 0;
};

template <class Total>
using thread_total =
    std::conditional_t<is_float_sum<Total>, enclosed_sum<typename Total::value>, exact_total<Total>>;

template <class Total, int Count>
__device__ __forceinline__ void add_terms(const job& work, thread_total<Total>& own,
                                          const typename Total::value (&terms)[Count]) {
  if constexpr (is_float_sum<Total>) {
    own.add(terms);
  } else if constexpr (is_sum<Total>) {
#pragma unroll
    for (const int64_t term : terms) own.total += Total::exactly(term, work.has_unsigned_terms());
  } else if constexpr (is_fold<Total>) {
    // One choice for all the terms.
    const fold how = work.total().code.how;
    if (how == fold::max) {
#pragma unroll
      for (const auto term : terms) own.total = larger(own.total, term);
    } else {
#pragma unroll
      for (const auto term : terms) own.total = how == fold::bit_or ? own.total | term : own.total ^ term;
    }
  }
}

template <class Total>
__device__ __forceinline__ void merge_totals(const job& work, thread_total<Total>& own,
                                             const thread_total<Total>& other) {
  if constexpr (is_float_sum<Total>) {
    own.merge(other);
  } else if constexpr (is_sum<Total>) {
    own.total += other.total;
  } else if constexpr (is_fold<Total>) {
    own.total = folded(work.total().code.how, own.total, other.total);
  }
}

// For every kind but float sums.
template <class Total>
__device__ __noinline__ void finish_exact_total(const job& work, int64_t bin, exact_total<Total> own,
                                                uint32_t count) {
  if constexpr (is_sum<Total>) {
    finish_sum(work.finish, bin, own.total, 0, 0, 0, count);
  } else if constexpr (is_fold<Total>) {
    finish_fold(work.finish, work.total().code, bin, static_cast<uint64_t>(own.total), count);
  } else {
    finish_count(work.finish, bin, count);
  }
}

}  // namespace samebits::detail::cuda
