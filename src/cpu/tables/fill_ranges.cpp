#include "cpu/tables/fill_ranges.hpp"

#include <algorithm>

namespace samebits::detail::cpu {

range_filler::range_filler(const job& work, const cpu_plan& plan)
    : work_(work), plan_(plan), tables_(plan.threads), used_(plan.threads) {
  const std::optional<sum_window> window = fit_window(work);
  for (auto& table : tables_) table = make_table(work, plan, window);
}

void range_filler::fill(const bin_ranges& ranges, int64_t range, int first_table, int threads) {
  const bin_range bins = ranges.bins(range);
  const int64_t elements = ranges.elements(range);
  if (!may_finish(work_.finish.fault) || (work_.finish.adds_to_old() && elements == 0)) return;
  // Each thread clears a whole table, which its share of the elements must pay for.
  const auto adding = static_cast<int>(std::clamp<int64_t>(elements / bins.count, 1, threads));
  const int64_t parts = adding > 1 ? divide_up(elements, plan_.piece_elements) : 1;
  std::span<thread_table*> used(&used_[first_table], adding);
  std::ranges::fill(used, nullptr);
  const auto add_elements = [&] {
    for_each_piece(static_cast<int>(used.size()), parts, [&](int worker, int64_t part) {
      if (used[worker] == nullptr) (used[worker] = tables_[first_table + worker].get())->reset(bins);
      ranges.add(range, {part, parts}, *used[worker]);
    });
  };
  add_elements();
  used = {used.begin(), std::remove(used.begin(), used.end(), nullptr)};
  if (may_finish(work_.finish.fault))
    thread_table::finish({work_.finish, used, {bins.first}}, bins.count, threads, std::cref(add_elements));
}

void range_filler::run(const bin_ranges& ranges) {
  int64_t most_alone = INT64_MAX;
  if (plan_.threads > 1) {
    int64_t effort = 0;
    for (int64_t range = 0; range < ranges.count(); ++range)
      effort += smaller(ranges.elements(range) + ranges.bins(range).count, INT64_MAX - effort);
    most_alone = larger(effort / (cpu_tuned.ranges_per_thread * plan_.threads), plan_.piece_elements);
    for (int64_t range = 0; range < ranges.count(); ++range) {
      if (ranges.elements(range) > most_alone) fill(ranges, range, 0, plan_.threads);
    }
  }
  for_each_piece(plan_.threads, ranges.count(), [&](int worker, int64_t range) {
    if (ranges.elements(range) <= most_alone) fill(ranges, range, worker, 1);
  });
}

}  // namespace samebits::detail::cpu
