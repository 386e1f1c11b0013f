// One bin's total in one thread's registers. It ends by finishing the bin, or by joining a table that other
// threads add to as well.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cuda/loaders/pack.cuh"
#include "cuda/totals/block_totals.cuh"
#include "cuda/totals/float_pair.cuh"

namespace samebits::detail::cuda {

// The 2^shift neighbouring lanes that share a bin.
struct lane_group {
  int shift;

  __device__ __forceinline__ int size() const { return 1 << shift; }
  __device__ __forceinline__ int lane() const { return static_cast<int>(threadIdx.x) & (size() - 1); }

  // Leaves every lane with the merge of all. merge(own, other) changes `own`.
  template <class T, class Merge>
  __device__ __forceinline__ void merge(T& own, Merge&& merge_in) const {
    const unsigned mask = whole_warp >> (32 - size()) << (threadIdx.x % 32 - lane());
#pragma unroll 1
    for (int distance = size() / 2; distance > 0; distance /= 2) {
      auto words = bit_cast<vector<uint32_t, sizeof(T) / 4>>(own);
#pragma unroll
      for (uint32_t& word : words.at) word = __shfl_xor_sync(mask, word, distance);
      merge_in(own, bit_cast<T>(words));
    }
  }

  __device__ __forceinline__ void sum(int64_t& own) const {
    merge(own, [](int64_t& into, int64_t other) { into += other; });
  }
};

// Where a total goes: to bin `slot` of the table if that is not negative, and otherwise to the result.
struct destination {
  int64_t bin;
  int64_t slot;
};

// Counts, integer sums and folds.
template <class Total>
struct thread_total {
  using value = typename Total::value;
  std::conditional_t<is_sum<Total>, int128_t, std::conditional_t<is_fold<Total>, value, uint32_t>> total = 0;

  __device__ __forceinline__ void add(const job& work, value number) {
    if constexpr (is_sum<Total>) total += Total::exactly(number, work.has_unsigned_terms());
    if constexpr (is_fold<Total>) total = folded(work.total().code.how, total, number);
  }

  __device__ __forceinline__ void merge(const job& work, const lane_group& lanes) {
    lanes.merge(total, [&](auto& own, auto other) {
      if constexpr (is_fold<Total>) {
        own = folded(work.total().code.how, own, other);
      } else {
        own += other;
      }
    });
  }

  __device__ __forceinline__ bool is_exact() const { return true; }

  __device__ __forceinline__ void deliver(const job& work, const bin_table& slots, destination to,
                                          int64_t count) const {
    if constexpr (is_sum<Total>) {
      if (to.slot < 0) return finish_sum(work.finish, to.bin, total, 0, 0, 0, count);
      deposit(integer_term(total), atomic_row{slots.row(to.slot)});
    } else if constexpr (is_fold<Total>) {
      if (to.slot < 0) return finish_fold(work.finish, work.total().code, to.bin, total, count);
      atomic_fold<uint64_t>(work.total().code.how, slots.words + to.slot, total);
    } else if (to.slot < 0) {
      finish_count(work.finish, to.bin, count);
    }
  }
};

// One copy for a kernel's several rare paths.
__device__ __noinline__ inline void finish_limbs(const job_finish& result, int64_t bin, const_limb_row total,
                                                 int unit_exponent, uint32_t flags, uint64_t count) {
  finish_sum(result, bin, total, unit_exponent, flags, count);
}

// Calls visit(rounded), where rounded(number) gives the bits of the nearest value of a float type.
template <class Visit>
__device__ __forceinline__ void with_rounding(dtype type, Visit&& visit) {
  if (type == dtype::float32) {
    visit([](double number) { return __float_as_uint(__double2float_rn(number)); });
  } else if (type == dtype::bfloat16) {
    visit([](double number) { return __bfloat16_as_ushort(__double2bfloat16(number)); });
  } else if (type == dtype::float16) {
    visit([](double number) { return __half_as_ushort(__double2half(number)); });
  } else {
    visit([](double number) { return __double_as_longlong(number); });
  }
}

// Rounds neighbouring results, the first of which has a bin that Width divides.
template <int Width>
__device__ __forceinline__ void store_nearest(const job_finish& result, int64_t bin,
                                              const double (&numbers)[Width]) {
  with_rounding(result.out.type, [&](auto&& rounded) {
    using stored = decltype(rounded(0.0));
    vector<stored, Width> all;
#pragma unroll
    for (int column = 0; column < Width; ++column) all.at[column] = rounded(numbers[column]);
    auto* const target = reinterpret_cast<stored*>(result.out.data) + bin;
    if (reinterpret_cast<std::uintptr_t>(result.out.data) % 16 == 0) {
      // Streaming, like the loads, which keeps the sorted order in L2.
      if constexpr (sizeof(all) == sizeof(uint4)) {
        __stcs(reinterpret_cast<uint4*>(target), bit_cast<uint4>(all));
      } else {
        *reinterpret_cast<vector<stored, Width>*>(target) = all;
      }
      return;
    }
#pragma unroll
    for (int column = 0; column < Width; ++column) target[column] = all.at[column];
  });
}

// Float sums, for as long as two float64 hold them. If not, the caller adds the bin again in limbs.
template <class Total>
requires is_float_sum<Total>
struct thread_total<Total> {
  float_pair pair;

