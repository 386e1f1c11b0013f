#include "plan/gpu/strategies.hpp"

namespace samebits::detail {
namespace {

bool plan_line_of_products(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch) {
  const job& work = given.work;
  const auto loads_vectors = [&](const column& numbers) {
    return numbers.dense && numbers.type == work.terms.values.type && lies_on(numbers.data, vector_bytes);
  };
  if (!is_float(work.terms.values.type) || !loads_vectors(work.terms.values) ||
      !loads_vectors(work.factors()) || work.terms.skip_nan || work.finish.keeps() ||
      !plan_open_bins(given, whole, scratch))
    return false;
  const int64_t blocks =
      std::min(given.facts.multiprocessors * given.tuning.one_bin_blocks_per_multiprocessor,
               divide_up(given.elements, given.tuning.line_products_per_block));
  whole.one_bin = {{blocks, gather_threads}, scratch.take(blocks * partial_total_bytes(true))};
  return true;
}

}  // namespace

bool plan_one_bin(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch) {
  if (given.work.keys.kind != key_kind::none || !given.work.shape.is_line()) return false;
  if (given.work.multiplies()) return plan_line_of_products(given, whole, scratch);
  const gpu_tuning& tuning = given.tuning;
  const auto threads = static_cast<int>(tuning.one_bin_threads);
  const bool has_classes = given.work.total.kind == total_kind::float32_sum && given.facts.fast_float64;
  const int64_t resident = given.facts.multiprocessors * tuning.one_bin_blocks_per_multiprocessor;
  // Half the limit, because tiles do not share out evenly.
  const int64_t most_per_block = has_classes ? threads * exact_adds_per_class / 2 : max_block_elements;
  const int64_t waves = divide_up(given.elements, resident * most_per_block);
  const int64_t worthwhile = divide_up(given.elements, tuning.one_bin_elements_per_thread * threads);
  const int copies_bytes = warp_lanes * given.shared_bin_bytes(given.full_range()) + spare_bin_bytes;
  const int classes_bytes = has_classes ? int{sizeof(double)} * exponent_classes * threads : 0;
  whole.one_bin = {{std::min(waves * resident, worthwhile), threads, copies_bytes + classes_bytes},
                   scratch.take(given.table.bytes_per_bin())};
  return true;
}

}  // namespace samebits::detail
