#include "cpu/tables/fill_ranges.hpp"

#include <algorithm>

#include "core/read_element.hpp"
#include "cpu/runtime/threads.hpp"
#include "cpu/tables/finish_entries.hpp"

namespace samebits::detail::cpu {
namespace {

constexpr int64_t entries_per_piece = 1 << 11;

}  // namespace

range_filler::range_filler(const job& work, const cpu_plan& plan)
    : work_(work), plan_(plan), format_(format_for(work)) {
  tables_.reserve(plan.threads);
  for (int worker = 0; worker < plan.threads; ++worker) tables_.emplace_back(work, format_, plan);
}

void range_filler::fill_alone(const bin_ranges& ranges, int64_t range, thread_table& table) const {
  if (!may_finish(work_.finish.fault)) return;
  table.reset(ranges.bins(range));
  ranges.add(range, {}, table);
  const thread_table* const filled = &table;
  if (may_finish(work_.finish.fault)) finish_entries(work_, format_, {&filled, 1}, 0, table.bins().count);
}

void range_filler::fill_together(const bin_ranges& ranges, int64_t range) {
  if (!may_finish(work_.finish.fault)) return;
  const bin_span bins = ranges.bins(range);
  const int64_t elements = ranges.elements(range);
  // Each thread clears a whole table, which its share of the elements must pay for.
  const auto threads = static_cast<int>(std::clamp<int64_t>(elements / bins.count, 1, plan_.threads));
  const int64_t parts = divide_up(elements, plan_.piece_elements);
  std::vector<const thread_table*> filled(threads);
  for_each_piece(threads, parts, [&](int worker, int64_t part) {
    if (filled[worker] == nullptr) {
      tables_[worker].reset(bins);
      filled[worker] = &tables_[worker];
    }
    ranges.add(range, {part, parts}, tables_[worker]);
  });
  if (!may_finish(work_.finish.fault)) return;
  std::erase(filled, nullptr);
  for_each_span(plan_.threads, bins.count, entries_per_piece,
                [&](int /*worker*/, int64_t first, int64_t end) {
                  finish_entries(work_, format_, filled, first, end);
                });
}

void range_filler::run(const bin_ranges& ranges) {
  int64_t most_alone = INT64_MAX;
  if (plan_.threads > 1) {
    int64_t effort = 0;
    for (int64_t range = 0; range < ranges.count(); ++range)
      effort += smaller(ranges.elements(range) + ranges.bins(range).count, INT64_MAX - effort);
    most_alone = larger(effort / (4 * plan_.threads), plan_.piece_elements);
    for (int64_t range = 0; range < ranges.count(); ++range) {
      if (ranges.elements(range) > most_alone) fill_together(ranges, range);
    }
  }
  for_each_piece(plan_.threads, ranges.count(), [&](int worker, int64_t range) {
    if (ranges.elements(range) <= most_alone) fill_alone(ranges, range, tables_[worker]);
  });
}

}  // namespace samebits::detail::cpu
