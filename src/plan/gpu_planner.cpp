#include "plan/gpu_planner.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <string>

#include "core/operations.hpp"
#include "samebits/error.hpp"

namespace samebits::detail {
namespace {

// Counters in shared memory have 32 bits.
constexpr int64_t max_block_elements = int64_t{1} << 30;
constexpr int64_t free_scratch_bytes = 32 << 20;

int floor_log2(int64_t number) { return bit_width(std::max<int64_t>(number, 1)) - 1; }
int ceil_log2(int64_t number) { return bit_width(std::max<int64_t>(number, 1) - 1); }

// The sizes of an operation's bins.
struct bin_sizes {
  table_layout table;
  int value_bytes = 0;
  // 32-bit words in shared memory beside the limbs.
  int other_words = 0;
  // Limbs enough for ordinary data of any scale, if the rest may go elsewhere, and if it may not.
  int sampled_limbs = 0;
  int whole_limbs = 0;

  int shared_bytes(int limbs) const { return 4 * (limbs + other_words); }
};

bin_sizes sizes_of(const job& work) {
  return with_operation(work.bins_of, [&]<class Operation>(Operation) {
    bin_sizes sizes{full_layout<Operation>(work.counted)};
    sizes.value_bytes = is_count<Operation> ? 0 : sizeof(typename Operation::value);
    sizes.other_words = (sizes.table.has_counts ? 1 : 0) + (is_fold<Operation> ? sizes.value_bytes / 4 : 0);
    if constexpr (is_sum<Operation>) {
      sizes.sampled_limbs = sizes.value_bytes == 4 ? 3 : 4;
      sizes.whole_limbs = std::min(Operation::full_range, sizes.sampled_limbs + 1);
    }
    return sizes;
  });
}

// What a job may take when the caller sets no limit.
int64_t usual_scratch_limit(const job& work) {
  const job_shape& shape = work.shape;
  const int64_t keys = work.keys.kind == key_kind::none ? 0
                       : work.keys.index_per_slice      ? shape.length
                                                        : shape.elements();
  const int64_t slices = work.values.gather.present ? work.values.gather_limit : shape.length;
  const int64_t value_bytes = work.values.source.present ? size_of(work.values.source.type) : 0;
  const int64_t inputs = slices * shape.outer * shape.inner * value_bytes;
  const int64_t index_bytes = work.keys.kind == key_kind::index ? keys * size_of(work.keys.index.type) : 0;
  return 2 * free_scratch_bytes + 2 * work.bins() * size_of(work.result.type) +
         std::max((inputs + index_bytes) * 3 / 2, 24 * keys);
}

class planner {
 public:
  planner(const job& work, const gpu_facts& facts, const gpu_tuning& tuning, int64_t scratch_limit)
      : work_(work), facts_(facts), tuning_(tuning), scratch_limit_(scratch_limit), sizes_(sizes_of(work)) {}

  strategy preferred() const {
    if (elements_ <= tuning_.single_block_elements && fits_single_block()) return strategy::single_block;
    if (work_.keys.kind == key_kind::none)
      return work_.shape.is_line() ? strategy::one_bin : strategy::segments;
    const int64_t slices = divide_up<int64_t>(bins_, private_capacity());
    const int64_t row = work_.shape.outer * work_.shape.inner;
    if (can_gather() && row >= (slices == 1 ? tuning_.private_row_elements : tuning_.gathered_row_elements)) {
      return strategy::segments;
    }
    const int64_t words = bins_ * sizes_.shared_bytes(sizes_.sampled_limbs) / 4;
    if (words > tuning_.cheap_merge_words && elements_ / tuning_.short_input_per_word < words)
      return strategy::partition;
    return slices <= (is_count() ? tuning_.count_slices : tuning_.value_slices) ? strategy::private_bins
                                                                                : strategy::partition;
  }

