#include "plan/gpu/strategies.hpp"

namespace samebits::detail {
namespace {

// A moved element names its bin, and a run its place in a tile, in 16 bits. One key stands for none.
constexpr int key_bytes = sizeof(std::uint16_t);
constexpr int widest_part_shift = 15;
// A cursor, a size and two tiles.
constexpr int split_bytes_per_part = 4 * word_bytes;
// A warp for each of a multiprocessor's four schedulers.
constexpr int thread_step = 4 * warp_lanes;

int split_bytes(const gpu_planning& given, int threads, int parts) {
  return threads * elements_per_split_thread * (key_bytes + given.value_bytes) +
         split_bytes_per_part * (parts + 1);
}

// Two words for each thread, and four more, list the runs that a block is reading back.
int run_list_bytes(int blocks_per_multiprocessor) {
  return word_bytes * (2 * max_block_threads / blocks_per_multiprocessor + 4);
}

// A part holds whole totals, so it has a limb more than the sampled ones.
int64_t usual_bin_bytes(const gpu_planning& given) {
  return given.shared_bin_bytes(std::min(given.full_range(), given.sampled_limbs() + 1));
}

int widest_part(const gpu_planning& given, int blocks_per_multiprocessor) {
  const int room = given.shared_room(blocks_per_multiprocessor) - run_list_bytes(blocks_per_multiprocessor);
  return std::min(widest_part_shift, floor_log2(room / usual_bin_bytes(given)));
}

void plan_fill(const gpu_planning& given, partition_plan& plan) {
  const gpu_tuning& tuning = given.tuning;
  const int64_t wanted_parts = given.is_count() ? tuning.count_parts : tuning.value_parts;
  const int wanted_shift = ceil_log2(std::max<int64_t>(warp_lanes, divide_up(given.bins, wanted_parts)));
  const int shared_by_two = widest_part(given, 2);
  const bool many = given.bins > tuning.many_parts << shared_by_two;
  const int blocks = many || (given.is_count() && wanted_shift > shared_by_two) ? 1 : 2;
  plan.part_shift = std::min(wanted_shift, widest_part(given, blocks));

  // A window that the data makes wider than planned fits too, at the price of reading a part several times.
  const int64_t widest = int64_t{given.shared_bin_bytes(given.flagged_full_range())} << plan.part_shift;
  const int64_t roomy =
      std::max(usual_bin_bytes(given) << plan.part_shift, std::min(widest, tuning.fill_bytes / blocks));
  plan.fill = {int64_t{blocks} * given.facts.multiprocessors, max_block_threads / blocks,
               static_cast<int>(std::min<int64_t>(run_list_bytes(blocks) + roomy + spare_bin_bytes,
                                                  given.shared_room(blocks)))};
}

void plan_split(const gpu_planning& given, partition_plan& plan, int parts) {
  const int most_threads = most_split_threads(given.value_bytes);
  int threads = std::min<int>(given.tuning.split_threads, most_threads);
  while (split_bytes(given, threads, parts) > given.shared_room()) threads -= thread_step;
  const int bytes = split_bytes(given, threads, parts);
  const int resident = std::clamp(given.shared_room() / (bytes + driver_shared_bytes + static_shared_bytes),
                                  1, most_threads / threads);
  plan.split = {1, threads, bytes};
  plan.tiles = divide_up<int64_t>(given.elements, plan.tile());
  plan.split.blocks = std::max(std::min<int64_t>(plan.tiles, int64_t{resident} * given.facts.multiprocessors),
                               divide_up(given.elements, max_block_elements));
}

void plan_hot_parts(const gpu_planning& given, partition_plan& plan, int parts) {
  const gpu_tuning& tuning = given.tuning;
  plan.slot_bytes = given.table.bytes_per_bin() << plan.part_shift;
  const int64_t even_share =
      divide_up(given.elements, tuning.chunks_per_multiprocessor * given.facts.multiprocessors);
  // A chunk both clears and merges each of its bins.
  const int64_t worthwhile = int64_t{2} << plan.part_shift;
  plan.chunk_elements =
      std::min(std::max({even_share, int64_t{plan.tile()}, worthwhile}), max_block_elements);
  const int64_t slot_room = tuning.free_scratch_bytes + tuning.slot_bytes_per_element * given.elements;
  const int64_t affordable = std::max<int64_t>(1, slot_room / plan.slot_bytes);
  plan.cut_from =
      std::max(plan.chunk_elements * tuning.cut_from_percent / 100, given.elements / (affordable + 1) + 1);
  plan.slots = static_cast<int>(std::min<int64_t>(parts, given.elements / plan.cut_from));
}

}  // namespace

bool plan_partition(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch) {
  const job& work = given.work;
  // Of products, only the squares of floats have a part, and it cannot keep them.
  if (work.multiplies() && (work.has_weights() || !is_float(work.terms.values.type) || work.finish.keeps()))
    return false;
  partition_plan& plan = whole.partition;
  plan_fill(given, plan);
  const int64_t countable_parts =
      given.shared_room() / (given.tuning.part_words_share * split_bytes_per_part);
  whole.bins_per_pass =
      std::min(given.bins, int64_t{std::min(max_parts, 1 << floor_log2(countable_parts))} << plan.part_shift);
  const auto parts = static_cast<int>(divide_up(whole.bins_per_pass, int64_t{1} << plan.part_shift));
  plan_split(given, plan, parts);
  plan_hot_parts(given, plan, parts);

  const int64_t moved = plan.tiles * plan.tile();
  plan.state = scratch.take(sizeof(partition_state));
  plan.chunks =
      scratch.take(int64_t{sizeof(part_chunk)} * (given.elements / plan.chunk_elements + plan.slots));
  plan.slot_parts = scratch.take(int64_t{sizeof(int)} * plan.slots);
  plan.slot_tables = scratch.take(plan.slots * plan.slot_bytes);
  plan.offsets = scratch.take(key_bytes * plan.tiles * (parts + 1));
  plan.keys = scratch.take(key_bytes * moved);
  plan.values = scratch.take(given.value_bytes * moved);
  return true;
}

}  // namespace samebits::detail
