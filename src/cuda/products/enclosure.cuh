// Bounds on sums of products, in a thread's registers. They meet wherever no addition had to round.
#pragma once

#include <cuda_fp16.h>

#include "core/products/finish_enclosed.hpp"
#include "cuda/loaders/pack.cuh"
#include "cuda/products/products.hpp"
#include "cuda/totals/bounds.cuh"

namespace samebits::detail::cuda {

// The sum less `high` lies within `rest`.
struct enclosure {
  double high = 0;
  bounds rest;

  __device__ __forceinline__ void add(double term) {
    const double dropped = add_and_recover(high, term);
    rest.add(dropped, dropped);
  }

  __device__ __forceinline__ void add(const bounds& sum) {
    add(sum.upper);
    rest.lower = __dadd_rd(rest.lower, __dsub_rd(sum.lower, sum.upper));
  }

  __device__ __forceinline__ void add_product(double a, double b) {
    const double product = __dmul_rn(a, b);
    add(product);
    rest.add(__fma_rd(a, b, -product), __fma_ru(a, b, -product));
  }

  __device__ __forceinline__ void merge(const enclosure& other) {
    add(other.high);
    rest.add(other.rest.lower, other.rest.upper);
  }

  __device__ __forceinline__ ball as_ball() const {
    return make_ball(high, rest.upper, __dsub_ru(rest.upper, rest.lower));
  }
};

struct product_sums {
  enclosure products;
  enclosure factors;
  int64_t count = 0;

  __device__ __forceinline__ void merge(const product_sums& other) {
    products.merge(other.products);
    factors.merge(other.factors);
    count += other.count;
  }

  // Leaves every lane with the merge of those that differ from it only in the bits from `nearest` up to, but
  // not including, `beyond`. For whole warps.
  __device__ __forceinline__ void merge_lanes(uint32_t nearest, uint32_t beyond) {
#pragma unroll 1
    for (uint32_t distance = nearest; distance < beyond; distance *= 2) {
      auto words = bit_cast<vector<uint32_t, sizeof(product_sums) / 4, 4>>(*this);
#pragma unroll
      for (uint32_t& word : words.at) word = __shfl_xor_sync(whole_warp, word, distance);
      merge(bit_cast<product_sums>(words));
    }
  }

  // Leaves each thread below `across`, a power of 2 up to 32, with the merge of every `across`-th thread.
  __device__ __forceinline__ void merge_block(uint32_t across) {
    __shared__ vector<uint64_t, sizeof(product_sums) / 8, 8> of_warps[product_threads];
    merge_lanes(across, 32);
    __syncthreads();
    if (threadIdx.x % 32 < across)
      of_warps[threadIdx.x] = bit_cast<std::decay_t<decltype(of_warps[0])>>(*this);
    __syncthreads();
#pragma unroll 1
    for (uint32_t other = threadIdx.x + 32; other < blockDim.x && threadIdx.x < across; other += 32)
      merge(bit_cast<product_sums>(of_warps[other]));
  }
};

static_assert(sizeof(product_sums) == partial_product_bytes);

// For float16 and bfloat16.
__device__ __forceinline__ float widen_half(uint32_t bits, dtype type) {
  return type == dtype::float16 ? __half2float(__ushort_as_half(static_cast<unsigned short>(bits)))
                                : __uint_as_float(bits << 16);
}

// Element i of loaded words, which hold floats of `Bytes` bytes.
template <int Bytes, class Words>
__device__ __forceinline__ double float_in(const Words& words, int i, dtype type) {
  if constexpr (Bytes == 8) {
    return __hiloint2double(words.at[2 * i + 1], words.at[2 * i]);
  } else if constexpr (Bytes == 4) {
    return __uint_as_float(words.at[i]);
  } else {
    return widen_half(words.at[i / 2] >> (16 * (i % 2)), type);
  }
}

}  // namespace samebits::detail::cuda
