// The types that the planner may load across.
#include "cuda/segments/gather.cuh"

namespace samebits::detail::cuda {

void gather_across(const queue& on, const job& work, const segment_list& list) {
  const auto as = [&]<class Total, class Stored>(Total, Stored) {
    if constexpr (is_fold<Total> && sizeof(Stored) >= 4) {
      if (list.plan.width == 1) return launch_gather<Total, across_loader<Total, Stored, 1>>(on, work, list);
    }
    constexpr int width = columns_across(is_fold<Total>, sizeof(Stored));
    if constexpr (sizeof(typename Total::value) <= 8)
      launch_gather<Total, across_loader<Total, Stored, width>>(on, work, list);
  };
  if (work.has_wide_positions()) return as(wide_positions{}, uint64_t{});
  const dtype type = work.terms.values.type;
  if (work.total.kind == total_kind::fold64)
    return size_of(type) == 4 ? as(fold_total<uint64_t>{}, uint32_t{})
                              : as(fold_total<uint64_t>{}, std::uint16_t{});
  if (work.total.kind == total_kind::fold32)
    return size_of(type) == 4 ? as(fold_total<uint32_t>{}, uint32_t{})
                              : as(fold_total<uint32_t>{}, std::uint16_t{});
  if (type == dtype::float64) return as(sum_total<double>{}, double{});
  if (type == dtype::float32) return as(sum_total<float>{}, float{});
  return type == dtype::float16 ? as(sum_total<float>{}, float16{}) : as(sum_total<float>{}, bfloat16{});
}

}  // namespace samebits::detail::cuda
