#include "cuda/products/products.hpp"

#include "cuda/segments/segments.hpp"

namespace samebits::detail::cuda {
namespace {

void add_and_finish(const queue& on, const product_job& given, const exact_pass& current) {
  add_exactly(on, given, current);
  finish_exactly_added(on, given, current);
}

void run_in_segments(const queue& on, const product_job& given, const gpu_product_plan& plan,
                     std::byte* scratch) {
  const job& work = given.work;
  const auto at = [&](int64_t offset) -> void* { return offset != 0 ? scratch + offset : nullptr; };
  product_segments list{plan.gather,
                        {},
                        static_cast<weighted_slice*>(at(plan.listed_slices)),
                        at(plan.partial_totals),
                        static_cast<uint32_t*>(at(plan.open_bins))};
  if (list.open != nullptr) list.tables = given.tables_in(at(plan.tables), work.bins());
  if (work.keys.groups != nullptr) {
    list.groups = work.keys.groups->on_gpu;
  } else if (work.keys.kind == key_kind::index) {
    list.groups = arrays_in(scratch, plan.grouping);
    group_slices(on, work, plan.grouping, list.groups, scratch, 0);
  }
  if (list.listed != nullptr) list_weighted_slices(on, given, list);
  (plan.gather.loader == product_loader::line ? enclose_line : enclose_segments)(on, given, list);
  if (plan.gather.slots > 0) merge_slots(on, given, list);
  if (list.open != nullptr) add_and_finish(on, given, {plan.exact, list.tables, 0, list.open});
}

}  // namespace

void run_products(const queue& on, const product_job& given, const gpu_product_plan& plan) {
  if (given.work.finish.keeps()) return add_exactly(on, given, {plan.exact, given.kept});
  const std::shared_ptr<void> memory = plan.scratch_bytes > 0 ? on.scratch(plan.scratch_bytes) : nullptr;
  if (plan.method == product_method::segments)
    return run_in_segments(on, given, plan, static_cast<std::byte*>(memory.get()));
  if (plan.method == product_method::partition)
    return partition_squares(on, given, plan.partition, static_cast<std::byte*>(memory.get()));
  for (int64_t first = 0; first < given.work.bins(); first += plan.bins_per_pass) {
    const int64_t bins = smaller(plan.bins_per_pass, given.work.bins() - first);
    on.zero(memory.get(), given.table_bytes(bins));
    add_and_finish(on, given, {plan.exact, given.tables_in(memory.get(), bins), first});
  }
}

}  // namespace samebits::detail::cuda
