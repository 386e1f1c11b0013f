// Variances of float32 and their roots, as a kind of plain row. Bounds settle nearly every result.
#pragma once

#include "cuda/segments/plain_rows.cuh"

namespace samebits::detail::cuda {

struct spread_row {
  using slices = unweighted_slices;
  using stored = float;
  static constexpr int width = 1;

  // Of the values, and of their squares.
  interval<double> sums[2];
  uint32_t count = 0;

  __device__ __forceinline__ void gather(const job& work, const slices& listed, const std::byte* origin,
                                         segment span, uint32_t step) {
    for_each_row<float, 1>(work, listed, origin, span, step, [&](const auto&, const auto& row) {
      const double value = column_loader<float, 1>::element(row, 0);
      ++count;
      sums[0].add(value);
      sums[1].add_product(value, value);
    });
  }

  // (count * squares - sum^2) / (count * (count - ddof)), with every step rounded outwards.
  __device__ __forceinline__ bool try_store(const job_finish& finish, float* result) const {
    const auto& [sum, squares] = sums;
    const int64_t ddof = finish.out.ddof;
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
    if (!round_alike<float>(lower, upper)) return false;
    *result = nearest_float<float>(upper);
    return true;
  }
};

}  // namespace samebits::detail::cuda
