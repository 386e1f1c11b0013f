// The direct strategy for sums of products, which is for bins that are too many for shared memory.
#include "cuda/backend.hpp"
#include "cuda/strategies.hpp"
#include "cuda/totals/block_products.cuh"

namespace samebits::detail::cuda {
namespace {

// Each thread reads one element at a time, and adds it to limbs in global memory with atomics.
__global__ void add_products(const __grid_constant__ job work, const __grid_constant__ product_tables tables,
                             int64_t first_bin) {
  follow_earlier_kernels();
  if (work.finish.keeps() && !is_faultless(work)) return;
  for_each_item(work.shape.elements(), [&](int64_t number) {
    const auto [bin, bits] =
        read_element<product_total>(work, place_of(work.shape, number), work.finish.fault);
    const int64_t at = bin - first_bin;
    if (at < 0 || at >= tables.factors.bins) return;
    atomic_add_64(tables.factors.counts + at, 1);
    add_to_tables(tables, work.total.products, at, element_of(work.total.products, bits));
  });
}

}  // namespace

void add_products_directly(const pass& current) {
  const job& work = current.work;
  const launch_shape shape = over_items(work.shape.elements());
  current.clear_scratch(current.plan.scratch_bytes);
  if (work.finish.keeps()) {
    // Kept totals must not change if any index is bad.
    const check_indices_task check = checking_indices(work);
    if (work.keys.kind == key_kind::index && !work.keys.drop_bad)
      for_each(current.on, check.indexed.elements(), check);
    return launch_next(current.on, add_products, shape, work, work.finish.kept, 0);
  }
  const bin_table table(current.at<void>(current.plan.direct.words), current.bins, full_layout(work.total));
  launch_next(current.on, add_products, shape, work, work.total.products.split(table), current.first_bin);
  finish_table(current, table);
}

}  // namespace samebits::detail::cuda
