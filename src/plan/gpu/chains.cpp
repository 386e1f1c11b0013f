#include "plan/gpu/strategies.hpp"

namespace samebits::detail {

bool plan_chains(const gpu_planning& given, gpu_plan& whole, scratch_layout& scratch) {
  const job& work = given.work;
  const auto is_plain = [](const column& from) { return from.simple && from.aligned; };
  if (work.keys.kind != key_kind::index || !sums_floats(work.total.kind) || work.shape.inner != 1 ||
      work.terms.gather.slices.present || !is_plain(work.keys.index) || !is_plain(work.terms.values) ||
      work.shape.length > given.tuning.longest_chained_line || work.keys.size >= INT32_MAX)
    return false;
  chains_plan& plan = whole.chains;
  const int64_t slices = divide_up(work.keys.size, given.tuning.chained_bins);
  plan.slices = fast_divisor(slices);
  plan.slice_bins = static_cast<uint32_t>(round_up<int64_t>(divide_up(work.keys.size, slices), 4));
  // Each element has its term, its bin and its link.
  const int64_t bytes = word_bytes * plan.slice_bins +
                        work.shape.length * (given.value_bytes + 2 * int64_t{sizeof(chain_link)});
  plan.launch = {work.shape.outer * slices, chain_threads, static_cast<int>(bytes)};
  plan.checks_first = !work.keys.drop_bad;
  if (!plan.checks_first) scratch.bytes = 0;
  return bytes <= given.shared_room() && plan.launch.blocks < INT32_MAX &&
         (work.finish.adds_to_old() || work.finish.out.empty.fits);
}

}  // namespace samebits::detail
