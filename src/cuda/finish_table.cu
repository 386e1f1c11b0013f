#include "cuda/block_totals.cuh"
#include "cuda/strategies.hpp"

namespace samebits::detail::cuda {
namespace {

template <class Operation>
__global__ void finish_bins(const __grid_constant__ job work, int64_t first_bin, bin_table table) {
  if (!follow_if_faultless(work)) return;
  for_each_item(table.bins,
                [&](int64_t bin) { finish_from_global<Operation>(work, first_bin + bin, table, bin); });
}

}  // namespace

void finish_table(const pass& current, const bin_table& table) {
  with_operation(current.work.bins_of, [&]<class Operation>(Operation) {
    launch_next(current.on, finish_bins<Operation>, over_items(table.bins, 128), current.work,
                current.first_bin, table);
  });
}

}  // namespace samebits::detail::cuda
