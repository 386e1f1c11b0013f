// Groups depend on their index alone, so that those made once serve rows of any width.
#include "plan/gpu/planner.hpp"
#include "plan/gpu/strategies.hpp"

namespace samebits::detail {
namespace {

// A power of two, with a thread for each of `others`.
int threads_for(int64_t tile_slices, int64_t others, const gpu_tuning& tuning) {
  const int64_t wanted =
      std::max({divide_up<int64_t>(tile_slices * max_block_threads, most_tile_slices), others,
                tuning.least_grouping_threads, int64_t{most_cluster_blocks} * most_cluster_blocks});
  return static_cast<int>(std::min<int64_t>(int64_t{1} << ceil_log2(wanted), max_block_threads));
}

launch_shape tables_for(int64_t length, int64_t size, const gpu_facts& facts, const gpu_tuning& tuning) {
  const int64_t blocks =
      std::min(divide_up(std::max(length, size), tuning.grouping_slices_per_block),
               facts.has_clusters ? std::min<int64_t>(tuning.cluster_blocks, most_cluster_blocks) : 1);
  const int64_t bytes = round_up<int64_t>(word_bytes * (size + 1), vector_bytes);
  if (length == 0 || length > blocks * std::min<int64_t>(tuning.table_slices, most_tile_slices) ||
      size > tuning.table_keys || bytes > facts.shared_bytes - static_shared_bytes)
    return {};
  return {blocks, threads_for(divide_up(length, blocks), size / blocks + 1, tuning), static_cast<int>(bytes)};
}

// Every block has as many ranges as it takes for their keys, and usually their slices, to fit shared memory.
void size_ranges(int64_t length, int64_t size, const gpu_facts& facts, const gpu_tuning& tuning,
                 grouping_plan& plan) {
  const int64_t room =
      std::clamp<int64_t>((facts.shared_bytes - static_shared_bytes - grouping_shared_bytes) / word_bytes, 1,
                          tuning.staged_slices);
  const int64_t expected = length + length * tuning.spare_staged_percent / 100;
  const int64_t needed = std::max(divide_up<int64_t>(size + 1, most_range_keys), divide_up(expected, room));
  const int64_t keys = divide_up(size + 1, std::min<int64_t>(round_up(needed, plan.blocks), most_ranges));
  if (keys > most_range_keys) return;
  plan.range_keys = fast_divisor(keys);
  plan.ranges = static_cast<uint32_t>(divide_up(size + 1, keys));
  plan.staged_slices = static_cast<uint32_t>(std::min(room, divide_up<int64_t>(expected, plan.ranges)));
  plan.most_range_slices =
      static_cast<uint32_t>(std::max(tuning.most_range_slices, length / tuning.tickets_per_range_slice));
}

}  // namespace

grouping_plan size_groups(int64_t length, int64_t size, const gpu_facts& facts, const gpu_tuning& tuning) {
  grouping_plan plan;
  const int64_t items = std::max(length, size / tuning.grouping_keys_per_thread);
  plan.blocks = std::clamp<int64_t>(divide_up(items, tuning.grouping_slices_per_block), 1,
                                    std::min(facts.multiprocessors, max_block_threads));
  plan.is_cluster = facts.has_clusters && plan.blocks <= tuning.cluster_blocks * tuning.cluster_overload;
  if (plan.is_cluster) plan.blocks = std::min(plan.blocks, tuning.cluster_blocks);
  plan.tables = tables_for(length, size, facts, tuning);
  plan.tile_slices =
      static_cast<uint32_t>(std::clamp<int64_t>(round_up<int64_t>(divide_up(length, plan.blocks), warp_lanes),
                                                1, std::min<int64_t>(tuning.tile_slices, most_tile_slices)));
  plan.tiles = static_cast<uint32_t>(divide_up<int64_t>(length, plan.tile_slices));
  size_ranges(length, size, facts, tuning, plan);
  plan.threads = threads_for(plan.tile_slices,
                             std::max<int64_t>({plan.blocks, plan.ranges + 1, size / plan.blocks}), tuning);
  // One thread's segment should end well before the whole job does, but the usual one should count as short.
  const int64_t usual = tuning.short_limit_in_means * length / std::max<int64_t>(size, 1);
  const int64_t hidden =
      std::clamp(length / tuning.slices_per_short_slice, tuning.least_short_limit, tuning.hidden_short_limit);
  plan.short_limit =
      static_cast<uint32_t>(usual <= tuning.most_short_limit ? std::max(hidden, usual) : hidden);
  plan.piece_slices =
      static_cast<uint32_t>(std::max(tuning.least_piece_slices, length / tuning.most_pieces_of_a_segment));
  const int64_t cuts = length > plan.piece_slices ? length / plan.piece_slices : 0;
  plan.most_slots = static_cast<uint32_t>(2 * cuts);
  plan.most_pieces = static_cast<uint32_t>(std::min(size, length / (plan.short_limit + 1)) + cuts);
  return plan;
}

void lay_out_groups(int64_t length, int64_t size, grouping_plan& plan, scratch_layout& lasting,
                    scratch_layout& scratch) {
  plan.summary = lasting.take(sizeof(group_summary));
  plan.keys = lasting.take(word_bytes * length);
  plan.starts = lasting.take(word_bytes * (size + 1));
  plan.order = lasting.take(word_bytes * length);
  plan.pieces = lasting.take(int64_t{sizeof(segment_piece)} * plan.most_pieces);
  plan.tickets = scratch.take(word_bytes * length);
  plan.range_sizes = scratch.take(word_bytes * plan.blocks);
  plan.runs = scratch.take(word_bytes * int64_t{plan.ranges} * plan.tiles);
  plan.votes = scratch.take(word_bytes * plan.blocks * 2);
}

lasting_groups_plan plan_groups(int64_t length, int64_t size, const gpu_facts& facts,
                                const gpu_tuning& tuning) {
  grouping_plan plan = size_groups(length, size, facts, tuning);
  scratch_layout lasting;
  scratch_layout scratch;
  lay_out_groups(length, size, plan, lasting, scratch);
  return {plan, lasting.bytes, scratch.bytes};
}

}  // namespace samebits::detail