  // Nothing if the strategy cannot run the job.
  std::optional<gpu_plan> plan(strategy method) const {
    gpu_plan result{.method = method, .use_float64 = facts_.fast_float64, .bins_per_pass = bins_};
    scratch_layout scratch;
    if (method == strategy::one_bin && work_.keys.kind == key_kind::none && work_.shape.is_line()) {
      plan_one_bin(result.one_bin, scratch);
    } else if (work_.values.pair_sums != nullptr && method != strategy::single_block) {
      return std::nullopt;
    } else if (method == strategy::single_block && fits_single_block()) {
      result.single_block = {1, 1024, static_cast<int>(single_block_bytes())};
      scratch.bytes = 0;
    } else if (method == strategy::private_bins) {
      result.bins_per_pass = plan_private(result.private_bins, scratch);
    } else if (method == strategy::partition) {
      result.bins_per_pass = plan_partition(result.partition, scratch);
    } else if (method == strategy::segments && can_gather()) {
      plan_segments(result.segments, scratch);
    } else {
      return std::nullopt;
    }
    result.scratch_bytes = scratch.bytes;
    return result;
  }

 private:
  bool is_count() const { return work_.bins_of == family::count; }
  int full_range() const { return sizes_.table.window.count; }

  int shared_room(int blocks_per_multiprocessor = 1) const {
    return (facts_.shared_bytes + driver_shared_bytes) / blocks_per_multiprocessor - driver_shared_bytes -
           static_shared_bytes;
  }

  int bin_room(int blocks_per_multiprocessor = 1) const {
    return shared_room(blocks_per_multiprocessor) - spare_bin_bytes;
  }

  int private_capacity() const { return bin_room() / sizes_.shared_bytes(sizes_.sampled_limbs); }

  int64_t single_block_bytes() const {
    return bins_ * sizes_.shared_bytes(full_range() + (full_range() > 0 ? 1 : 0));
  }
  bool fits_single_block() const {
    return single_block_bytes() <= shared_room() && elements_ <= max_block_elements;
  }

  bool can_gather() const {
    if (work_.keys.kind == key_kind::none) return !work_.values.addend.present;
    return work_.keys.kind == key_kind::index && work_.keys.index_per_slice &&
           std::max({work_.shape.length, work_.keys.size, work_.values.gather_limit}) < INT32_MAX;
  }

  void plan_one_bin(one_bin_plan& plan, scratch_layout& scratch) const {
    const int threads = tuning_.one_bin_threads;
    const bool has_classes = work_.bins_of == family::float32_sum && facts_.fast_float64;
    const int64_t resident = int64_t{facts_.multiprocessors} * tuning_.one_bin_blocks_per_multiprocessor;
    // Half the limit, because tiles do not share out evenly.
    const int64_t most_per_block = has_classes ? threads * exact_adds_per_class / 2 : max_block_elements;
    const int64_t waves = divide_up(elements_, resident * most_per_block);
    plan.launch = {std::min(waves * resident, divide_up<int64_t>(elements_, 16 * threads)), threads,
                   32 * sizes_.shared_bytes(full_range()) + spare_bin_bytes +
                       (has_classes ? 8 * exponent_classes * threads : 0)};
    plan.table = scratch.take(sizes_.table.bytes_per_bin());
  }

  int64_t plan_private(private_plan& plan, scratch_layout& scratch) const {
    const int capacity = private_capacity();
    const int64_t table_bytes = std::min(tuning_.private_table_bytes, scratch_limit_ - 2 * scratch.bytes);
    const int64_t affordable = std::max<int64_t>(table_bytes / sizes_.table.bytes_per_bin(), 256);
    const int64_t bins = std::min({bins_, affordable, int64_t{capacity} * facts_.multiprocessors});
    plan.slices = static_cast<int>(divide_up<int64_t>(bins, capacity));
    plan.slice_bins = static_cast<int>(divide_up<int64_t>(bins, plan.slices));
    plan.window_limbs = std::min(full_range(), bin_room() / (4 * plan.slice_bins) - sizes_.other_words);

    const int copy_bytes = plan.slice_bins * sizes_.shared_bytes(plan.window_limbs);
    const int64_t merged_words = int64_t{plan.slice_bins} * sizes_.shared_bytes(sizes_.sampled_limbs) / 4;
    const int64_t worthwhile =
        elements_ / std::max<int64_t>(4096, merged_words * tuning_.elements_per_private_word);
    const int64_t readers = std::max(std::clamp<int64_t>(worthwhile, 1, facts_.multiprocessors / plan.slices),
                                     divide_up(elements_, max_block_elements));
    const int64_t copies_bytes =
        std::min<int64_t>({tuning_.copies_bytes, bin_room(), 4 * elements_ / readers});
    plan.copy_shift = std::min(5, floor_log2(copies_bytes / copy_bytes));
    plan.launch = {readers * plan.slices, 1024, (copy_bytes << plan.copy_shift) + spare_bin_bytes};
    plan.most_slices = static_cast<int>(plan.launch.blocks / divide_up(elements_, max_block_elements));
    plan.table = scratch.take(bins * sizes_.table.bytes_per_bin());
    return bins;
  }

