#include <cstdlib>

#include "plan/gpu/strategies.hpp"

namespace samebits::detail {
namespace {

// The length's axes in a column are first to end - 1.
bool find_steps(const column& values, int end, entry_steps& steps) {
  const int axes = end - values.ends[0];
  if (axes > 1 + entry_steps::most_outer_axes) return false;
  steps.step = axes > 0 ? values.strides[end - 1] : 0;
  steps.outer_axes = std::max(0, axes - 1);
  for (int number = 0; number < steps.outer_axes; ++number) {
    const int inside = end - 1 - number;
    steps.extents[number] = fast_divisor(values.extents[inside]);
    steps.jumps[number] = values.strides[inside - 1] - values.extents[inside] * values.strides[inside];
  }
  return true;
}

// Whether the data and all strides but one are multiples of `bytes`.
bool steps_by(const column& values, int64_t bytes, int but_axis) {
  auto offsets = static_cast<int64_t>(reinterpret_cast<std::intptr_t>(values.data));
  for (int axis = 0; axis < values.ends[2]; ++axis) offsets |= axis != but_axis ? values.strides[axis] : 0;
  return offsets % bytes == 0;
}

bool has_same_vectors(const column& a, const column& b) {
  return a.type == b.type && (a.data - b.data) % vector_bytes == 0 && std::ranges::equal(a.ends, b.ends) &&
         std::ranges::equal(a.extents, b.extents) && std::ranges::equal(a.strides, b.strides);
}

// The terms that the vector loaders are compiled for. Only `along` has folds of 64-bit values alone.
bool has_vector_loader(const job& work, bool is_along) {
  const job_total& total = work.total;
  const int bytes = size_of(work.terms.values.type);
  if (work.multiplies()) {
    return is_float(work.terms.values.type) && work.terms.values.aligned && !work.terms.skip_nan &&
           (!work.has_weights() || has_same_vectors(work.terms.values, work.terms.weights));
  }
  if (sums_floats(total.kind)) return total.term == term_kind::value;
  if (total.kind == total_kind::fold32) return bytes > 1;
  if (total.kind != total_kind::fold64 || total.term == term_kind::limb_bit) return false;
  if (total.term != term_kind::value_and_position) return is_along && bytes == 8;
  return !work.terms.gather.slices.present && bytes > 1;
}

bool has_vectors_across(const column& values, int width) {
  const int bytes = size_of(values.type);
  const int last = values.ends[2] - 1;
  return last >= values.ends[1] && values.strides[last] == bytes && values.extents[last] % width == 0 &&
         steps_by(values, width * bytes, last);
}

bool try_across(const job& work, gather_plan& plan) {
  const column& values = work.terms.values;
  const int bytes = size_of(values.type);
  const int width = columns_across(folds(work.total.kind), bytes);
  if (!has_vector_loader(work, false) || work.terms.skip_nan) return false;
  const bool has_vectors = !work.has_wide_positions() && has_vectors_across(values, width);
  if (!has_vectors && !(folds(work.total.kind) && bytes >= 4)) return false;
  plan.loader = row_loader::across;
  plan.width = has_vectors ? width : 1;
  return true;
}

bool try_along(const job& work, gather_plan& plan) {
  const column& values = work.terms.values;
  const int bytes = size_of(values.type);
  const int last = values.ends[1] - 1;
  if (!has_vector_loader(work, true) || work.keys.kind != key_kind::none || last < values.ends[0] ||
      values.strides[last] != bytes)
    return false;
  const int64_t run_bytes = values.extents[last] * bytes;
  const int64_t most_skew = steps_by(values, vector_bytes, last) ? 0 : vector_bytes - bytes;
  const int64_t vectors = divide_up<int64_t>(run_bytes + most_skew, vector_bytes);
  // Single loads are better than vectors that are mostly wasted.
  if (vectors * vector_bytes > 2 * run_bytes || !find_steps(values, last, plan.steps)) return false;
  plan.loader = row_loader::along;
  plan.entries = static_cast<uint32_t>(work.shape.length / values.extents[last] * vectors);
  plan.runs = {fast_divisor(vectors), static_cast<uint32_t>(values.extents[last]), values.data,
               values.data + bytes};
  for (int axis = 0; axis < values.ends[2]; ++axis)
    (values.strides[axis] < 0 ? plan.runs.lowest : plan.runs.end) +=
        values.strides[axis] * (values.extents[axis] - 1);
  return true;
}

// Rows of narrow floats with a key and a weight each, in a sum of their own type.
bool try_weighted_rows(const job& work, gather_plan& plan) {
  const product_format& format = work.total.products;
  if (!work.has_weights() || work.keys.kind != key_kind::index || format.sums_factors || !format.is_narrow())
    return false;
  const column& weights = work.terms.weights;
  for (int axis = 0; axis < weights.ends[2]; ++axis) {
    if ((axis < weights.ends[0] || axis >= weights.ends[1]) && weights.strides[axis] != 0) return false;
  }
  const bool has_vectors =
      has_vectors_across(work.terms.values, weighted_row_width) && has_plain_rows(work, weighted_row_width);
  if (!has_vectors && !has_plain_rows(work, 1)) return false;
  plan.loader = row_loader::weighted_rows;
  plan.width = has_vectors ? weighted_row_width : 1;
  return true;
}

void choose_product_loader(const job& work, const gpu_tuning& tuning, gather_plan& plan) {
  const bool is_plain_spread =
      is_spread(work.finish.kind) && work.finish.only_stores() && has_plain_rows(work, 1);
  // Plain rows finish faster than vectors do, but serve only short segments.
  const bool is_long = work.shape.length > tuning.longest_lane * warp_lanes;
  if ((is_long || !is_plain_spread) && try_along(work, plan)) return;
  plan.has_plain_rows = is_plain_spread || try_weighted_rows(work, plan);
}

bool choose_loader(const gpu_planning& given, gather_plan& plan) {
  const job& work = given.work;
  const column& values = work.terms.values;
  plan.entries = static_cast<uint32_t>(work.shape.length);
  if (work.multiplies()) choose_product_loader(work, given.tuning, plan);
  if (!values.present || work.multiplies()) return true;
  if (!values.aligned) return false;
  if (try_along(work, plan)) return true;
  if (!find_steps(values, values.ends[1], plan.steps)) return false;
  if (!try_across(work, plan) && work.has_wide_positions()) return false;
  plan.has_plain_rows = work.total.kind == total_kind::float32_sum && work.total.term == term_kind::value &&
                        has_plain_rows(work, plan.width);
  if (plan.has_plain_rows && work.keys.kind == key_kind::index && !given.facts.fast_float64)
    plan.loader = row_loader::float32_rows;
  return true;
}

// Whether results are of the type that the loader stores at once, and aligned for that.
bool stores_vectors(const job& work, const gather_plan& plan) {
  if (work.finish.keeps()) return false;
  const result_array& out = work.finish.out;
  if (work.total.term == term_kind::value_and_position)
    return work.finish.kind == finish_kind::decode_position && out.type == dtype::int64 &&
           lies_on(out.data, std::min(plan.width * size_of(out.type), vector_bytes));
  const bool folds_across = work.total.kind == total_kind::fold32 && plan.loader == row_loader::across;
  if (!sums_floats(work.total.kind) && (!folds_across || out.skips_old_nan)) return false;
  const dtype widened = work.total.kind == total_kind::float32_sum ? dtype::float32 : dtype::float64;
  return out.type == (plan.loader == row_loader::single ? widened : work.terms.values.type) &&
         lies_on(out.data, plan.width * size_of(out.type));
}

class gather_sizes {
 public:
  gather_sizes(const gpu_planning& given, gather_plan& plan)
      : given_(given),
        work_(given.work),
        tuning_(given.tuning),
        plan_(plan),
        resident_blocks_(
            given.facts.multiprocessors *
            std::min<int64_t>(tuning_.gather_blocks_per_multiprocessor, gather_blocks(plan.width))) {
    // Threads should lie along whichever steps through memory faster.
    const column& values = work_.terms.values;
    const bool length_is_nearer =
        work_.keys.kind == key_kind::none && std::abs(values.steps[1]) < std::abs(values.steps[2]);
    neighbours_ = length_is_nearer ? 1 : columns_;
    // Each column of a tile is finished by a thread of its own.
    const bool is_wide = work_.keys.kind != key_kind::none && given.elements >= tuning_.wide_tile_elements;
    const int64_t vectors = is_wide
                                ? std::min(tuning_.wide_tile_vectors, tuning_.wide_tile_columns / plan.width)
                                : tuning_.tile_vectors;
    const int64_t widest =
        std::min<int64_t>(plan.width == 1 ? warp_lanes : vectors, plan.launch.threads / plan.width);
    plan.tile_shift = std::min(ceil_log2(neighbours_), floor_log2(widest));
    plan.outers = fast_divisor(work_.shape.outer);
  }

