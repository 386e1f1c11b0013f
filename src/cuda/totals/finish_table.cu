#include "core/finish/finish_products.hpp"
#include "cuda/loaders/pack.cuh"
#include "cuda/strategies.hpp"
#include "cuda/totals/block_totals.cuh"

namespace samebits::detail::cuda {
namespace {

// Finishing reads a bin's words one after another, so it helps to ask for them all at once.
__device__ __forceinline__ void prefetch_bin(const bin_table& table, int64_t bin) {
  if (bin >= table.bins || table.limbs == nullptr) return;
  prefetch_to_l1(table.flags + bin);
  for (int limb = table.window.first; limb < table.window.end(); ++limb)
    prefetch_to_l1(&table.span(bin)[limb]);
}

// A thread finishes one bin.
template <class Total>
__global__ void finish_bins(const __grid_constant__ job work, int64_t first_bin, bin_table table) {
  follow_earlier_kernels();
  const int64_t own = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  prefetch_bin(table, own);
  if (work.finish.keeps()) prefetch_bin(work.finish.table, first_bin + own);
  if (!is_faultless(work)) return;
  for_each_item(table.bins,
                [&](int64_t bin) { finish_from_global<Total>(work, first_bin + bin, table, bin); });
}

// A thread finishes one bin of products. If `open` is set, it skips the bins that are not marked there.
__global__ void finish_product_bins(const __grid_constant__ job work, int64_t first_bin, bin_table table,
                                    const uint32_t* open) {
  if (!follow_if_faultless(work)) return;
  const product_format& format = work.total.products;
  for_each_item(table.bins, [&](int64_t at) {
    if (open == nullptr || open[at] != 0)
      finish_products(work.finish, format, first_bin + at, limb_totals::in(format.split(table), at, format));
  });
}

}  // namespace

void finish_table(const pass& current, const bin_table& table) {
  // Their finish is long, so small blocks spread it over more multiprocessors.
  if (current.work.multiplies()) {
    return launch_next(current.on, finish_product_bins, over_items(table.bins, warp_lanes), current.work,
                       current.first_bin, table, current.open_bins);
  }
  with_total(current.work.total.kind, [&]<class Total>(Total) {
    launch_next(current.on, finish_bins<Total>, over_items(table.bins, 128), current.work, current.first_bin,
                table);
  });
}

}  // namespace samebits::detail::cuda
