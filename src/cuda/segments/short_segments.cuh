// The fast way through segments of a few slices each, for float sums that need no limbs. It avoids calls,
// since the registers spilled around one would cost more than the slices do.
#pragma once

#include "cuda/segments/row_loaders.cuh"

namespace samebits::detail::cuda {

template <class Total>
SAMEBITS_INLINE bool needs_limbs(const job& work) {
  return work.finish.keeps() || (sizeof(typename Total::value) == 8 && work.finish.divides());
}

// In place of a thread_total, for float32.
struct bounded_total {
  sum_bounds sum;

  __device__ __forceinline__ void add(const job& /*work*/, double number) { sum.add({number, number}); }

  __device__ __forceinline__ void merge(const job& /*work*/, const lane_group& lanes) {
    lanes.merge(sum, [](sum_bounds& own, sum_bounds other) { own.add(other); });
  }
};

// Whether every sum between the bounds would give the bin the same result.
__device__ __forceinline__ bool rounds_alike(const job_finish& result, int64_t bin, int64_t count,
                                             sum_bounds sum) {
  if (result.out.accumulate) {
    const double old = to_double(result.out.old(bin), result.out.type);
    sum.add({old, old});
    ++count;
  }
  if (result.divides()) {
    const sum_bounds factor{__drcp_rd(static_cast<double>(count)), __drcp_ru(static_cast<double>(count))};
    sum = {__dmul_rd(sum.lower, sum.lower < 0 ? factor.upper : factor.lower),
           __dmul_ru(sum.upper, sum.upper < 0 ? factor.lower : factor.upper)};
  }
  bool alike = false;
  with_rounding(result.out.type, [&](auto&& rounded) { alike = rounded(sum.lower) == rounded(sum.upper); });
  return alike && !isnan(sum.upper);
}

template <int Width>
__device__ __forceinline__ bool try_finish_together(const job& work, int64_t bin, int64_t count,
                                                    const bounded_total (&bounded)[Width]) {
  thread_total<sum_total<float>> totals[Width];
  bool settled = true;
#pragma unroll
  for (int column = 0; column < Width; ++column) {
    totals[column].pair.high = bounded[column].sum.upper;
    settled &= bounded[column].sum.is_exact();
  }
  if (!settled) {
    settled = true;
#pragma unroll
    for (int column = 0; column < Width; ++column) {
      const sum_bounds& sum = bounded[column].sum;
      settled &= sum.is_exact() || rounds_alike(work.finish, bin + column, count, sum);
    }
  }
  return settled && try_finish_together(work, bin, count, totals);
}

// Takes this thread's keys, from `first.along` on. Their segments lie end to end, so a round of loads runs on
// into the next ones and is always full. Returns a bit for each key that is left to the general way.
template <class Own, class Rows>
__device__ __forceinline__ uint32_t gather_neighbours(const job& work, const segment_list& list,
                                                      const element_place& first) {
  const lane_group lanes{list.plan.lane_shift};
  const uint32_t round = Rows::in_flight << lanes.shift;
  const auto first_key = static_cast<uint32_t>(first.along);
  const auto keys = static_cast<int>(smaller<int64_t>(list.plan.keys_per_thread, work.keys.size - first_key));
  if (list.keys == nullptr && work.shape.length > list.plan.chunk_length) return 0;
  const auto start_of = [&](int number) {
    if (list.keys == nullptr) return number == 0 ? 0 : static_cast<uint32_t>(work.shape.length);
    return list.starts[first_key + number];
  };
  const uint32_t last_end = start_of(keys);
  const Rows rows(work, {first.outer, 0, first.inner});
  int64_t bin = bin_at(work, {first.outer, 0, first.inner}, first_key);

  slices_in_flight<Rows> slices{};
  uint32_t loaded_end = 0;
  uint32_t unfinished = 0;
  uint32_t end = start_of(0);
#pragma unroll 1
  for (int number = 0; number < keys; ++number, bin += work.shape.inner) {
    const uint32_t begin = end;
    end = start_of(number + 1);
    const uint32_t count = end - begin;
    if (count > list.plan.chunk_length) continue;

    Own totals[Rows::width];
#pragma unroll 1
    for (uint32_t at = begin; at < end; at = loaded_end) {
      if (at >= loaded_end) {
        slices = slices_in_flight<Rows>(work, list, rows, at + lanes.lane(), last_end);
        loaded_end = at + round;
      }
      const uint32_t offset = loaded_end - round + lanes.lane() - begin;
#pragma unroll
      for (int i = 0; i < Rows::in_flight; ++i) {
        if (offset + (i << lanes.shift) < count) rows.add(work, slices.loaded[i], 0, bin, totals);
      }
    }
    if (lanes.shift > 0) {
#pragma unroll
      for (Own& total : totals) total.merge(work, lanes);
    }
    if (lanes.lane() == 0 && !try_finish_together(work, bin, count, totals)) unfinished |= 1U << number;
  }
  lanes.merge(unfinished, [](uint32_t& own, uint32_t other) { own |= other; });
  return unfinished;
}

template <class Total, class Rows>
__device__ __forceinline__ uint32_t gather_short_segments(const job& work, const segment_list& list,
                                                          const element_place& first) {
  if constexpr (std::is_same_v<Total, sum_total<float>>) {
    // Bounds that differ never round alike to float64.
    if (work.finish.out.type != dtype::float64)
      return gather_neighbours<bounded_total, Rows>(work, list, first);
  }
  return gather_neighbours<thread_total<Total>, Rows>(work, list, first);
}

}  // namespace samebits::detail::cuda