  // Short segments get lanes where a row is too narrow to fill a warp's loads, or threads are too few.
  int lane_shift(int64_t entries) const {
    const int64_t threads = work_.shape.outer * work_.keys.size * columns_;
    const int64_t vector_of_row = neighbours_ * plan_.width * size_of(work_.terms.values.type);
    const int64_t entry_bytes = plan_.loader == row_loader::along ? vector_bytes : vector_of_row;
    const int for_memory = work_.keys.kind == key_kind::none
                               ? ceil_log2(divide_up(tuning_.coalesced_bytes, entry_bytes))
                               : ceil_log2(divide_up(tuning_.keyed_lanes, neighbours_));
    const int for_threads =
        ceil_log2(divide_up(given_.resident_gather_threads() * tuning_.gather_waves, threads));
    const int for_length = floor_log2(entries / tuning_.most_entries_per_lane);
    return std::min({std::max({for_memory, for_threads, for_length}),
                     floor_log2(entries / tuning_.least_entries_per_lane), floor_log2(warp_lanes)});
  }

  bool plan_short() const {
    const int shift = lane_shift(plan_.entries / work_.keys.size);
    if (!plan_short_segments(given_, plan_.width, shift, plan_.entries, plan_.short_segments)) return false;
    plan_.launch.blocks += plan_.short_segments.blocks(plan_.launch.threads);
    return true;
  }

