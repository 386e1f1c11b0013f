// Groups depend on their index alone, so that those made once serve rows of any width.
#include "plan/gpu/planner.hpp"
#include "plan/gpu/strategies.hpp"

namespace samebits::detail {

grouping_plan size_groups(int64_t length, int64_t size, const gpu_facts& facts, const gpu_tuning& tuning) {
  grouping_plan plan;
  const int64_t items = std::max(length, size / tuning.grouping_keys_per_thread);
  plan.blocks = std::clamp<int64_t>(divide_up(items, tuning.grouping_slices_per_block), 1,
                                    std::min(facts.multiprocessors, max_block_threads));
  plan.is_cluster = facts.has_clusters && plan.blocks <= tuning.cluster_blocks * tuning.cluster_overload;
  if (plan.is_cluster) plan.blocks = std::min(plan.blocks, tuning.cluster_blocks);
  const int64_t bytes = word_bytes * (size + 1) + length * int64_t{sizeof(std::uint16_t)};
  if (length > 0 && length <= most_one_block_slices && size <= most_one_block_keys &&
      length + size <= tuning.one_block_items && bytes <= facts.shared_bytes - static_shared_bytes) {
    plan.blocks = 1;
    plan.one_block_bytes = static_cast<int>(bytes);
  }
  plan.most_range_slices = static_cast<uint32_t>(tuning.most_range_slices);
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
  plan.runs = scratch.take(word_bytes * plan.blocks * plan.blocks);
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
