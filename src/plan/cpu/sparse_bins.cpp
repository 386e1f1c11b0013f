#include <algorithm>

#include "plan/cpu/strategies.hpp"

namespace samebits::detail {
namespace {

// Bins, and the eight hash slots of each element, are numbered in 31 bits.
constexpr int64_t most_elements = 1 << 28;

bool can_run(const job& work) {
  // It first writes every bin as empty, which must not be an error in a bin that is not.
  const bool empty_bins_fit = work.finish.keeps() || work.finish.out.empty.fits;
  return empty_bins_fit && work.bins() <= INT32_MAX && work.shape.elements() <= most_elements;
}

void size(cpu_plan& plan, const job& work, const cpu_tuning& /*tuning*/) {
  plan.table_bins = std::min(work.bins(), work.shape.elements());
}

int64_t scratch_bytes(const job& work, const cpu_plan& plan) {
  if (deposits_each(work)) return 0;
  const int64_t staged_results = work.finish.adds_to_old() ? int64_t{sizeof(uint64_t)} * plan.table_bins : 0;
  return table_bytes(work, plan) + staged_results +
         int64_t{sizeof(uint32_t)} * (hash_slots(plan) + plan.table_bins);
}

}  // namespace

const cpu_strategy cpu_sparse_bins{can_run, size, scratch_bytes};

}  // namespace samebits::detail
