// A program that is linked to the driver, and calls it directly.
#include <cuda.h>

#include "cases.cuh"

extern "C" __global__ void scatter(const float* terms, const int* keys, float* totals) {
  atomicAdd(&totals[keys[thread_index()]], terms[thread_index()]);
}

// The arguments go as one block.
bool launched(const scatter_job<float>& job) {
  cudaFunction_t function = nullptr;
  OK(cudaGetFuncBySymbol(&function, reinterpret_cast<void*>(scatter)));
  void* block[] = {job.terms, job.keys, job.totals};
  std::size_t bytes = sizeof block;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, block, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                   CU_LAUNCH_PARAM_END};
  return cuLaunchKernel(function, job.blocks, 1, 1, job.block, 1, 1, 0, nullptr, nullptr, extra) ==
         CUDA_SUCCESS;
}

CASE(two_contexts) {
  cuInit(0);
  CUcontext contexts[2];
  std::vector<scatter_job<float>> jobs;
  bool is_right = true;
  for (CUcontext& context : contexts) {
    CUctxCreateParams usual{};
    is_right &=
        cuCtxCreate_v4(&context, &usual, 0, 0) == CUDA_SUCCESS && launched(jobs.emplace_back(1 << 17, 100));
  }
  for (const int at : {0, 1}) {
    cuCtxSetCurrent(contexts[at]);
    is_right &= launched(jobs[at]) && jobs[at].is_right(2);
    cuCtxDestroy(contexts[at]);
  }
  return is_right;
}
