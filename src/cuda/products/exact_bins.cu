// Elements are added to tables of limbs. A block keeps the limbs that most of them reach in shared memory.
#include "core/products/finish_enclosed.hpp"
#include "cuda/products/exact_elements.cuh"

namespace samebits::detail::cuda {
namespace {

// More than any table has.
constexpr int most_limbs = 136;

// The window that ends above all but a few of the block's samples, each the top bit of a term or else -1.
__device__ __noinline__ limb_window sampled_window(int top_bit, int limbs) {
  // Totals outgrow their terms, and a carry out of the window is slow.
  constexpr int headroom = 8;
  __shared__ uint32_t samples[most_limbs];
  __syncthreads();
  if (threadIdx.x < most_limbs) samples[threadIdx.x] = 0;
  const int sampled = __syncthreads_count(top_bit >= 0);
  if (top_bit >= 0) atomicAdd(&samples[(top_bit + headroom) / limb_bits], 1);
  __syncthreads();
  const bool is_common = threadIdx.x < most_limbs && samples[threadIdx.x] > sampled / 16;
  __shared__ int top;
  if (threadIdx.x == 0) top = 0;
  __syncthreads();
  if (is_common) atomicMax(&top, threadIdx.x);
  __syncthreads();
  return {larger(0, top + 1 - limbs), limbs};
}

__device__ __forceinline__ int top_bit_of(const float_parts& number) {
  return number.position + bit_width(number.mantissa);
}

template <class Elements>
__global__ void __launch_bounds__(exact_threads, 1)
    add_to_exact_bins(const __grid_constant__ product_job given, const __grid_constant__ exact_pass current) {
  follow_earlier_kernels();
  const job& work = given.work;
  const exact_bins_plan& plan = current.plan;
  const product_tables& tables = current.tables;
  if (work.finish.keeps() && work.finish.fault.word != nullptr &&
      __syncthreads_or(!may_finish(work.finish.fault)))
    return;
  if (current.open != nullptr &&
      !__syncthreads_or(threadIdx.x < tables.factors.bins && current.open[threadIdx.x] != 0))
    return;

  const uint32_t slices = larger(plan.slices, 1);
  const int64_t first_bin = blockIdx.x % slices * int64_t{plan.slice_bins};
  const int64_t bins =
      plan.slices == 0
          ? tables.factors.bins
          : larger<int64_t>(0, smaller<int64_t>(plan.slice_bins, tables.factors.bins - first_bin));
  constexpr int tile = Elements::count * exact_threads;
  const int64_t first_number = blockIdx.x / slices * int64_t{tile} + threadIdx.x;
  binned_element found[Elements::count];

  block_limbs own{reinterpret_cast<int32_t*>(dynamic_shared_memory()),
                  static_cast<uint32_t>(plan.slice_bins << plan.copy_shift), plan.copy_shift};
  if (plan.slices > 0) {
    for (uint32_t at = threadIdx.x; at < plan.launch.shared_bytes / sizeof(int32_t); at += exact_threads)
      own.words[at] = 0;
    Elements::read(given, first_number, 0, found);
    const auto& [value, factor] = found[0].element;
    const bool is_sample = found[0].bin != UINT64_MAX && value.mantissa != 0 && factor.mantissa != 0;
    own.factors = sampled_window(is_sample ? top_bit_of(factor) : -1, plan.factor_limbs);
    own.products =
        sampled_window(is_sample ? top_bit_of(value) + top_bit_of(factor) : -1, plan.product_limbs);
  }

#pragma unroll 1
  for (int64_t number = first_number; number < work.shape.elements();
       number += int64_t{gridDim.x / slices} * tile) {
    if (Elements::try_add_usual(given, current, own, number, first_bin, static_cast<uint32_t>(bins)))
      continue;
    Elements::read(given, number, current.first_bin + first_bin, found);
#pragma unroll
    for (const auto& [within, element] : found) {
      const int64_t bin = first_bin + within;
      if (within >= bins || (current.open != nullptr && current.open[bin] == 0)) continue;
      const uint32_t slot = own.slot_of(static_cast<uint32_t>(within));
      if (plan.slices > 0) {
        atomicAdd(own.words + slot, 1);
      } else {
        atomic_add_64(&tables.factors.counts[bin], 1);
      }
      const auto& [value, factor] = element;
      if ((value.special | factor.special) != 0) raise_flags(tables, bin, element);
      using magnitude = std::conditional_t<(Elements::product_bits > 64), uint128_t, uint64_t>;
      split_row{own.product_limbs(slot), own.slots, own.products, tables.products, bin}
          .add<Elements::product_bits>(magnitude{value.mantissa} * factor.mantissa,
                                       value.negative != factor.negative, value.position + factor.position);
      if (given.sums_factors) {
        split_row{own.factor_limbs(slot), own.slots, own.factors, tables.factors, bin}
            .add<Elements::factor_bits>(factor.mantissa, factor.negative, factor.position);
      }
    }
  }

  __syncthreads();
#pragma unroll 1
  for (uint32_t within = threadIdx.x; plan.slices > 0 && within < bins; within += exact_threads) {
    // The copies' limbs are added up first, in 64 bits.
    const auto total_of = [&](const int32_t* copies) {
      int64_t total = 0;
      for (uint32_t copy = 0; copy < 1U << plan.copy_shift; ++copy)
        total += copies[within << plan.copy_shift | copy];
      return total;
    };
    const int64_t bin = first_bin + within;
    const int64_t count = total_of(own.words);
    if (count == 0) continue;
    atomic_add_64(&tables.factors.counts[bin], count);
#pragma unroll 1
    for (int plane = 0; plane < own.factors.count + own.products.count; ++plane) {
      const bool is_factor = plane < own.factors.count;
      deposit(is_factor ? own.factors.first + plane : own.products.first + plane - own.factors.count,
              total_of(own.factor_limbs(0) + plane * own.slots),
              bounded_atomic_row{(is_factor ? tables.factors : tables.products).row(bin)});
    }
  }
}

__global__ void finish_exact_bins(const __grid_constant__ product_job given,
                                  const __grid_constant__ exact_pass current) {
  follow_earlier_kernels();
  if (!may_write_results(given)) return;
  for_each_item(current.tables.factors.bins, [&](int64_t at) {
    if (current.open != nullptr && current.open[at] == 0) return;
    finish_limb_totals(given, current.first_bin + at,
                       limb_totals::in(current.tables, at, given.factor_unit(), given.product_unit()));
  });
}

}  // namespace

void finish_exactly_added(const queue& on, const product_job& given, const exact_pass& current) {
  launch_next(on, finish_exact_bins, over_items(current.tables.factors.bins, warp_lanes), given, current);
}

void add_exactly(const queue& on, const product_job& given, const exact_pass& current) {
  const job& work = given.work;
  const column& index = work.keys.index;
  const bool has_dense_keys = work.keys.kind == key_kind::none ||
                              (index.dense && (index.type == dtype::int32 || index.type == dtype::int64));
  const bool is_dense = work.shape.is_line() && given.values().dense && !given.weights.present &&
                        has_dense_keys && std::max(work.shape.length, work.keys.size) < INT32_MAX &&
                        !work.terms.gather.slices.present;
  const auto kernel =
      is_dense && given.values().type == dtype::float32   ? add_to_exact_bins<dense_squares<float>>
      : is_dense && given.values().type == dtype::float64 ? add_to_exact_bins<dense_squares<double>>
                                                          : add_to_exact_bins<any_elements>;
  launch_next(on, kernel, current.plan.launch, given, current);
}

}  // namespace samebits::detail::cuda
