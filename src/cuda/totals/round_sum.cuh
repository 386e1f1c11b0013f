// From a sum in registers to its result, in float64 arithmetic wherever that can tell what it is.
#pragma once

#include "core/finish/finish_bin.hpp"
#include "core/nearest_float.hpp"
#include "cuda/loaders/pack.cuh"
#include "cuda/totals/bounds.cuh"
#include "cuda/totals/float_pair.cuh"

namespace samebits::detail::cuda {

template <class Out>
__device__ __forceinline__ bits_of<Out> nearest_bits(double number) {
  return bit_cast<bits_of<Out>>(nearest_float<Out>(number));
}

// Calls visit(Out{}) for a float type.
template <class Visit>
__device__ __forceinline__ auto with_float_type(dtype type, Visit&& visit) {
  if (type == dtype::float32) return visit(float{});
  if (type == dtype::float64) return visit(double{});
  return type == dtype::bfloat16 ? visit(bfloat16{}) : visit(float16{});
}

// Whether a bin of `count` elements can end in try_round_quickly.
__device__ __forceinline__ bool rounds_quickly(const job_finish& finish, uint32_t count) {
  return !finish.keeps() && !finish.out.skips_old_nan &&
         (count != 0 || (finish.only_stores() && !finish.divides()));
}

// Rounds bounds on a bin's result, which settles it unless they lie on two sides of a tie. Few instructions,
// and no call.
template <class Out, class Real>
__device__ __forceinline__ bool try_round_quickly(const job_finish& finish, const enclosed_sum<Real>& sum,
                                                  uint32_t count, Out old, bits_of<Out>& bits) {
  const auto [high, low] = sum.pair;
  double lower = high;
  double upper = high;
  if constexpr (sizeof(Out) == 8) {
    enclosed_sum<double> whole{sum.pair, sum.slack};
    if (finish.out.accumulate) whole.add(old);
    lower = upper = whole.pair.high;
    if (isfinite(upper)) {
      if (finish.divides() && !whole.is_one_number()) return false;
      lower += __dsub_rd(whole.pair.low, whole.slack);
      upper += __dadd_ru(whole.pair.low, whole.slack);
    }
    bits =
        nearest_bits<Out>(finish.divides() ? upper / (count + (finish.out.accumulate ? 1.0 : 0.0)) : upper);
    return !(lower < upper);
  } else {
    if (!sum.is_one_number() && isfinite(high)) {
      lower = __dadd_rd(high, __dsub_rd(low, sum.slack));
      upper = __dadd_ru(high, __dadd_ru(low, sum.slack));
      if (isinf(sum.slack)) return false;
    }
    bounds result{lower, upper};
    if (finish.out.accumulate) result.add(static_cast<float>(old), static_cast<float>(old));
    if (finish.divides()) {
      const double divisor = count + (finish.out.accumulate ? 1.0 : 0.0);
      result.divide(divisor, __drcp_rn(divisor));
    }
    bits = nearest_bits<Out>(result.upper);
    return result.is_exact() || nearest_bits<Out>(result.lower) == bits;
  }
}

// Neighbouring bins, all or none. Their results are of type Out, and aligned for one store.
template <class Out, class Real, int Width>
__device__ __forceinline__ bool try_store_quickly(const job_finish& finish, int64_t bin,
                                                  const enclosed_sum<Real> (&sums)[Width], uint32_t count) {
  using results = vector<bits_of<Out>, Width>;
  auto* const target = reinterpret_cast<results*>(finish.out.data + bin * int64_t{sizeof(Out)});
  results all{};
  if (finish.out.accumulate) all = *target;
  bool settled = true;
#pragma unroll
  for (int column = 0; column < Width; ++column)
    settled &= try_round_quickly(finish, sums[column], count, bit_cast<Out>(all.at[column]), all.at[column]);
  if (settled) store_streaming(target, all);
  return settled;
}

template <class Real>
__device__ __forceinline__ bool try_store_quickly(const job_finish& finish, int64_t bin,
                                                  const enclosed_sum<Real>& sum, uint32_t count) {
  const enclosed_sum<Real> sums[] = {sum};
  return rounds_quickly(finish, count) && with_float_type(finish.out.type, [&]<class Out>(Out) {
           return try_store_quickly<Out>(finish, bin, sums, count);
         });
}

// The mean of a pair as float64: a quotient, and a correction that is known well enough unless it is near a
// tie.
__device__ __forceinline__ bool try_divide(float_pair sum, double slack, double count, double& mean) {
  const double rest = add_with_error(sum.high, sum.low);
  const double quotient = sum.high / count;
  const double remainder = fma(-quotient, count, sum.high);
  const double lower = __ddiv_rd(__dadd_rd(remainder, __dsub_rd(rest, slack)), count);
  const double upper = __ddiv_ru(__dadd_ru(remainder, __dadd_ru(rest, slack)), count);
  mean = quotient + upper;
  // Near the subnormals the remainder may not be exact.
  return fabs(quotient) > 0x1p-900 && quotient + lower == mean;
}

// One copy for a kernel's several rare paths.
__device__ __noinline__ inline void finish_limbs(const job_finish& finish, int64_t bin, const_limb_row total,
                                                 int unit_exponent, uint32_t flags, uint64_t count) {
  finish_sum(finish, bin, total, unit_exponent, flags, count);
}

// Any finish. False, with nothing written, if the slack leaves it open: the caller must then add the bin
// again in limbs.
template <class Total>
__device__ __noinline__ bool try_finish_sum(const job_finish& finish, int64_t bin,
                                            enclosed_sum<typename Total::value> sum, uint32_t count) {
  if (try_store_quickly(finish, bin, sum, count)) return true;
  const uint32_t flags = take_apart(bit_cast<uint64_t>(sum.pair.high), float64_format()).special;
  if (flags == 0 && count != 0 && finish.divides() && !finish.out.accumulate &&
      finish.out.type == dtype::float64) {
    if (double mean = 0; try_divide(sum.pair, sum.slack, count, mean)) {
      store_result(finish, bin, {bit_cast<uint64_t>(mean), true});
      return true;
    }
  }
  if (flags == 0 && sum.slack != 0) return false;
  int32_t limbs[Total::full_range];
  const limb_row row{limbs, 1, {0, flags != 0 || count == 0 ? 1 : Total::full_range}};
#pragma unroll 1
  for (int limb = 0; limb < row.window.count; ++limb) limbs[limb] = 0;
  if (flags == 0) sum.spill(Total::unit_exponent, row);
  finish_limbs(finish, bin, row, Total::unit_exponent, flags, count);
  return true;
}

}  // namespace samebits::detail::cuda
