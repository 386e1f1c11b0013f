// The loaders with which the segments kernel adds counts, sums and folds.
#include "cuda/segments/gather.cuh"

namespace samebits::detail::cuda {
namespace {

// Calls visit(Total{}, Stored{}) for the types that the planner may load in vectors.
template <class Visit>
void with_vector_types(const job& work, Visit&& visit) {
  const dtype type = work.terms.values.type;
  const auto as_fold = [&](auto total) {
    size_of(type) == 4 ? visit(total, uint32_t{}) : visit(total, std::uint16_t{});
  };
  if (work.has_wide_positions()) return visit(wide_positions{}, uint64_t{});
  if (work.total.kind == total_kind::fold32) return as_fold(fold_total<uint32_t>{});
  if (work.total.kind == total_kind::fold64)
    return size_of(type) == 8 ? visit(fold_total<uint64_t>{}, uint64_t{}) : as_fold(fold_total<uint64_t>{});
  if (type == dtype::float64) return visit(sum_total<double>{}, double{});
  if (type == dtype::float32) return visit(sum_total<float>{}, float{});
  type == dtype::float16 ? visit(sum_total<float>{}, float16{}) : visit(sum_total<float>{}, bfloat16{});
}

}  // namespace

void gather_totals(const queue& on, const job& work, const segment_list& list) {
  if (list.plan.loader == row_loader::single) {
    return with_total(work.total.kind, [&]<class Total>(Total) {
      launch_gather<Total, single_loader<Total>>(on, work, list);
    });
  }
  with_vector_types(work, [&]<class Total, class Stored>(Total, Stored) {
    if (list.plan.loader == row_loader::along)
      return launch_gather<Total, along_loader<Total, Stored>>(on, work, list);
    // Of folds of 64-bit values, only those with positions go across, and a column at a time.
    constexpr bool is_wide_fold = is_fold<Total> && sizeof(Stored) == 8;
    if constexpr (std::is_same_v<Total, wide_positions> || (is_fold<Total> && sizeof(Stored) == 4)) {
      if (list.plan.width == 1) return launch_gather<Total, across_loader<Total, Stored, 1>>(on, work, list);
    }
    constexpr int width = columns_across(is_fold<Total>, sizeof(Stored));
    if constexpr (!is_wide_fold) launch_gather<Total, across_loader<Total, Stored, width>>(on, work, list);
  });
}

}  // namespace samebits::detail::cuda
