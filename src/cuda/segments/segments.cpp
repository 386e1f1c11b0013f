#include "cuda/segments/segments.hpp"

#include "cuda/backend.hpp"

namespace samebits::detail::cuda {

group_arrays arrays_in(std::byte* memory, const grouping_plan& plan) {
  return {reinterpret_cast<group_summary*>(memory + plan.summary),
          reinterpret_cast<uint32_t*>(memory + plan.keys),
          reinterpret_cast<uint32_t*>(memory + plan.starts),
          reinterpret_cast<uint32_t*>(memory + plan.order),
          reinterpret_cast<segment_piece*>(memory + plan.pieces),
          plan.short_limit};
}

void run_segments(const pass& current) {
  const job& work = current.work;
  const segments_plan& plan = current.plan.segments;
  segment_list list{
      .plan = plan.gather,
      .arrivals = current.at<uint32_t>(plan.arrivals),
      .partial_totals = current.at<void>(plan.partial_totals),
      .open_bins = current.plan.open_bins != 0 ? current.at<uint32_t>(current.plan.open_bins) : nullptr};
  if (work.keys.kind == key_kind::index && work.keys.groups == nullptr) {
    list.groups = arrays_in(current.scratch, plan.grouping);
    group_slices(current.on, work, plan.grouping, list.groups, current.scratch, plan.partial_totals);
  } else {
    if (work.keys.groups != nullptr) list.groups = work.keys.groups->on_gpu;
    if (current.scratch != nullptr) current.clear_scratch(plan.partial_totals);
  }
  if (plan.gather.loader == row_loader::weighted_rows) {
    list.weighted = current.at<weighted_slice>(plan.listed);
  } else if (work.terms.gather.slices.present) {
    list.gathered = current.at<uint32_t>(plan.listed);
  }
  if (list.weighted != nullptr || list.gathered != nullptr) list_slices(current.on, work, list);
  const bool avoids_float64 = plan.gather.loader == row_loader::float32_rows;
  (work.multiplies() ? gather_products
   : avoids_float64  ? gather_float32_rows
                     : gather_totals)(current.on, work, list);
}

key_groups make_groups(const queue& on, const job& work, const lasting_groups_plan& plan) {
  key_groups made{.length = work.shape.length,
                  .size = work.keys.size,
                  .memory = on.allocate_for_any_stream(plan.lasting_bytes)};
  made.on_gpu = arrays_in(static_cast<std::byte*>(made.memory.get()), plan.grouping);
  made.keys = made.on_gpu.keys;
  const std::shared_ptr<void> scratch = on.scratch(plan.scratch_bytes);
  group_slices(on, work, plan.grouping, made.on_gpu, static_cast<std::byte*>(scratch.get()), 0);
  for_each(on, 1, publish_fault_task{work});
  on.copy_to_host(&made.summary, made.on_gpu.summary, sizeof(group_summary));
  return made;
}

}  // namespace samebits::detail::cuda
