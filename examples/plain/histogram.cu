// Plain CUDA with a bug: 32 threads count 32 values into ten bins. With an argument, they count atomically.
#include <cstdio>
#include <cstdlib>

// clang-format off
__global__ void count(const int* values, int* bins) {
  bins[values[threadIdx.x]]++;
}

__global__ void count_atomically(const int* values, int* bins) {
  atomicAdd(&bins[values[threadIdx.x]], 1);
}
// clang-format on

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::printf("CUDA error: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

int main(int arguments, char**) {
  int values[32];
  int bins[10];
  for (int& value : values) value = std::rand() % 10;

  int* gpu_values = nullptr;
  int* gpu_bins = nullptr;
  check(cudaMalloc(&gpu_values, sizeof values));
  check(cudaMalloc(&gpu_bins, sizeof bins));
  check(cudaMemcpy(gpu_values, values, sizeof values, cudaMemcpyHostToDevice));
  check(cudaMemset(gpu_bins, 0, sizeof bins));
  (arguments > 1 ? count_atomically : count)<<<1, 32>>>(gpu_values, gpu_bins);
  check(cudaGetLastError());
  check(cudaMemcpy(bins, gpu_bins, sizeof bins, cudaMemcpyDeviceToHost));

  int counted = 0;
  for (const int bin : bins) counted += bin;
  std::printf("counted %d of 32\n", counted);
}
