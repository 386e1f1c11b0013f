#include "cpu/tables/fill_ranges.hpp"

#include <algorithm>
#include <atomic>

#include "core/read_element.hpp"
#include "cpu/runtime/threads.hpp"

namespace samebits::detail::cpu {
namespace {

constexpr int64_t entries_per_piece = 1 << 11;

}  // namespace

range_filler::range_filler(const job& work, const cpu_plan& plan)
    : work_(work), plan_(plan), format_(format_for(work)) {
  tables_.reserve(plan.threads);
  for (int worker = 0; worker < plan.threads; ++worker) tables_.emplace_back(work, format_, plan);
}

filled_tables range_filler::filled(std::span<thread_table* const> tables) const {
  return {work_.finish, work_.total, format_, tables, {tables[0]->bins().first}};
}

void range_filler::fill_alone(const bin_ranges& ranges, int64_t range, thread_table& table) const {
  if (!may_finish(work_.finish.fault) || (work_.finish.adds_to_old() && ranges.elements(range) == 0)) return;
  table.reset(ranges.bins(range));
  ranges.add(range, {}, table);
  thread_table* const tables[] = {&table};
  if (!may_finish(work_.finish.fault) || !finish_entries(filled(tables), 0, table.bins().count)) return;
  table.add_only_to(table.open_entries());
  ranges.add(range, {}, table);
  finish_open_entries(filled(tables), 0, table.bins().count);
}

void range_filler::fill_together(const bin_ranges& ranges, int64_t range) {
  if (!may_finish(work_.finish.fault)) return;
  const bin_span bins = ranges.bins(range);
  const int64_t elements = ranges.elements(range);
  // Each thread clears a whole table, which its share of the elements must pay for.
  const auto threads = static_cast<int>(std::clamp<int64_t>(elements / bins.count, 1, plan_.threads));
  const int64_t parts = divide_up(elements, plan_.piece_elements);
  std::vector<thread_table*> used(threads);
  for_each_piece(threads, parts, [&](int worker, int64_t part) {
    if (used[worker] == nullptr) {
      tables_[worker].reset(bins);
      used[worker] = &tables_[worker];
    }
    ranges.add(range, {part, parts}, tables_[worker]);
  });
  if (!may_finish(work_.finish.fault)) return;
  std::erase(used, nullptr);
  std::atomic<bool> any_open = false;
  for_each_span(plan_.threads, bins.count, entries_per_piece,
                [&](int /*worker*/, int64_t first, int64_t end) {
                  if (finish_entries(filled(used), first, end)) any_open = true;
                });
  if (!any_open) return;

  for (thread_table* table : used) table->add_only_to(used[0]->open_entries());
  for_each_piece(static_cast<int>(used.size()), parts, [&](int worker, int64_t part) {
    ranges.add(range, {part, parts}, *used[worker]);
  });
  for_each_span(
      plan_.threads, bins.count, entries_per_piece,
      [&](int /*worker*/, int64_t first, int64_t end) { finish_open_entries(filled(used), first, end); });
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
