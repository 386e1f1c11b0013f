#include "cpu/backend.hpp"

#include "core/float_mode.hpp"
#include "cpu/finish/finish_group.hpp"
#include "cpu/loaders/element_box.hpp"
#include "cpu/runtime/memory.hpp"
#include "cpu/simd/kernels.hpp"
#include "cpu/strategies.hpp"

namespace samebits::detail::cpu {
namespace {

template <class Task>
void run_steps(const Task& step, int64_t first, int64_t end) {
  if constexpr (std::is_same_v<Task, copy_task>) {
    if (step.from.type == step.to.type && step.fault.pending() == 0)
      return copy_line(step.from, step.to, first, end);
  }
  if constexpr (std::is_same_v<Task, finish_products_task>) return round_kept_products(step, first, end);
  for (int64_t number = first; number < end; ++number) step(number);
}

}  // namespace

void run(const job& work, const cpu_plan& plan) {
  const default_float_mode mode;
  if (plan.method == strategy::one_bin) run_one_bin(work, plan);
  if (plan.method == strategy::panels) run_panels(work, plan);
  if (plan.method == strategy::private_bins) run_private_bins(work, plan);
  if (plan.method == strategy::partition) run_partition(work, plan);
  if (plan.method == strategy::segments) run_segments(work, plan);
  if (plan.method == strategy::sparse_bins) run_sparse_bins(work, plan);
  if (!may_finish(work.finish.fault)) publish_fault(work, work.finish.fault);
}

bool accumulate_in_place(const job& work, const cpu_plan& plan, const column& out) {
  const default_float_mode mode;
  if (plan.method != strategy::sparse_bins || !accumulate_named_bins(work, plan, out)) return false;
  if (!may_finish(work.finish.fault)) publish_fault(work, work.finish.fault);
  return true;
}

bool sums_need_counts(const job& work) {
  const result_array& out = work.finish.out;
  return is_float(out.type) && simd().has_nan_or_minus_zero(out.data, out.type, work.bins());
}

void for_each(int64_t count, const task& step) {
  const default_float_mode mode;
  for_each_span(thread_count(count / cpu_tuned.piece_steps), count, cpu_tuned.piece_steps,
                [&](int /*worker*/, int64_t first, int64_t end) {
                  std::visit([&](const auto& each) { run_steps(each, first, end); }, step);
                });
}

std::shared_ptr<void> allocate(int64_t bytes) { return allocate_bytes(bytes, usage::dense); }

std::string instruction_set() { return simd().instruction_set; }

}  // namespace samebits::detail::cpu
