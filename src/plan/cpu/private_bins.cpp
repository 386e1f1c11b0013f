// A table for each thread, which the other strategies also fill.
#include <algorithm>

#include "plan/cpu/strategies.hpp"

namespace samebits::detail {
namespace {

constexpr int64_t word_bytes = sizeof(uint64_t);
// The spare entry, and the rounding up to cache lines.
constexpr int64_t padding_entries = 16;

void size(cpu_plan& plan, const job& work, const cpu_tuning& tuning) {
  plan.table_bins = std::min(work.bins(), most_private_bins(work, tuning));
  // Each thread clears and merges a whole table, which its share of the elements must pay for.
  plan.threads =
      static_cast<int>(std::clamp<int64_t>(work.shape.elements() / plan.table_bins, 1, plan.threads));
  add_table_copies(plan, work, tuning);
}

}  // namespace

const cpu_strategy cpu_private_bins{
    [](const job& /*work*/) { return true; }, size,
    [](const job& work, const cpu_plan& plan) { return plan.threads * table_bytes(work, plan); }};

int64_t bins_within(int64_t bytes, const job& work) {
  const job_total& total = work.total;
  const bool has_two_digits =
      total.kind == total_kind::float64_sum ||
      (total.kind == total_kind::integer_sum && size_of(work.terms.values.type) == word_bytes);
  const int64_t words =
      work.multiplies() ? product_entry_words(work) : (has_two_digits ? 2 : 1) + (total.counted ? 1 : 0);
  return std::max<int64_t>(1, bytes / (words * word_bytes));
}

int64_t most_private_bins(const job& work, const cpu_tuning& tuning) {
  return bins_within(work.multiplies() ? tuning.private_product_table_bytes : tuning.private_table_bytes,
                     work);
}

int64_t table_bytes(const job& work, const cpu_plan& plan) {
  const int64_t entry = work.multiplies()       ? product_entry_words(work)
                        : sums(work.total.kind) ? max_entry_digits
                                                : 1;
  // One more word covers an entry's count, the mark of an open bin, or the slack after a table of counts.
  const int64_t words = plan.table_copies * (entry + 1) + spill_words(work);
  const int64_t spill_number = spill_words(work) > 0 ? sizeof(uint32_t) : 0;
  return (plan.table_bins + padding_entries) * (word_bytes * words + spill_number);
}

void add_table_copies(cpu_plan& plan, const job& work, const cpu_tuning& tuning) {
  if (plan.table_bins * max_table_copies <= bins_within(tuning.copied_table_bytes, work) &&
      work.shape.elements() / work.bins() >= tuning.elements_per_copied_bin && work.shape.inner == 1 &&
      !work.multiplies()) {
    plan.table_copies = max_table_copies;
  }
}

}  // namespace samebits::detail
