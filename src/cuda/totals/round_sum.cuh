// From a float sum in registers to its result, in float64 arithmetic wherever that can tell what it is.
#pragma once

#include "core/bounds/compensated_sum.cuh"
#include "core/finish/finish_bin.hpp"
#include "cuda/loaders/pack.cuh"

namespace samebits::detail::cuda {

// No finite terms can overflow it. So if `high` is not finite, that is the sum.
struct float_sum : compensated_sum<double> {
  static __device__ __forceinline__ float_sum of_special(uint32_t flags) {
    return {{bit_cast<double>(special_result(flags, float64_format()))}};
  }

  // From 2^961 up, 2^40 terms might overflow, so such a term leaves the sum open.
  template <class Real>
  __device__ __forceinline__ void add_any(Real term) {
    constexpr uint32_t huge = 0x7c000000;
    constexpr uint32_t infinite = 0x7ff00000;
    if (sizeof(Real) == 8 && (__double2hiint(term) & INT32_MAX) - huge < infinite - huge) {
      rest = {-INFINITY, INFINITY};
    } else {
      add(term);
    }
  }

  // An interval takes a quarter of the additions, and for float32 terms its ends almost always meet.
  template <class Real, int Count>
  __device__ __forceinline__ void add_all(const Real (&terms)[Count]) {
    if constexpr (sizeof(Real) == 4) {
      interval<double> sum{high, high};
#pragma unroll
      for (const double term : terms) sum.add(term);
      if (__builtin_expect(sum.is_exact(), true)) {
        high = sum.upper;
        return;
      }
    }
#pragma unroll
    for (const Real term : terms) add_any(term);
  }
};

// Calls visit(Out{}) for a float type.
template <class Visit>
__device__ __forceinline__ auto with_float_type(dtype type, Visit&& visit) {
  if (type == dtype::float32) return visit(float{});
  if (type == dtype::float64) return visit(double{});
  return type == dtype::bfloat16 ? visit(bfloat16{}) : visit(float16{});
}

// Whether a bin of `count` elements can end in try_store_quickly.
__device__ __forceinline__ bool rounds_quickly(const job_finish& finish, uint32_t count) {
  return !finish.keeps() && !finish.out.skips_old_nan &&
         (count != 0 || (finish.only_stores() && !finish.divides()));
}

// Stores neighbouring bins if all are settled, in few instructions and with no call. Their results are of
// type Out, and aligned for one store.
template <class Out, class Sum, int Width>
__device__ __forceinline__ bool try_store_quickly(const job_finish& finish, int64_t bin,
                                                  const Sum (&sums)[Width], uint32_t count) {
  using results = vector<bits_of<Out>, Width>;
  using widened = std::conditional_t<sizeof(Out) == 8, double, float>;
  auto* const target = reinterpret_cast<results*>(finish.out.data + bin * int64_t{sizeof(Out)});
  results all{};
  if (finish.out.accumulate) all = *target;
  bool settled = true;
#pragma unroll
  for (int column = 0; column < Width; ++column) {
    float_sum sum = sums[column];
    if (finish.out.accumulate) sum.add_any(static_cast<widened>(bit_cast<Out>(all.at[column])));
    if (!isfinite(sum.high)) {
      sum.rest = {};
    } else if (finish.divides()) {
      const double divisor = count + (finish.out.accumulate ? 1.0 : 0.0);
      sum.divide(divisor, reciprocal_of(divisor));
    }
    all.at[column] = sum.rounded<Out>();
    settled &= sum.is_settled<Out>();
  }
  if (settled) store_streaming(target, all);
  return settled;
}

// The same for one bin, of any type.
__device__ __forceinline__ bool try_store_quickly(const job_finish& finish, int64_t bin, const float_sum& sum,
                                                  uint32_t count) {
  const float_sum sums[] = {sum};
  return rounds_quickly(finish, count) && with_float_type(finish.out.type, [&]<class Out>(Out) {
           return try_store_quickly<Out>(finish, bin, sums, count);
         });
}

// One copy for a kernel's several rare paths.
__device__ __noinline__ inline void finish_limbs(const job_finish& finish, int64_t bin, const_limb_span total,
                                                 int unit_exponent, uint32_t flags, uint64_t count) {
  finish_sum(finish, bin, total, unit_exponent, flags, count);
}

// Any finish. False, with nothing written, if the result is open: the caller must then add the bin again in
// limbs.
template <class Total>
__device__ __noinline__ bool try_finish_sum(const job_finish& finish, int64_t bin, float_sum sum,
                                            uint32_t count) {
  if (try_store_quickly(finish, bin, sum, count)) return true;
  const uint32_t flags = take_apart(bit_cast<uint64_t>(sum.high), float64_format()).special;
  if (flags == 0 && !sum.is_exact()) return false;
  int32_t limbs[Total::full_range];
  const limb_span span{limbs, 1, {0, flags != 0 || count == 0 ? 1 : Total::full_range}};
#pragma unroll 1
  for (int limb = 0; limb < span.window.count; ++limb) limbs[limb] = 0;
#pragma unroll 1
  for (int half = 0; half < 2 && flags == 0; ++half) {
    float_parts parts =
        take_apart(bit_cast<uint64_t>(half == 0 ? sum.high : sum.rest.upper), float64_format());
    // The position may be negative, but then only digits that are zero lie below limb 0.
    parts.position += float64_format().unit_exponent() - Total::unit_exponent;
    deposit(make_term<int64_t>(parts), span);
  }
  finish_limbs(finish, bin, span, Total::unit_exponent, flags, count);
  return true;
}

}  // namespace samebits::detail::cuda
