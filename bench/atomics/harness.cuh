// Inputs, timing and output for the benchmarks of the header-only interface.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

inline constexpr int block_size = 256;

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
class device_array {
 public:
  explicit device_array(std::size_t size) : size_(size) { check(cudaMalloc(&data_, size * sizeof(T))); }
  device_array(const device_array&) = delete;
  device_array& operator=(const device_array&) = delete;
  ~device_array() { cudaFree(data_); }

  T* data() const { return data_; }
  void set_bytes(int byte) const { check(cudaMemsetAsync(data_, byte, size_ * sizeof(T))); }

  std::vector<T> to_host() const {
    std::vector<T> copy(size_);
    check(cudaMemcpy(copy.data(), data_, size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return copy;
  }

 private:
  T* data_ = nullptr;
  std::size_t size_;
};

enum class key_shape { uniform, skewed, equal, sorted };

// Standard normal values, and keys below `bins`, which is a power of two.
struct input {
  input(int elements, int bins, key_shape shape);

  int elements;
  int bins;
  key_shape shape;
  device_array<int> keys;
  device_array<float> values;

  int blocks() const { return elements / block_size; }
};

__device__ inline int element_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

struct timings {
  double ours_ms;
  double peer_ms;
};

// Medians after a warm-up. The two take turns, so that a drifting clock favours neither.
timings time_both(const std::function<void()>& ours, const std::function<void()>& peer);

struct outcome {
  std::string row;
  std::string name;
  std::string peer;
  timings times;
  // The bar allows us this multiple of the peer's time.
  double allowed;
  bool correct;
};

// Prints one line of JSON.
void report(const input& data, const outcome& result);
bool all_were_correct();

void exact_cells();
void fixed_cells();
void nine_adds();
void float_maxima();
void private_bins();
void built_ins();

}  // namespace bench
