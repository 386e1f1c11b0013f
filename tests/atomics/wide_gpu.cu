#include "on_gpu.cuh"
#include "wide_trials.hpp"

namespace samebits::test {
namespace {

// Lanes that took different paths meet inside a function, which is where a wrong mask deadlocks a warp.
__device__ __noinline__ void update_in_a_function(wide_variables& all, int thread) {
  update_vectors(all, thread);
}

__global__ void update_wide(wide_variables* variables, bool in_shared) {
  __shared__ wide_variables copy;
  if (threadIdx.x == 0) copy = *variables;
  __syncthreads();
  wide_variables& all = in_shared ? copy : *variables;
  update_in_a_function(all, static_cast<int>(threadIdx.x));
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
  swap_sixteen_bytes(all, static_cast<int>(threadIdx.x));
#endif
  __syncthreads();
  if (in_shared && threadIdx.x == 0) *variables = copy;
}

}  // namespace

wide_variables update_wide_on_gpu(const wide_variables& start, place where) {
  const on_gpu variables{std::vector{start}};
  update_wide<<<1, wide_threads>>>(variables.data(), where == place::shared);
  return variables.read()[0];
}

}  // namespace samebits::test
