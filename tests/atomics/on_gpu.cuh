#pragma once

#include <stdexcept>
#include <vector>

namespace samebits::test {

// A vector's copy in global memory.
template <class T>
class on_gpu {
 public:
  explicit on_gpu(const std::vector<T>& values) : size_(static_cast<int>(values.size())) {
    // Narrow atomics touch the whole word around them.
    const std::size_t whole_words = (bytes() + 3) / 4 * 4;
    require(cudaMalloc(&data_, whole_words));
    require(cudaMemset(data_, 0, whole_words));
    require(cudaMemcpy(data_, values.data(), bytes(), cudaMemcpyHostToDevice));
  }
  on_gpu(const on_gpu&) = delete;
  on_gpu& operator=(const on_gpu&) = delete;
  ~on_gpu() { cudaFree(data_); }

  T* data() const { return data_; }
  int size() const { return size_; }

  std::vector<T> read() const {
    std::vector<T> values(size_);
    require(cudaGetLastError());
    require(cudaMemcpy(values.data(), data_, bytes(), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  static void require(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
  }
  std::size_t bytes() const { return size_ * sizeof(T); }

  T* data_ = nullptr;
  int size_;
};

template <class Visit>
__device__ __forceinline__ void for_each_in_grid(int count, Visit&& visit) {
  const int threads = blockDim.x * blockDim.y;
#pragma unroll 1
  for (int i = blockIdx.x * threads + threadIdx.y * blockDim.x + threadIdx.x; i < count;
       i += gridDim.x * threads) {
    visit(i);
  }
}

}  // namespace samebits::test
