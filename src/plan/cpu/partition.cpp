#include <algorithm>
#include <bit>

#include "plan/cpu/strategies.hpp"

namespace samebits::detail {
namespace {

// A moved element names its entry in 16 bits.
using moved_entry = std::uint16_t;
constexpr uint64_t most_table_bins = uint64_t{1} << (8 * sizeof(moved_entry));

void size(cpu_plan& plan, const job& work, const cpu_tuning& tuning) {
  const auto cached = std::bit_floor<uint64_t>(bins_within(tuning.partition_table_bytes, work));
  const auto for_one_pass = std::bit_ceil<uint64_t>(divide_up(work.bins(), tuning.partition_ranges));
  plan.table_bins = static_cast<int64_t>(
      std::min({std::max(cached, for_one_pass), std::bit_ceil<uint64_t>(work.bins()), most_table_bins}));
  plan.pass_bins =
      plan.table_bins * std::min(divide_up(work.bins(), plan.table_bins), tuning.partition_ranges);
  plan.piece_elements = std::min(tuning.partition_tile_elements, work.shape.elements());
  add_table_copies(plan, work, tuning);
}

int64_t scratch_bytes(const job& work, const cpu_plan& plan) {
  constexpr int64_t number = sizeof(uint32_t);
  constexpr int64_t offset = sizeof(int64_t);
  const box_grid batches(work.shape, batch_elements);
  const int64_t ranges = plan.pass_bins / plan.table_bins + 2;
  const int64_t tiles = divide_up(batches.count(), batches_per_piece(batches, plan));
  const int64_t term_bytes = value_bytes(work) + weight_bytes(work);

  // A byte more for each element covers the list of a tile's batches.
  const int64_t sorter =
      (plan.piece_elements + batch_elements) * (number + term_bytes + 1) + 2 * offset * ranges;
  const int64_t moved = work.shape.elements() * (int64_t{sizeof(moved_entry)} + term_bytes);
  const int64_t runs = tiles * (number * ranges + offset);
  const int64_t unmoved = (number + offset) * batches.count() + 3 * offset * ranges;
  return plan.threads * (table_bytes(work, plan) + sorter) + moved + runs + unmoved;
}

}  // namespace

const cpu_strategy cpu_partition{[](const job& /*work*/) { return true; }, size, scratch_bytes};

}  // namespace samebits::detail
