// Cells in plain CUDA, from start to end: allocate, zero, add, round.
#include <cstdio>
#include <cstdlib>
#include <samebits/exact.hpp>
#include <samebits/round_and_clear.hpp>
#include <vector>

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

template <class T>
T* on_gpu(const std::vector<T>& values) {
  T* copy = nullptr;
  check(cudaMalloc(&copy, values.size() * sizeof(T)));
  check(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return copy;
}

int main() {
  constexpr int bins = 2;
  constexpr int n = 4;
  const int* keys = on_gpu<int>({0, 0, 0, 1});
  const float* values = on_gpu<float>({3e9F, 7, -3e9F, 1});
  float* sums = on_gpu(std::vector<float>(bins));

  // 1. Allocate. A cell takes 40 bytes, so sizeof(float) would be far too little.
  cell* cells = nullptr;
  check(cudaMalloc(&cells, bins * sizeof(cell)));
  // 2. Zero, once. Step 4 leaves the cells empty for the next time.
  check(cudaMemset(cells, 0, bins * sizeof(cell)));
  // 3. Add.
  scatter_add<<<n / 256 + 1, 256>>>(cells, keys, values, n);
  check(cudaGetLastError());
  // 4. Round.
  check(samebits::round_and_clear(cells, sums, bins));

  float results[bins];
  check(cudaMemcpy(results, sums, sizeof results, cudaMemcpyDeviceToHost));
  std::printf("%g %g\n", results[0], results[1]);  // 7 1
}
