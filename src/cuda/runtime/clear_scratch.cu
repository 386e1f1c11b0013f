// The first kernel of every pass. Unlike a memset, it lets the next kernel start beside it.
#include "cuda/runtime/launch.cuh"
#include "cuda/strategies.hpp"

namespace samebits::detail::cuda {
namespace {

// A thread zeroes 16 bytes at a time.
__global__ void clear_vectors(uint4* vectors, int64_t count) {
  follow_earlier_kernels();
  for_each_item(count, [&](int64_t at) { vectors[at] = {}; });
}

}  // namespace

void pass::clear_scratch(int64_t end) const {
  const int64_t begin = first_bin == 0 ? 0 : scratch_layout{}.bytes;
  const int64_t count = divide_up<int64_t>(end - begin, sizeof(uint4));
  launch_next(on, clear_vectors, over_items(divide_up<int64_t>(count, 8)), at<uint4>(begin), count);
}

bool kernels_can_overlap() {
  cudaFuncAttributes compiled{};
  check(cudaFuncGetAttributes(&compiled, clear_vectors), "loading the kernels for this GPU");
  return compiled.ptxVersion >= 90;
}

}  // namespace samebits::detail::cuda
