// Plain CUDA: sums 3i for every i below 2^25 into one float. The true total is about 1.68884981e15.
#include <cstdio>

__device__ float total;

__global__ void sum() {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&total, 3.0F * i);
}

int main() {
  sum<<<(1 << 25) / 256, 256>>>();
  float result = 0;
  cudaError_t status = cudaGetLastError();
  if (status == cudaSuccess) status = cudaMemcpyFromSymbol(&result, total, sizeof result);
  if (status != cudaSuccess) {
    std::printf("CUDA error: %s\n", cudaGetErrorString(status));
    return 1;
  }
  std::printf("total %.8e\n", result);
}
