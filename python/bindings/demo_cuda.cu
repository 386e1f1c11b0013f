#include <cuda_runtime.h>

#include <chrono>
#include <memory>
#include <stdexcept>

#include "demo.hpp"

namespace samebits::python {
namespace {

constexpr unsigned threads_per_block = 256;

// Each thread updates the bin of one element.
__global__ void update_bins(const std::int32_t* keys, const float* values, std::size_t size,
                            std::uint32_t* counts, float* sums, bool atomic) {
  const std::size_t at = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (at >= size) return;
  if (atomic) {
    atomicAdd(&counts[keys[at]], 1U);
    atomicAdd(&sums[keys[at]], values[at]);
  } else {
    ++counts[keys[at]];
    sums[keys[at]] += values[at];
  }
}

void require(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
auto copy_to_gpu(std::span<T> host) {
  void* memory = nullptr;
  require(cudaMalloc(&memory, host.size_bytes()));
  using element = std::remove_const_t<T>;
  std::unique_ptr<element, cudaError_t (*)(void*)> copy(static_cast<element*>(memory), cudaFree);
  require(cudaMemcpy(memory, host.data(), host.size_bytes(), cudaMemcpyHostToDevice));
  return copy;
}

}  // namespace

double race_on_gpu(const race& job) {
  const auto keys = copy_to_gpu(job.keys);
  const auto values = copy_to_gpu(job.values);
  const auto counts = copy_to_gpu(job.counts);
  const auto sums = copy_to_gpu(job.sums);
  require(cudaDeviceSynchronize());

  const std::size_t size = job.keys.size();
  const auto start = std::chrono::steady_clock::now();
  update_bins<<<static_cast<unsigned>(size / threads_per_block + 1), threads_per_block>>>(
      keys.get(), values.get(), size, counts.get(), sums.get(), job.atomic);
  require(cudaGetLastError());
  require(cudaDeviceSynchronize());
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  require(cudaMemcpy(job.counts.data(), counts.get(), job.counts.size_bytes(), cudaMemcpyDeviceToHost));
  require(cudaMemcpy(job.sums.data(), sums.get(), job.sums.size_bytes(), cudaMemcpyDeviceToHost));
  return elapsed.count();
}

}  // namespace samebits::python
