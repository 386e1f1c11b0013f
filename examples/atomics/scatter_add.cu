// Cells in plain CUDA, from start to end: allocate, zero, add, round.
#include <cstdio>
#include <cstdlib>
#include <samebits/exact.hpp>
#include <samebits/round_and_clear.hpp>

using cell = samebits::exact<float>;

__global__ void scatter_add(cell* cells, const int* keys, const float* values, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) samebits::atomic_add(cells + keys[i], values[i]);
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::printf("CUDA error: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

int main() {
  constexpr int n = 1 << 20;
  constexpr int bins = 2;
  int* keys = nullptr;
  float* values = nullptr;
  float* sums = nullptr;
  check(cudaMallocManaged(&keys, n * sizeof(int)));
  check(cudaMallocManaged(&values, n * sizeof(float)));
  check(cudaMallocManaged(&sums, bins * sizeof(float)));
  for (int i = 0; i < n; ++i) {
    keys[i] = i % bins;
    values[i] = i == 0 ? 3e9F : i == n - 2 ? -3e9F : 1;
  }

  // 1. Allocate. A cell takes 40 bytes, so sizeof(float) would be far too little.
  cell* cells = nullptr;
  check(cudaMalloc(&cells, bins * sizeof(cell)));
  // 2. Zero, once. Step 4 leaves the cells empty for the next time.
  check(cudaMemset(cells, 0, bins * sizeof(cell)));
  // 3. Add.
  scatter_add<<<n / 256, 256>>>(cells, keys, values, n);
  check(cudaGetLastError());
  // 4. Round.
  check(samebits::round_and_clear(cells, sums, bins));

  check(cudaDeviceSynchronize());
  std::printf("%.0f %.0f\n", sums[0], sums[1]);  // 524286 524288
}
