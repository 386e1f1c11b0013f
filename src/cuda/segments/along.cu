// The types that the planner may load along.
#include "cuda/segments/gather.cuh"

namespace samebits::detail::cuda {

void gather_along(const queue& on, const job& work, const segment_list& list) {
  const auto as = [&]<class Total, class Stored>(Total, Stored) {
    launch_gather<Total, along_loader<Total, Stored>>(on, work, list);
  };
  if (work.has_wide_positions()) return as(wide_positions{}, uint64_t{});
  const dtype type = work.terms.values.type;
  const int bytes = size_of(type);
  switch (work.total.kind) {
    case total_kind::fold64:
      if (bytes == 8) return as(fold_total<uint64_t>{}, uint64_t{});
      return bytes == 4 ? as(fold_total<uint64_t>{}, uint32_t{})
                        : as(fold_total<uint64_t>{}, std::uint16_t{});
    case total_kind::fold32:
      return bytes == 4 ? as(fold_total<uint32_t>{}, uint32_t{})
                        : as(fold_total<uint32_t>{}, std::uint16_t{});
    case total_kind::float64_sum:
      return as(sum_total<double>{}, double{});
    default:
      if (type == dtype::float32) return as(sum_total<float>{}, float{});
      return type == dtype::float16 ? as(sum_total<float>{}, float16{}) : as(sum_total<float>{}, bfloat16{});
  }
}

}  // namespace samebits::detail::cuda