  // Anything lost makes the low half NaN for good, as an infinity or a NaN does by itself.
  __device__ __forceinline__ void add(const job& /*work*/, double number) {
    const double error = add_with_error(pair.high, number);
    if (error != 0 && add_with_error(pair.low, error) != 0) pair.low = __longlong_as_double(-1);
  }

  __device__ __forceinline__ void merge(const job& work, const lane_group& lanes) {
    lanes.merge(*this, [&](thread_total& own, thread_total other) {
      own.add(work, other.pair.high);
      own.add(work, other.pair.low);
    });
  }

  __device__ __forceinline__ bool is_exact() const { return !isnan(pair.low); }

  // Finds a float64 that rounds to the bin's result, if float64 arithmetic can.
  __device__ __forceinline__ bool try_round(const job& work, int64_t bin, int64_t count,
                                            double& number) const {
    const job_finish& result = work.finish;
    if (result.keeps() || count == 0) return false;
    thread_total total = *this;
    if (result.out.accumulate) {
      total.add(work, to_double(result.out.old(bin), result.out.type));
      ++count;
    }
    double nearest = total.pair.high;
    double error = add_with_error(nearest, total.pair.low);
    if (isnan(error)) return false;
    if (result.divides()) {
      if (error != 0 && result.out.type == dtype::float64) return false;
      const float_pair sum{nearest, error};
      const auto divisor = static_cast<double>(count);
      // The product is taken off exactly, so the sign is that of the true remainder.
      const auto remainder = [&] { return __dadd_rn(fma(-nearest, divisor, sum.high), sum.low); };
      nearest = sum.high / divisor;
      // This brings the quotient within one step of the mean, as rounding to odd needs.
      if (sum.low != 0) nearest += remainder() / divisor;
      error = remainder();
    }
    number = result.out.type == dtype::float64 ? nearest : rounded_to_odd(nearest, error);
    return true;
  }

  __device__ __forceinline__ void deliver(const job& work, const bin_table& slots, destination to,
                                          int64_t count) const {
    if (to.slot >= 0) return deposit_pair(atomic_row{slots.row(to.slot)});
    if (double number[1]; try_round(work, to.bin, count, number[0]))
      return store_nearest(work.finish, to.bin, number);
    int32_t limbs[Total::full_range];
    const limb_row row{limbs, 1, {0, count == 0 ? 1 : Total::full_range}};
    for (int limb = 0; limb < row.window.count; ++limb) limbs[limb] = 0;
    deposit_pair(row);
    finish_limbs(work.finish, to.bin, row, Total::unit_exponent, 0, count);
  }

 private:
  template <class FetchAdd>
  __device__ __forceinline__ void deposit_pair(FetchAdd fetch_add) const {
#pragma unroll 1
    for (int half = 0; half < 2; ++half)
      deposit(term_on_scale(half == 0 ? pair.high : pair.low, Total::unit_exponent), fetch_add);
  }

  // Of the two float64 around nearest + error, the one whose last bit is set: it rounds to any narrower type
  // as the exact number would.
  static __device__ __forceinline__ double rounded_to_odd(double nearest, double error) {
    const int64_t bits = __double_as_longlong(nearest);
    if (error == 0 || (bits & 1) != 0) return nearest;
    return __longlong_as_double((error < 0) == (bits < 0) ? bits + 1 : bits - 1);
  }
};

// The usual end of a row, kept short: sums that one float64 holds, rounded straight into the result.
template <class Total, int Width>
__device__ __forceinline__ bool try_store_plain_sums(const job_finish& result, int64_t bin,
                                                     const thread_total<Total> (&totals)[Width]) {
  bool plain = !result.divides() && result.only_stores();
  double sums[Width];
#pragma unroll
  for (int column = 0; column < Width; ++column) {
    plain = plain && totals[column].pair.low == 0;
    sums[column] = totals[column].pair.high;
  }
  if (plain) store_nearest(result, bin, sums);
  return plain;
}

// Finishes all of these neighbouring bins without limbs, or none of them.
template <class Total, int Width>
__device__ __forceinline__ bool try_finish_together(const job& work, int64_t bin, int64_t count,
                                                    const thread_total<Total> (&totals)[Width]) {
  if (try_store_plain_sums(work.finish, bin, totals) || (count == 0 && work.finish.out.accumulate))
    return true;
  double numbers[Width];
#pragma unroll
  for (int column = 0; column < Width; ++column) {
    if (!totals[column].try_round(work, bin + column, count, numbers[column])) return false;
  }
  store_nearest(work.finish, bin, numbers);
  return true;
}

}  // namespace samebits::detail::cuda