  bool plan_pieces(int64_t pieces, int64_t most_blocks) const {
    plan_.tiles = fast_divisor(tiles());
    const int64_t items = pieces * work_.shape.outer * tiles();
    plan_.piece_blocks = static_cast<uint32_t>(std::min(items, most_blocks));
    plan_.launch.blocks += plan_.piece_blocks;
    const int64_t tile_columns = int64_t{plan_.width} << plan_.tile_shift;
    const int64_t totals = std::max<int64_t>(plan_.launch.threads / warp_lanes * tile_columns,
                                             plan_.slots > 1 ? plan_.launch.threads : 0);
    plan_.launch.shared_bytes =
        items > 0 ? static_cast<int>(totals * partial_total_bytes(work_.multiplies())) : 0;
    return items < INT32_MAX;
  }

  bool plan_with_keys(int64_t pieces) const {
    return plan_pieces(pieces, resident_blocks_ * tuning_.piece_waves) && plan_short();
  }

  // All segments are alike, so they are all short or all long, and cut only to occupy the GPU.
  bool plan_without_keys() const {
    const int shift = lane_shift(plan_.entries);
    const int64_t threads = work_.shape.outer * columns_ << shift;
    const int64_t per_lane = plan_.entries >> shift;
    const bool fills_gpu = threads >= given_.resident_gather_threads() * tuning_.gather_waves;
    if (per_lane <= (fills_gpu ? tuning_.longest_lane : tuning_.longest_lonely_lane)) return plan_short();

    const int64_t least_piece =
        (plan_.launch.threads >> plan_.tile_shift) * tuning_.least_piece_entries_per_lane;
    const int64_t all_tiles = work_.shape.outer * tiles();
    const bool one_wave_fills =
        resident_blocks_ / all_tiles * all_tiles * 100 >= resident_blocks_ * tuning_.least_wave_percent;
    const int64_t wanted = resident_blocks_ * (one_wave_fills ? 1 : 2) / all_tiles;
    const int64_t pieces = std::max<int64_t>(1, std::min(wanted, plan_.entries / least_piece));
    plan_.piece_entries = static_cast<uint32_t>(divide_up<int64_t>(plan_.entries, pieces));
    plan_.slots = divide_up(plan_.entries, plan_.piece_entries);
    return plan_pieces(plan_.slots, INT32_MAX);
  }

