// Each macro turns on one call that nvcc must warn of or refuse.
#include "samebits/block_bins.hpp"

__global__ void misuse(unsigned* totals, float4* wide) {
#if defined(IGNORED_BAD_BIN)
  using counts = samebits::block_bins<samebits::reduction::count, unsigned>;
  __shared__ counts::storage<3> storage;
  counts bins(storage, totals);
  bins.add(3);
#elif defined(SIXTEEN_BYTES_BEFORE_SM_90)
  samebits::atomic_exch(wide, {});
#endif
}

// The host can, whatever the GPU is.
void swap_on_host(float4* wide) { samebits::atomic_exch(wide, {}); }
