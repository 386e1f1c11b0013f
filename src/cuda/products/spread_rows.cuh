// Variances of float32 and their roots, as a kind of plain row. Bounds settle nearly every result.
#pragma once

#include "cuda/segments/plain_rows.cuh"

namespace samebits::detail::cuda {

struct spread_row {
  using stored = float;
  static constexpr int width = 1;

  int64_t ddof;
  bounds sum;
  bounds squares;
  uint32_t count = 0;

  __device__ __forceinline__ void gather(const job& work, const unweighted_slices& slices,
                                         const std::byte* origin, segment span, uint32_t step) {
    for_each_row<float, 1>(work, slices, origin, span, step, [&](const auto&, const auto& row) {
      const double value = column_loader<float, 1>::element(row, 0);
      ++count;
      sum.add(value, value);
      squares.add_product(value, value);
    });
  }

  __device__ __forceinline__ void merge_lanes(uint32_t nearest, uint32_t beyond) {
#pragma unroll 1
    for (uint32_t distance = nearest; distance < beyond; distance *= 2) {
      count += __shfl_xor_sync(whole_warp, count, distance);
      sum.merge_lane(distance);
      squares.merge_lane(distance);
    }
  }

  // (count * squares - sum^2) / (count * (count - ddof)), with every step rounded outwards.
  __device__ __forceinline__ bool try_store(const job_finish& finish, float* result) const {
    if (count <= ddof || !isfinite(squares.upper)) return false;
    const double all = count;
    const double free = count - static_cast<uint32_t>(ddof);
    const double least_sum = sum.lower > 0 ? sum.lower : sum.upper < 0 ? sum.upper : 0;
    const double most_sum = fmax(-sum.lower, sum.upper);
    const double least = __fma_rd(-most_sum, most_sum, __dmul_rd(all, squares.lower));
    const double most = __fma_ru(-least_sum, least_sum, __dmul_ru(all, squares.upper));
    double lower = least > 0 ? __dmul_rd(least, __drcp_rd(__dmul_ru(all, free))) : 0;
    double upper = __dmul_ru(most, __drcp_ru(__dmul_rd(all, free)));
    if (finish.kind == finish_kind::root_of_variance) {
      lower = __dsqrt_rd(lower);
      upper = __dsqrt_ru(upper);
    }
    if (nearest_bits<float>(lower) != nearest_bits<float>(upper)) return false;
    *result = nearest_float<float>(upper);
    return true;
  }
};

}  // namespace samebits::detail::cuda
