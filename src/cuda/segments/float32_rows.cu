// Sums and means of rows with no float64 arithmetic in any loop, for GPUs where that is slow. A column takes
// eight float32 additions for each element, and then knows its sum to about 48 bits.
#include "cuda/segments/gather.cuh"

namespace samebits::detail::cuda {

struct float32_only_total {};

template <>
struct thread_total<float32_only_total> : compensated_sum<float> {
  using exact = sum_total<float>;

  __device__ __forceinline__ void merge(const job& /*work*/, const thread_total& other) { add(other); }

  // Finite terms can overflow a float32, so a sum that is not finite proves nothing.
  __device__ __forceinline__ bool try_finish(const job& work, int64_t bin, uint32_t count) const {
    return isfinite(rest.lower) && isfinite(rest.upper) &&
           try_finish_sum<exact>(work.finish, bin, {{high, {rest.lower, rest.upper}}}, count);
  }
};

void gather_float32_rows(const queue& on, const job& work, const segment_list& list) {
  launch_plain_gather<float32_only_total, compensated_sum<float>, unweighted_slices, 8>(on, work, list);
}

}  // namespace samebits::detail::cuda
