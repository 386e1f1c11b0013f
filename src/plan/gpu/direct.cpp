#include "core/plans/hot_rows.hpp"
#include "plan/gpu/strategies.hpp"

namespace samebits::detail {
namespace {

constexpr int64_t digit_bytes = sizeof(uint64_t);
// A pass has at least eight places, with every digit of a float64 and a count.
constexpr int64_t least_words = 1024;

bool can_run(const gpu_planning& given) {
  const job& work = given.work;
  const auto is_aligned = [](const column& from) { return !from.present || from.aligned; };
  const int64_t padded = given.elements + slices_per_direct_item * work.shape.outer * work.shape.inner;
  return work.keys.kind == key_kind::index && is_aligned(work.keys.index) && is_aligned(work.terms.values) &&
         is_aligned(work.terms.gather.slices) &&
         std::max({padded, given.bins, work.terms.gather.limit}) < INT32_MAX;
}

int usual_digits(const gpu_planning& given, int digit_bits) {
  const job& work = given.work;
  if (work.total.kind == total_kind::integer_sum)
    return divide_up(8 * size_of(work.terms.values.type), digit_bits);
  return given.is_count() ? 0 : digits_side_by_side(work.total.kind == total_kind::float64_sum);
}

// A few float32 values in a million have bits below one digit, and the whole grid waits for those strays. A
// short job saves that wait with a second digit, whose arithmetic is hidden if nearly every term needs its
// own request.
bool takes_spare_digit(const gpu_planning& given, const direct_plan& plan) {
  const job& work = given.work;
  const gpu_tuning& tuning = given.tuning;
  const int64_t words = 2 * int64_t{plan.places};
  return work.total.kind == total_kind::float32_sum && work.terms.values.type == dtype::float32 &&
         work.shape.inner < tuning.words_per_request && given.elements <= tuning.short_direct_elements &&
         2 * words <= std::min(given.elements, given.cached_words());
}

bin_counting counting_for(const gpu_planning& given, bool is_hashed) {
  const job_finish& finish = given.work.finish;
  const job_total& total = given.work.total;
  if (!given.table.has_counts) return bin_counting::never;
  const bool only_tells_empty_bins = !finish.keeps() && finish.out.accumulate && !finish.divides() &&
                                     !given.is_count() &&
                                     (!folds(total.kind) || total.code.type == finish.out.type);
  if (!only_tells_empty_bins) return bin_counting::always;
  if (!is_float(finish.out.type))
    return finish.out.type == dtype::boolean ? bin_counting::always : bin_counting::never;
  // A look at every old result would cost more than hashing saves.
  return is_hashed ? bin_counting::always : bin_counting::for_odd_results;
}

bool is_plain(const job& work) {
  const column& index = work.keys.index;
  const column& values = work.terms.values;
  const bool widens = sums_floats(work.total.kind) && (size_of(values.type) != term_bytes(work.total.kind) ||
                                                       work.total.term != term_kind::value);
  return !widens && values.steps[1] >= 0 && values.steps[1] < INT32_MAX / slices_per_direct_item &&
         work.shape.outer == 1 && (work.keys.index_per_slice || work.shape.inner == 1) &&
         size_of(index.type) >= 4 && index.steps[1] == size_of(index.type) &&
         lies_on(index.data, vector_bytes) && (!values.present || values.simple) &&
         !work.terms.gather.slices.present && !work.terms.skip_nan;
}

bool stores_vectors(const job& work) {
  const job_finish& finish = work.finish;
  if (!sums_floats(work.total.kind) || finish.keeps() || finish.divides()) return false;
  return finish.out.type == (work.total.kind == total_kind::float32_sum ? dtype::float32 : dtype::float64) &&
         !finish.out.skips_old_nan && lies_on(finish.out.data, vector_bytes);
}

}  // namespace

bool plan_direct(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch) {
  if (!can_run(given)) return false;
  const job& work = given.work;
  const gpu_tuning& tuning = given.tuning;
  direct_plan& plan = whole.direct;
  const int64_t row = work.keys.index_per_slice ? work.shape.inner : 1;
  const int64_t rows = given.elements / row;
  const bool is_hashed = given.hashes_bins() && (work.finish.keeps() || work.finish.out.empty.fits);
  plan.slot_shift = is_hashed ? ceil_log2(2 * rows) : 0;
  plan.places = static_cast<uint32_t>(is_hashed ? row << plan.slot_shift : given.bins);
  // A word takes a digit from each slice, and keeps a bit for the sign.
  plan.digit_bits = std::min<int>(63 - bit_width(work.shape.length), tuning.most_digit_bits);
  plan.usual_digits = usual_digits(given, plan.digit_bits) + (takes_spare_digit(given, plan) ? 1 : 0);
  plan.counting = counting_for(given, is_hashed);
  plan.seeks_hot_rows = work.shape.length >= tuning.hot_row_slices;
  plan.stores_vectors = !is_hashed && stores_vectors(work);
  plan.items = static_cast<uint32_t>(
      work.shape.outer * divide_up<int64_t>(work.shape.length, slices_per_direct_item) * work.shape.inner *
      digits_side_by_side(work.total.kind == total_kind::float64_sum));
  const int64_t items_per_quad =
      work.shape.inner * digits_side_by_side(work.total.kind == total_kind::float64_sum);
  if (!is_hashed && is_plain(work))
    plan.plain_items = static_cast<uint32_t>(work.shape.length / slices_per_direct_item * items_per_quad);
  plan.slices_ahead =
      static_cast<uint32_t>(slices_per_direct_item * divide_up<int64_t>(2 * direct_threads, items_per_quad));
  const int64_t busy_threads = std::max<int64_t>(
      plan.items, (work.finish.adds_to_old() ? plan.places : given.bins) / tuning.direct_bins_per_thread);
  const int64_t waves =
      std::clamp<int64_t>(busy_threads / (tuning.direct_items_per_later_block * given.facts.multiprocessors),
                          1, tuning.direct_blocks_per_multiprocessor);
  plan.blocks =
      std::min(divide_up(busy_threads, tuning.direct_items_per_block), waves * given.facts.multiprocessors);
  plan.is_cluster = given.facts.has_clusters && plan.blocks <= tuning.cluster_blocks;

  const bool sums_reals = sums_floats(work.total.kind);
  plan.stray_shift =
      sums_reals ? ceil_log2(std::max(tuning.least_strays, given.elements / tuning.elements_per_stray)) : 0;
  plan.state = scratch.take(scratch_alignment);
  plan.votes = scratch.take(word_bytes * (plan.blocks + most_hot_lists * (1 + int64_t{most_hot_rows})));
  plan.strays = scratch.take(stray_digit_bytes << plan.stray_shift);
  plan.row_tags = scratch.take(is_hashed ? int64_t{word_bytes} << plan.slot_shift : 0);

  // Half a byte of flags goes with each word, at most.
  const int64_t room =
      std::min(given.scratch_limit, given.promised_scratch()) - scratch.bytes - 2 * scratch_alignment;
  const int64_t affordable = std::min<int64_t>(room / (digit_bytes + 1), INT32_MAX);
  const int64_t places = round_up<int64_t>(plan.places, 8);
  const int64_t usual = places * (plan.usual_digits + (plan.counting != bin_counting::never ? 1 : 0));
  const int64_t cached = given.cached_words();
  const int64_t wanted =
      std::max(usual, std::min(cached, usual + (sums_reals ? places * tuning.spare_digits : 0)));
  plan.most_words = static_cast<uint32_t>(std::max(least_words, std::min(wanted, affordable)));
  plan.cached_words = static_cast<uint32_t>(std::clamp<int64_t>(cached, least_words, plan.most_words));
  plan.flags = scratch.take(sums_reals ? std::min<int64_t>(places, plan.most_words) / 2 : 0);
  plan.words = scratch.take(plan.most_words * digit_bytes);
  return true;
}

void plan_direct_for_local_keys(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch) {
  // Counts move few bytes in a partition, and are slow to finish from words.
  if (!given.work.shape.is_line() || counting_for(given, false) == bin_counting::always ||
      given.elements <= given.tuning.direct_scalars || whole.bins_per_pass < given.bins)
    return;
  // Only one of the two runs, so the words lie where the elements would be moved.
  scratch_layout shared{whole.partition.offsets};
  direct_plan& plan = whole.direct;
  if (!plan_direct(given, whole, shared) ||
      shared.bytes > std::min(given.scratch_limit, given.promised_scratch()) ||
      plan.most_words <
          int64_t{plan.places} * (plan.usual_digits + (plan.counting != bin_counting::never ? 1 : 0)))
    return;
  plan.longest_run = static_cast<uint32_t>(given.tuning.longest_direct_run);
  scratch.bytes = std::max(scratch.bytes, shared.bytes);
}

}  // namespace samebits::detail