  int split_bytes(int threads, int parts) const {
    return threads * elements_per_split_thread * (2 + sizes_.value_bytes) + 16 * (parts + 1);
  }

  // Two words for each thread list the runs that a block is reading back.
  static int run_list_bytes(int threads) { return 8 * threads + 16; }

  int widest_part(int blocks_per_multiprocessor) const {
    const int room =
        shared_room(blocks_per_multiprocessor) - run_list_bytes(1024 / blocks_per_multiprocessor);
    return std::min(15, floor_log2(room / sizes_.shared_bytes(sizes_.whole_limbs)));
  }

  int64_t plan_partition(partition_plan& plan, scratch_layout& scratch) const {
    const int wanted_parts = is_count() ? tuning_.count_parts : tuning_.value_parts;
    const int wanted_shift = std::max(5, ceil_log2(divide_up<int64_t>(bins_, wanted_parts)));
    const bool many = bins_ > int64_t{tuning_.many_parts} << widest_part(2);
    const int fill_blocks = many || (is_count() && wanted_shift > widest_part(2)) ? 1 : 2;
    plan.part_shift = std::min(wanted_shift, widest_part(fill_blocks));
    // The split's own words for each part may take a third of its shared memory.
    const int64_t bins =
        std::min(bins_, int64_t{std::min(max_parts, 1 << floor_log2(shared_room() / 48))} << plan.part_shift);
    const auto parts = static_cast<int>(divide_up(bins, int64_t{1} << plan.part_shift));

    int threads = std::min(tuning_.split_threads, most_split_threads(sizes_.value_bytes));
    while (split_bytes(threads, parts) > shared_room()) threads -= 128;
    const int resident = std::clamp(shared_room() / (split_bytes(threads, parts) + 2048), 1,
                                    most_split_threads(sizes_.value_bytes) / threads);
    plan.split = {1, threads, split_bytes(threads, parts)};
    plan.tiles = divide_up<int64_t>(elements_, plan.tile());
    plan.split.blocks = std::max(std::min<int64_t>(plan.tiles, int64_t{resident} * facts_.multiprocessors),
                                 divide_up(elements_, max_block_elements));

    // A window that the data makes wider than planned fits too, at the price of reading a part several times.
    const auto part_bytes = [&](int limbs) { return int64_t{sizes_.shared_bytes(limbs)} << plan.part_shift; };
    const int64_t roomy = run_list_bytes(1024 / fill_blocks) +
                          std::max(part_bytes(sizes_.whole_limbs),
                                   std::min<int64_t>(part_bytes(full_range() > 0 ? full_range() + 1 : 0),
                                                     tuning_.fill_bytes / fill_blocks));
    plan.fill = {int64_t{fill_blocks} * facts_.multiprocessors, 1024 / fill_blocks,
                 static_cast<int>(std::min<int64_t>(roomy + spare_bin_bytes, shared_room(fill_blocks)))};

    plan.slot_bytes = sizes_.table.bytes_per_bin() << plan.part_shift;
    const int64_t even_share =
        divide_up<int64_t>(elements_, tuning_.chunks_per_multiprocessor * facts_.multiprocessors);
    plan.chunk_elements = std::min(
        std::max({even_share, int64_t{plan.tile()}, int64_t{2} << plan.part_shift}), max_block_elements);
    const int64_t affordable = std::max<int64_t>(1, (free_scratch_bytes + 8 * elements_) / plan.slot_bytes);
    plan.cut_from = std::max(plan.chunk_elements * 3 / 2, elements_ / (affordable + 1) + 1);
    plan.slots = static_cast<int>(std::min<int64_t>(parts, elements_ / plan.cut_from));

    const int64_t staged = plan.tiles * plan.tile();
    plan.state = scratch.take(sizeof(partition_state));
    plan.chunks = scratch.take(int64_t{sizeof(part_chunk)} * (elements_ / plan.chunk_elements + plan.slots));
    plan.slot_parts = scratch.take(4 * int64_t{plan.slots});
    plan.slot_tables = scratch.take(plan.slots * plan.slot_bytes);
    plan.offsets = scratch.take(2 * plan.tiles * (parts + 1));
    plan.keys = scratch.take(2 * staged);
    plan.values = scratch.take(sizes_.value_bytes * staged);
    return bins;
  }

