// Finishes groups of bins of products.
#include <functional>
#include <numeric>

#include "cpu/finish/finish_group.hpp"

namespace samebits::detail::cpu {
namespace {

// Only the planes that these bins use are added. False if one lies near either end of float64's range.
bool enclose_limbs(const bin_table& table, int unit_exponent, int64_t first, int size, enclosed_sums sums) {
  for (int limb = table.window.first; limb < table.window.end(); ++limb) {
    const int32_t* const plane = &table.span(first)[limb];
    if (std::reduce(plane, plane + size, 0, std::bit_or{}) == 0) continue;
    const int exponent = unit_exponent + limb_bits * limb;
    if (exponent < -1000 || exponent + limb_bits > 1000) return false;
    enclosed_simd().add_limbs(plane, std::ldexp(1.0, exponent), size, sums);
  }
  return true;
}

}  // namespace

// Each bin's formula gives an enclosure of its result, which is rounded in vectors as a sum is. The few bins
// that this leaves in doubt, such as those that are not finite, are then tried one at a time.
void finish_product_group(const job_finish& finish, const product_format& format, const product_sums& sums,
                          const bin_group& group, bin_set& open) {
  bin_set doubtful = open;
  if (is_float(finish.out.type)) {
    enclosed_planes<group_bins + widest_vector> results;
    enclosed_simd().enclose_results(finish, sums, group.counts, group.size, results.sums());
    finish_enclosed(finish, results.sums(), group, doubtful);
  } else {
    doubtful.fill(group.size);
  }
  doubtful.for_each([&](int at) {
    if (!open.has(at) &&
        !try_finish_enclosed(finish, format, group.places[at], sums.bin(at, group.counts[at])))
      open.add(at);
  });
}

void round_kept_products(const finish_products_task& task, int64_t first, int64_t end) {
  const auto& [factors, products] = task.tables;
  for (; first < end && may_finish(task.finish.fault); first += group_bins) {
    const auto size = static_cast<int>(smaller<int64_t>(group_bins, end - first));
    enclosed_planes<group_bins> product_planes;
    enclosed_planes<group_bins> factor_planes;
    product_planes.clear(size);
    factor_planes.clear(size);
    bin_set open;
    for (int at = 0; at < size; ++at) {
      if ((factors.flags[first + at] | products.flags[first + at]) != 0) open.add(at);
    }
    if (enclose_limbs(factors, task.format.factor_unit(), first, size, factor_planes.sums()) &&
        enclose_limbs(products, task.format.product_unit(), first, size, product_planes.sums())) {
      finish_product_group(task.finish, task.format, {product_planes.sums(), factor_planes.sums()},
                           {{task.first_bin + first}, size, {factors.counts + first}}, open);
    } else {
      open.fill(size);
    }
    open.for_each([&](int at) { task(first + at); });
  }
}

}  // namespace samebits::detail::cpu
