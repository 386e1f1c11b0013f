#include <cstring>

#include "api/engine.hpp"
#include "cpu/backend.hpp"
#include "cpu/runtime/memory.hpp"
#include "cpu/runtime/threads.hpp"
#include "plan/cpu/planner.hpp"

namespace samebits::detail {
namespace {

cpu_plan plan_of(const job& work, const plan_request& asked, const cpu_tuning& tuning = {}) {
  return plan_for_cpu(work, asked, cpu::thread_count(useful_threads(work, tuning)), tuning);
}

// A sum that accumulates counts its elements only to leave empty bins untouched. Where adding zero would
// change no old result, a plan that visits every bin anyway is quicker without the counts.
bool counts_needlessly(const job& work, const cpu_plan& plan) {
  return sums(work.total.kind) && work.finish.kind == finish_kind::round && work.finish.out.accumulate &&
         plan.method != strategy::sparse_bins && plan.method != strategy::one_bin &&
         plan.method != strategy::panels && !cpu::sums_need_counts(work);
}

class cpu_engine final : public engine {
 public:
  void run(const job& work, const plan_request& asked) override {
    const cpu::lending_scope lending(lender.get());
    const cpu_plan plan = plan_of(work, asked);
    if (!counts_needlessly(work, plan)) return cpu::run(work, plan);
    job uncounted = work;
    uncounted.total.counted = false;
    cpu::run(uncounted, plan_of(uncounted, asked));
  }

  bool finds_any_positions(const job& work, const plan_request& asked) const override {
    return work.shape.elements() != 0 && cpu_can_run(strategy::panels, work) &&
           (asked.forced == strategy::panels || !cpu_can_run(asked.forced, work));
  }

  bool accumulate_in_place(const job& work, const plan_request& asked, const column& out) override {
    const cpu::lending_scope lending(lender.get());
    cpu_tuning tuning;
    if (!out.dense) {
      tuning.sparse_elements = tuning.sparse_elements_into_strided;
      tuning.panel_bins_per_element = tuning.sparse_bins_per_element;
    }
    return cpu::accumulate_in_place(work, plan_of(work, asked, tuning), out);
  }

  void for_each(int64_t count, const task& step) override { cpu::for_each(count, step); }

  // Touching new pages is slow, so the threads share a large table.
  void zero(void* memory, int64_t bytes) override {
    constexpr int64_t step = cpu_tuned.piece_bytes;
    cpu::for_each_span(cpu::thread_count(bytes / step + 1), bytes, step,
                       [&](int, int64_t first, int64_t end) {
                         std::memset(static_cast<std::byte*>(memory) + first, 0, end - first);
                       });
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void copy_from_host(void* to, const void* from, int64_t bytes) override { copy(to, from, bytes); }
  void copy_to_host(void* to, const void* from, int64_t bytes) override { copy(to, from, bytes); }

  std::shared_ptr<void> allocate(int64_t bytes) override {
    const cpu::lending_scope lending(nullptr);
    return cpu::allocate(bytes);
  }

  std::shared_ptr<void> scratch(int64_t bytes) override {
    const cpu::lending_scope lending(lender.get());
    return cpu::allocate(bytes);
  }

  ranked_keys rank_keys(const column& keys, int64_t length, int64_t scratch_limit) override {
    const cpu::lending_scope lending(lender.get());
    return cpu::rank_keys(keys, length, scratch_limit);
  }

  key_groups make_groups(const job& work, int64_t /*scratch_limit*/) override {
    const cpu::lending_scope lending(nullptr);
    return cpu::make_groups(work);
  }

  void wait() override {}
  int device() const override { return -1; }
  std::string description() const override { return cpu::instruction_set(); }
};

}  // namespace

std::shared_ptr<engine> make_cpu_engine() { return std::make_shared<cpu_engine>(); }

}  // namespace samebits::detail