  int64_t slot_tiles() const { return plan_.slots > 1 ? plan_.slots * work_.shape.outer * tiles() : 0; }

 private:
  int64_t tiles() const { return divide_up(columns_, int64_t{1} << plan_.tile_shift); }

  const gpu_planning& given_;
  const job& work_;
  const gpu_tuning& tuning_;
  gather_plan& plan_;
  int64_t resident_blocks_;
  int64_t columns_ = work_.shape.inner / plan_.width;
  int64_t neighbours_ = 1;
};

}  // namespace

bool plan_segments(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch) {
  const job& work = given.work;
  const job_shape& shape = work.shape;
  const bool has_keys = work.keys.kind == key_kind::index;
  if (work.adds_pairs() || (work.multiplies() && work.finish.keeps()) || work.keys.kind == key_kind::axes ||
      !work.keys.index_per_slice || (has_keys && !work.keys.index.aligned))
    return false;
  if (std::max({shape.outer, shape.length, shape.inner, work.keys.size, work.terms.gather.limit}) >=
      INT32_MAX)
    return false;
  segments_plan& plan = whole.segments;
  gather_plan& gather = plan.gather;
  if (!choose_loader(given, gather)) return false;
  gather.stores_vectors = stores_vectors(work, gather);
  gather.reads_results = gather.stores_vectors && work.finish.out.accumulate;
  gather.launch = {0, has_keys ? static_cast<int>(given.tuning.gather_block_threads) : gather_threads};

  const gather_sizes sizes(given, gather);
  const key_groups* const ready = work.keys.groups;
  if (has_keys) {
    plan.grouping = size_groups(shape.length, work.keys.size, given.facts, given.tuning);
    gather.slots = ready != nullptr ? ready->summary.slots : plan.grouping.most_slots;
  }
  if (!(has_keys ? sizes.plan_with_keys(ready != nullptr ? ready->summary.pieces : plan.grouping.most_pieces)
                 : sizes.plan_without_keys()))
    return false;

  plan.arrivals = scratch.take(word_bytes * sizes.slot_tiles());
  if (work.multiplies() && !has_keys && gather.slots > 1 && given.bins <= given.tuning.most_open_bins &&
      !plan_open_bins(given, whole, scratch))
    return false;
  plan.partial_totals = scratch.take(
      partial_total_bytes(work.multiplies()) * sizes.slot_tiles() * gather.width << gather.tile_shift);
  if (has_keys && ready == nullptr)
    lay_out_groups(shape.length, work.keys.size, plan.grouping, scratch, scratch);
  const int64_t listed_bytes = gather.loader == row_loader::weighted_rows ? weighted_slice_bytes
                               : work.terms.gather.slices.present         ? word_bytes
                                                                          : 0;
  plan.listed = scratch.take(listed_bytes * shape.length);
  // Then nothing can fail either, so it needs no fault word.
  if (scratch.bytes == scratch_layout{}.bytes) scratch.bytes = 0;
  return true;
}

}  // namespace samebits::detail
