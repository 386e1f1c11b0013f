// Exact totals that many threads add to.
#pragma once

#include "core/products/product_job.hpp"
#include "cuda/runtime/launch.cuh"

namespace samebits::detail::cuda {

__device__ __forceinline__ bool may_write_results(const product_job& given) {
  return given.work.finish.fault.word == nullptr || may_finish(given.work.finish.fault);
}

// As bounded_row, for a row that many threads share.
struct bounded_atomic_row {
  limb_row row;

  __device__ __forceinline__ int32_t operator()(int limb, uint32_t digit) const {
    return row.window.holds(limb) ? atomicAdd(&row[limb], static_cast<int32_t>(digit)) : 0;
  }
};

__device__ __forceinline__ void raise_flags(const product_tables& tables, int64_t at,
                                            const product_element& element) {
  const uint32_t special = special_product(element.value, element.factor);
  if ((special & ~tables.products.flags[at]) != 0) atomicOr(&tables.products.flags[at], special);
  if ((element.factor.special & ~tables.factors.flags[at]) != 0)
    atomicOr(&tables.factors.flags[at], element.factor.special);
}

}  // namespace samebits::detail::cuda
