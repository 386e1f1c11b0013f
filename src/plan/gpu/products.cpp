#include "plan/gpu/products.hpp"

#include "core/scratch_limit.hpp"
#include "plan/gpu/strategies.hpp"

namespace samebits::detail {
namespace {

constexpr gpu_product_tuning tuned;

bool is_dense_line(const product_job& given) {
  const auto loads_vectors = [&](const column& numbers) {
    return numbers.dense && numbers.type == given.values().type && lies_on(numbers.data, vector_bytes);
  };
  const job& work = given.work;
  return work.keys.kind == key_kind::none && work.shape.is_line() && !work.terms.skip_nan &&
         work.shape.length >= tuned.least_line_elements && is_float(given.values().type) &&
         loads_vectors(given.values()) && loads_vectors(given.factors());
}

void choose_loader(const product_job& given, product_gather_plan& plan) {
  const job& work = given.work;
  const column& values = given.values();
  if (is_spread(work.finish.kind) && !given.weights.present && !work.terms.gather.slices.present &&
      work.finish.only_stores() && has_plain_rows(work, 1))
    plan.loader = product_loader::spreads;
  if (is_dense_line(given)) plan.loader = product_loader::line;
  if (work.keys.kind != key_kind::index || !given.weights_per_slice || given.sums_factors ||
      !given.is_narrow())
    return;
  const int64_t bytes = 4 * size_of(values.type);
  const bool has_vectors = values.simple && values.steps[2] == size_of(values.type) &&
                           work.shape.inner % 4 == 0 && lies_on(values.data, bytes) &&
                           (values.steps[0] | values.steps[1]) % bytes == 0;
  plan.width = has_vectors && has_plain_rows(work, 4) ? 4 : 1;
  if (has_plain_rows(work, plan.width)) plan.loader = product_loader::weighted_slices;
}

// Enough for ordinary data of any scale. Other digits go straight to the table.
int sampled_limbs(int precision) { return divide_up(precision + 44, limb_bits) + (precision > 24 ? 1 : 0); }

int precision_of(dtype type) {
  return is_float(type) ? (type == dtype::float64 ? 53 : 24) : 8 * size_of(type);
}

exact_bins_plan plan_exact_bins(const product_job& given, const gpu_planning& planning, int64_t bins) {
  exact_bins_plan plan;
  const int factor_bits = precision_of(given.factors().type);
  plan.factor_limbs = given.sums_factors ? sampled_limbs(factor_bits) : 0;
  plan.product_limbs = sampled_limbs(factor_bits + precision_of(given.values().type));
  const int64_t bin_bytes = int64_t{word_bytes} * (1 + plan.factor_limbs + plan.product_limbs);
  const int64_t room = (planning.shared_room() - static_shared_bytes) / bin_bytes;
  if (const int64_t slices = divide_up(bins, room); slices <= tuned.most_exact_slices) {
    plan.slices = static_cast<int>(slices);
    plan.slice_bins = static_cast<int>(divide_up(bins, slices));
    const int64_t copies = std::min(planning.tuning.copies_bytes / bin_bytes, room) / plan.slice_bins;
    plan.copy_shift = std::min(floor_log2(copies), floor_log2(warp_lanes));
    plan.launch.shared_bytes = static_cast<int>(bin_bytes * plan.slice_bins << plan.copy_shift);
  }
  const int64_t turns = std::max(plan.slices, 1);
  const int64_t wanted = divide_up(planning.elements, plan.launch.threads * tuned.exact_elements_per_thread);
  plan.launch.blocks = turns * std::max(std::min(wanted, planning.facts.multiprocessors / turns),
                                        divide_up(planning.elements, max_block_elements));
  return plan;
}

bool plan_segments(const product_job& given, const gpu_planning& planning, gpu_product_plan& whole) {
  const job& work = given.work;
  const job_shape& shape = work.shape;
  if (std::max({shape.length, planning.bins, work.terms.gather.limit}) >= INT32_MAX) return false;
  product_gather_plan& plan = whole.gather;
  choose_loader(given, plan);
  const int64_t columns = shape.inner / plan.width;
  const int64_t resident_blocks = planning.facts.multiprocessors * tuned.blocks_per_multiprocessor;
  plan.tile_shift = std::min(ceil_log2(columns), floor_log2(warp_lanes));
  plan.merge_shift = std::min(ceil_log2(shape.inner), 2);
  const int lane_shift =
      columns >= tuned.columns_without_lanes
          ? 0
          : std::min(floor_log2(shape.length / work.keys.size / tuned.least_slices_per_lane),
                     floor_log2(warp_lanes));
  if (!plan_short_segments(planning, plan.width, lane_shift, shape.length, plan.short_segments)) return false;
  const int64_t tiles = shape.outer * divide_up(columns, int64_t{1} << plan.tile_shift);

  scratch_layout scratch;
  int64_t pieces = 0;
  if (const key_groups* const ready = work.keys.groups; ready != nullptr) {
    pieces = ready->summary.pieces;
    plan.slots = ready->summary.slots;
  } else if (work.keys.kind == key_kind::index) {
    whole.grouping = size_groups(shape.length, work.keys.size, planning.facts, planning.tuning);
    lay_out_groups(shape.length, work.keys.size, whole.grouping, scratch, scratch);
    pieces = whole.grouping.most_pieces;
    plan.slots = whole.grouping.most_slots;
  } else if (const bool fills_gpu = plan.short_segments.blocks(product_threads) >= resident_blocks;
             shape.length >> lane_shift > (fills_gpu ? tuned.longest_lane : tuned.longest_lonely_lane)) {
    const int64_t least = plan.loader == product_loader::line
                              ? tuned.line_elements_per_block
                              : (product_threads >> plan.tile_shift) * tuned.longest_lonely_lane;
    const int64_t wanted = std::max<int64_t>(1, std::min(resident_blocks / tiles, shape.length / least));
    plan.piece_slices = static_cast<uint32_t>(divide_up(shape.length, wanted));
    pieces = divide_up<int64_t>(shape.length, plan.piece_slices);
    plan.slots = pieces > 1 ? static_cast<uint32_t>(pieces) : 0;
    plan.short_segments.items = 0;
  }
  if (plan.loader == product_loader::line && plan.slots == 0) plan.loader = product_loader::any;
  plan.piece_blocks = static_cast<uint32_t>(std::min(pieces * tiles, 4 * resident_blocks));
  if (work.keys.kind == key_kind::index)
    plan.threads = static_cast<int>(planning.tuning.gather_block_threads);
  plan.blocks = plan.piece_blocks + plan.short_segments.blocks(plan.threads);

  if (plan.loader == product_loader::weighted_slices || work.terms.gather.slices.present)
    whole.listed_slices = scratch.take(weighted_slice_bytes * shape.length);
  if (plan.slots > 0) {
    const bool has_keys = work.keys.kind == key_kind::index;
    const int64_t merged_tiles = shape.outer * divide_up(shape.inner, int64_t{1} << plan.merge_shift);
    plan.merge_blocks = std::min((has_keys ? pieces : 1) * merged_tiles, 2 * resident_blocks);
    whole.partial_totals = scratch.take(partial_product_bytes * plan.slots * shape.outer * shape.inner);
    if (!has_keys && planning.bins <= tuned.most_open_bins) {
      whole.open_bins = scratch.take(word_bytes * planning.bins);
      whole.tables = scratch.take(given.table_bytes(planning.bins));
      whole.exact = plan_exact_bins(given, planning, planning.bins);
    }
  }
  whole.scratch_bytes = scratch.bytes == scratch_layout{}.bytes ? 0 : scratch.bytes;
  return whole.scratch_bytes <= planning.scratch_limit;
}

// A bin is one row of limbs: its sum, and above that the sum of its squares.
bool plan_partition_of_squares(const product_job& given, const gpu_planning& planning,
                               gpu_product_plan& whole) {
  if (given.weights.present || !is_float(given.values().type) || given.work.keys.kind != key_kind::index)
    return false;
  const job summing = given.as_sum();
  gpu_tuning tuning = planning.tuning;
  tuning.float32_sampled_limbs = tuned.float32_part_limbs;
  tuning.wide_sampled_limbs = tuned.float64_part_limbs;
  gpu_planning of_parts{summing, planning.facts, tuning, planning.scratch_limit};
  of_parts.table.window.count = given.factor_layout().window.count + given.product_layout().window.count;
  scratch_layout scratch;
  whole.method = product_method::partition;
  if (!plan_partition(of_parts, whole.partition, scratch)) return false;
  whole.scratch_bytes = scratch.bytes;
  return scratch.bytes <= std::min(planning.scratch_limit, planning.promised_scratch());
}

// Grouping costs more than limbs in shared memory do, if narrow rows are many.
strategy best_strategy(const product_job& given, const gpu_planning& planning) {
  const job& work = given.work;
  if (work.keys.kind != key_kind::index || work.keys.groups != nullptr ||
      work.shape.outer * work.shape.inner >= tuned.exact_row_elements ||
      planning.elements < tuned.least_exact_elements)
    return strategy::segments;
  const int slices = plan_exact_bins(given, planning, planning.bins).slices;
  const bool has_full_bins = planning.elements >= planning.bins * tuned.exact_elements_per_bin;
  const bool partitions = work.shape.is_line() && !work.terms.gather.slices.present &&
                          !given.weights.present && is_float(given.values().type) &&
                          planning.elements >= tuned.least_partitioned_elements;
  if (slices > 0 && has_full_bins && (slices == 1 || !partitions)) return strategy::private_bins;
  return partitions ? strategy::partition : strategy::segments;
}

}  // namespace

gpu_product_plan plan_products_for_gpu(const product_job& given, const gpu_facts& facts,
                                       const gpu_tuning& tuning, const plan_request& request) {
  const gpu_planning planning{given.work, facts, tuning, request.scratch_limit};
  const bool keeps = given.work.finish.keeps();
  const bool is_forced = request.forced == strategy::private_bins || request.forced == strategy::direct ||
                         request.forced == strategy::segments || request.forced == strategy::partition;
  const strategy wanted = is_forced ? request.forced : best_strategy(given, planning);
  if (gpu_product_plan plan;
      !keeps && wanted == strategy::partition && plan_partition_of_squares(given, planning, plan))
    return plan;
  const bool gathers = wanted == strategy::segments || wanted == strategy::partition;
  if (gpu_product_plan plan; !keeps && gathers && plan_segments(given, planning, plan)) return plan;

  gpu_product_plan plan{.method = product_method::exact_bins, .bins_per_pass = planning.bins};
  if (!keeps) {
    const int64_t room = std::min(request.scratch_limit, planning.promised_scratch() / 2);
    plan.bins_per_pass = std::min(planning.bins, room / given.table_bytes(1));
    if (const int64_t least = std::min<int64_t>(planning.bins, product_threads); plan.bins_per_pass < least)
      throw over_scratch_limit(given.table_bytes(least), request.scratch_limit);
    plan.scratch_bytes = given.table_bytes(plan.bins_per_pass);
  }
  plan.exact = plan_exact_bins(given, planning, plan.bins_per_pass);
  if (request.forced == strategy::direct) plan.exact = {{plan.exact.launch.blocks}};
  return plan;
}

}  // namespace samebits::detail