  void plan_segments(segments_plan& plan, scratch_layout& scratch) const {
    const job_shape& shape = work_.shape;
    const bool sorted = work_.keys.kind == key_kind::index;
    const int64_t row = shape.outer * shape.inner;
    const int64_t busy_threads = int64_t{facts_.multiprocessors} * 2048;
    // Lanes go along a segment only where the row is too narrow for them, and the segment long enough.
    const int64_t per_lane = std::clamp<int64_t>(elements_ / (4 * busy_threads), 4, tuning_.slices_per_lane);
    plan.lane_shift = std::clamp(
        std::min(5 - floor_log2(shape.inner), floor_log2(shape.length / work_.keys.size / per_lane)), 0, 5);

    const int64_t slot_bytes = row * sizes_.table.bytes_per_bin();
    const int64_t input_bytes = work_.values.gather.present || !work_.values.source.present
                                    ? 0
                                    : elements_ * size_of(work_.values.source.type);
    const int64_t affordable = (free_scratch_bytes + input_bytes / 2) / slot_bytes;
    // Without keys all segments are alike, so chunks are needed only to occupy the device.
    const int64_t most_chunks = sorted            ? affordable
                                : affordable == 0 ? 0
                                                  : divide_up(16 * busy_threads, row << plan.lane_shift);
    const int64_t long_segment = int64_t{tuning_.long_segment} << (elements_ / busy_threads >= 512 ? 1 : 0);
    plan.chunk_length = std::max(long_segment << plan.lane_shift >> (plan.lane_shift > 0 ? 2 : 0),
                                 divide_up(shape.length, std::max<int64_t>(most_chunks, 1)));
    plan.chunks = shape.length > plan.chunk_length ? divide_up(shape.length, plan.chunk_length) : 0;
    plan.slots = sorted ? plan.chunks : std::min<int64_t>(plan.chunks, 1);
    plan.table = scratch.take(plan.slots * slot_bytes);
    if (!sorted) return;
    // Keys are grouped only while that leaves plenty of threads.
    const int64_t spare_keys = work_.keys.size * row / (16 * busy_threads);
    plan.keys_per_thread = static_cast<int>(std::clamp<int64_t>(
        std::min(tuning_.slices_per_thread * work_.keys.size / shape.length, spare_keys), 1, 32));
    plan.starts = scratch.take(4 * (work_.keys.size + 1));
    for (int64_t* array : {&plan.keys[0], &plan.keys[1], &plan.order[0], &plan.order[1]})
      *array = scratch.take(4 * shape.length);
    plan.sort_bytes = 65536 + shape.length;
    plan.sort_space = scratch.take(plan.sort_bytes);
  }

  const job& work_;
  const gpu_facts& facts_;
  const gpu_tuning& tuning_;
  int64_t scratch_limit_;
  bin_sizes sizes_;
  int64_t elements_ = work_.shape.elements();
  int64_t bins_ = work_.bins();
};

}  // namespace

gpu_plan plan_for_gpu(const job& work, const gpu_facts& facts, const gpu_tuning& tuning,
                      const plan_request& request) {
  const planner choices(work, facts, tuning, request.scratch_limit);
  const int64_t usual_limit = std::min(request.scratch_limit, usual_scratch_limit(work));
  int64_t least = INT64_MAX;
  // Private bins come last: they make do with little scratch, by passing over the input again and again.
  for (const strategy method : {request.forced, choices.preferred(), strategy::partition, strategy::segments,
                                strategy::private_bins}) {
    std::optional<gpu_plan> plan = choices.plan(method);
    if (!plan) continue;
    plan->keeps_scratch = request.kept != nullptr && work.result.table.bins != 0 &&
                          method == strategy::private_bins && plan->bins_per_pass == work.bins() &&
                          plan->scratch_bytes <= tuning.kept_scratch_bytes;
    if (plan->scratch_bytes <= (method == request.forced ? request.scratch_limit : usual_limit)) return *plan;
    least = std::min(least, plan->scratch_bytes);
  }
  throw memory_error("this call needs " + std::to_string(least) + " bytes of scratch, but its limit leaves " +
                     std::to_string(request.scratch_limit) + "; raise the scratch limit");
}

}  // namespace samebits::detail
