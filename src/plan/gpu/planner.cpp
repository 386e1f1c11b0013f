#include "plan/gpu/planner.hpp"

#include <array>

#include "core/scratch_limit.hpp"
#include "plan/gpu/strategies.hpp"

namespace samebits::detail {
namespace {

// Kept totals are added to where they lie, and others in a table for each pass.
bool plan_direct_products(const gpu_planning& given, gpu_plan& plan, scratch_layout& scratch) {
  if (given.work.finish.keeps()) return true;
  plan.bins_per_pass = given.table_bins(given.promised_scratch() / 2, scratch);
  plan.direct.words = scratch.take(plan.bins_per_pass * given.table.bytes_per_bin());
  return true;
}

bool plan_strategy(const gpu_planning& given, gpu_plan& plan, scratch_layout& scratch) {
  if (given.work.has_wide_positions() && plan.method != strategy::segments) return false;
  if (given.work.multiplies()) {
    if (plan.method == strategy::direct) return plan_direct_products(given, plan, scratch);
    if (plan.method == strategy::partition) return plan_partition(given, plan, scratch);
    if (plan.method == strategy::single_block || plan.method == strategy::chains) return false;
  }
  if (plan.method == strategy::single_block) return plan_single_block(given, plan, scratch);
  if (plan.method == strategy::one_bin) return plan_one_bin(given, plan, scratch);
  // The others may read an element more than once, and so cannot store sums over it.
  if (given.work.pair_sums() != nullptr) return false;
  if (plan.method == strategy::private_bins) return plan_private_bins(given, plan, scratch);
  if (plan.method == strategy::partition) {
    if (!plan_partition(given, plan, scratch)) return false;
    plan_direct_for_local_keys(given, plan, scratch);
    return true;
  }
  if (plan.method == strategy::direct) return plan_direct(given, plan, scratch);
  if (plan.method == strategy::chains) return plan_chains(given, plan, scratch);
  return plan.method == strategy::segments && plan_segments(given, plan, scratch);
}

// The best of the two strategies that fill bins in shared memory.
strategy best_in_shared_memory(const gpu_planning& given, int64_t slices) {
  const gpu_tuning& tuning = given.tuning;
  const int64_t words = given.bins * given.shared_bin_bytes(given.sampled_limbs()) / word_bytes;
  if (words > tuning.cheap_merge_words && given.elements / tuning.short_input_per_word < words)
    return strategy::partition;
  return slices <= (given.is_count() ? tuning.count_slices : tuning.value_slices) ? strategy::private_bins
                                                                                  : strategy::partition;
}

// Direct, unless its atomics or its passes are too many.
strategy best_beside_direct(const gpu_planning& given, strategy in_shared_memory) {
  const job& work = given.work;
  const gpu_tuning& tuning = given.tuning;
  const bool counts = given.is_count() || work.finish.divides();
  if (work.shape.is_line()) {
    const bool counts_many = counts && !given.hashes_bins() &&
                             std::max(given.elements, given.bins) > tuning.counted_direct_scalars;
    return counts_many || given.elements > tuning.direct_scalars ? in_shared_memory : strategy::direct;
  }
  if (given.hashes_bins()) return strategy::direct;
  const int64_t words =
      digits_side_by_side(work.total.kind == total_kind::float64_sum) + (work.finish.divides() ? 1 : 0);
  const int64_t passes = divide_up(given.bins * words, given.cached_words());
  // A partition moves single elements, and is fast only for lines.
  if (!work.keys.index_per_slice)
    return given.elements > tuning.direct_scalars && passes > tuning.most_direct_passes ? in_shared_memory
                                                                                        : strategy::direct;
  const int64_t row = work.shape.outer * work.shape.inner;
  const int64_t enough = passes > 1 ? tuning.gathered_words_over_passes : tuning.gathered_row_words;
  return row >= tuning.least_gathered_row && row * words * passes >= enough ? strategy::segments
                                                                            : strategy::direct;
}

strategy best_with_keys(const gpu_planning& given, strategy in_shared_memory) {
  const job& work = given.work;
  const gpu_tuning& tuning = given.tuning;
  const int64_t row = work.shape.outer * work.shape.inner;
  const bool is_indexed = work.keys.kind == key_kind::index;
  const bool has_rows = is_indexed && work.keys.index_per_slice;
  if (!is_indexed) return in_shared_memory;
  const int64_t requests =
      given.elements / std::min(has_rows ? work.shape.inner : 1, tuning.words_per_request);
  const bool is_small = given.elements <= tuning.small_direct_elements;

  if (work.keys.groups != nullptr &&
      (row > 1 || work.keys.groups->summary.is_sorted != 0 || work.shape.length <= tuning.grouped_scalars))
    return strategy::segments;
  if (work.finish.adds_to_old() &&
      work.keys.size / tuning.hashed_bins_per_element >= work.shape.length * work.shape.inner)
    return strategy::direct;
  if (has_rows && row >= tuning.gathered_row_words) return is_small ? strategy::direct : strategy::segments;
  // Updates of a few cache lines would queue, and shared memory does not care.
  if (in_shared_memory == strategy::private_bins && requests > tuning.direct_requests_per_bin * given.bins)
    return in_shared_memory;
  if (in_shared_memory == strategy::private_bins && requests > tuning.direct_over_private_requests)
    return in_shared_memory;
  if (is_small && !work.shape.is_line()) return strategy::direct;
  return best_beside_direct(given, in_shared_memory);
}

// For lines with an index each, whose bins mostly take one element or none, and whose blocks fill the GPU.
bool suits_chains(const gpu_planning& given) {
  const job& work = given.work;
  const int64_t blocks = work.shape.outer * divide_up(work.keys.size, given.tuning.chained_bins);
  const bool skips_most_bins = work.finish.adds_to_old() && given.hashes_bins();
  return work.keys.kind == key_kind::index && !work.keys.index_per_slice && !skips_most_bins &&
         work.keys.size >= std::max(work.shape.length, given.tuning.least_chained_bins) &&
         blocks >= given.facts.multiprocessors / 2;
}

// Segments needs the least arithmetic for a product. But where narrow rows are many, grouping them costs more
// than exact limbs in shared memory do.
strategy best_for_products(const gpu_planning& given, int64_t slices) {
  const job& work = given.work;
  const gpu_tuning& tuning = given.tuning;
  if (work.keys.kind == key_kind::none && given.elements >= 2 * tuning.line_products_per_block)
    return strategy::one_bin;
  if (work.keys.kind != key_kind::index || work.keys.groups != nullptr ||
      work.shape.outer * work.shape.inner >= tuning.gathered_product_row ||
      given.elements < tuning.least_private_products)
    return strategy::segments;
  const bool has_full_bins = given.elements >= given.bins * tuning.products_per_private_bin;
  const bool partitions = work.shape.is_line() && !work.terms.gather.slices.present && !work.has_weights() &&
                          is_float(work.terms.values.type) &&
                          given.elements >= tuning.least_partitioned_products;
  if (has_full_bins && slices <= (partitions ? 1 : tuning.product_slices)) return strategy::private_bins;
  return partitions ? strategy::partition : strategy::segments;
}

// The strategies to try, best first. Private bins come last: they make do with little scratch, by passing
// over the input again and again.
std::array<strategy, 7> preferences(const gpu_planning& given) {
  const job& work = given.work;
  const int64_t slices = divide_up<int64_t>(given.bins, given.private_capacity());
  if (work.multiplies()) {
    const strategy in_limbs =
        slices <= given.tuning.product_slices ? strategy::private_bins : strategy::direct;
    return {work.finish.keeps() ? in_limbs : best_for_products(given, slices), strategy::segments, in_limbs,
            strategy::direct};
  }
  const strategy in_shared_memory = best_in_shared_memory(given, slices);
  const column& values = work.terms.values;
  const bool is_plain_line = work.shape.is_line() && (values.simple || work.adds_pairs());
  const strategy best = work.keys.kind != key_kind::none ? best_with_keys(given, in_shared_memory)
                        : is_plain_line                  ? strategy::one_bin
                                                         : strategy::segments;
  const bool is_tiny =
      given.elements <= given.tuning.single_block_elements && given.bins <= given.tuning.single_block_bins;
  return {is_tiny ? strategy::single_block : strategy::automatic,
          suits_chains(given) ? strategy::chains : strategy::automatic,
          best,
          strategy::one_bin,
          in_shared_memory,
          strategy::segments,
          strategy::private_bins};
}

}  // namespace

int64_t gpu_planning::promised_scratch() const {
  constexpr int64_t allowance = 64 << 20;
  constexpr int64_t bytes_per_index = 24;
  const job_shape& shape = work.shape;
  const int64_t keys = work.keys.kind == key_kind::none ? 0
                       : work.keys.index_per_slice      ? shape.length
                                                        : elements;
  const int64_t slices = work.terms.gather.slices.present ? work.terms.gather.limit : shape.length;
  const int64_t value_bytes = work.terms.values.present ? size_of(work.terms.values.type) : 0;
  const int64_t index_bytes = work.keys.kind == key_kind::index ? size_of(work.keys.index.type) : 0;
  const int64_t inputs = slices * shape.outer * shape.inner * value_bytes + keys * index_bytes;
  const int64_t output = bins * size_of(work.finish.keeps() ? dtype::float64 : work.finish.out.type);
  return allowance + 2 * output + std::max(inputs + inputs / 2, bytes_per_index * keys);
}

bool gathers_wide_positions(const job& work, const gpu_facts& facts, const gpu_tuning& tuning,
                            const plan_request& request) {
  if (!work.has_wide_positions() || work.keys.kind != key_kind::none || work.shape.elements() == 0 ||
      (request.forced != strategy::automatic && request.forced != strategy::segments))
    return false;
  const gpu_planning given{work, facts, tuning, request.scratch_limit};
  gpu_plan plan;
  scratch_layout scratch;
  return plan_segments(given, plan, scratch) &&
         scratch.bytes <= std::min(request.scratch_limit, given.promised_scratch());
}

gpu_plan plan_for_gpu(const job& work, const gpu_facts& facts, const gpu_tuning& tuning,
                      const plan_request& request) {
  const gpu_planning given{work, facts, tuning, request.scratch_limit};
  gpu_plan plan;
  int64_t least = INT64_MAX;
  const auto fits = [&](strategy method, int64_t limit) {
    if (method == strategy::automatic) return false;
    plan = {.method = method, .use_float64 = facts.fast_float64, .bins_per_pass = given.bins};
    scratch_layout scratch;
    if (!plan_strategy(given, plan, scratch)) return false;
    plan.scratch_bytes = scratch.bytes;
    plan.keeps_scratch = request.kept != nullptr && work.finish.keeps() && method == strategy::private_bins &&
                         plan.bins_per_pass == given.bins && plan.scratch_bytes <= tuning.kept_scratch_bytes;
    least = std::min(least, scratch.bytes);
    return scratch.bytes <= limit;
  };
  if (fits(request.forced, request.scratch_limit)) return plan;
  const int64_t limit = std::min(request.scratch_limit, given.promised_scratch());
  for (const strategy method : preferences(given)) {
    if (fits(method, limit)) return plan;
  }
  throw over_scratch_limit(least, request.scratch_limit);
}

}  // namespace samebits::detail
