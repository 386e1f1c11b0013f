// A partition whose bins hold a count, a sum or a fold.
#include "cuda/partition/fill.cuh"

namespace samebits::detail::cuda {
namespace {

// The limbs that hold every total, now that the split has seen the values.
template <class Total>
__device__ __forceinline__ table_layout layout_of_parts(const job& work, const partition_state& state) {
  table_layout layout = full_layout<Total>(work.total.counted);
  if constexpr (is_float_sum<Total>) {
    const auto greatest = static_cast<int>(state.greatest_position);
    const auto first =
        static_cast<int>(smaller(~state.least_position_inverted, state.greatest_position)) / limb_bits;
    // One bit for the sign, and one because signed limbs reach a little less far upward than two's
    // complement.
    const int bits = greatest + Total::precision + bit_width(work.shape.elements()) + 2;
    const int end = larger(divide_up(bits, limb_bits),
                           greatest / limb_bits + limb_scale<typename Total::value>::limbs_per_term);
    layout.window = {first, smaller(end, Total::full_range) - first};
  }
  return layout;
}

template <class Total>
struct part_of_totals {
  using total = Total;

  const job& work;
  table_layout layout;

  __device__ __forceinline__ part_of_totals(const job& work, const partition_state& state)
      : work(work), layout(layout_of_parts<Total>(work, state)) {}

  __device__ __forceinline__ void add_four(const block_totals<Total>& totals, const uint32_t* bins,
                                           const typename Total::value* values) const {
    totals.add_four(bins, values);
  }

  __device__ __forceinline__ void finish(const block_totals<Total>& totals, int64_t first_bin) const {
    totals.finish(first_bin);
  }

  __device__ __forceinline__ void finish_from(const bin_table& table, int64_t at, int64_t bin) const {
    finish_from_global<Total>(work, bin, table, at);
  }
};

}  // namespace

void run_partition(const pass& current) {
  with_total(current.work.total.kind,
             [&]<class Total>(Total) { split_and_fill<part_of_totals<Total>>(current); });
}

}  // namespace samebits::detail::cuda
