// The arrays that the kernels of these benchmarks read and update.
#pragma once

#include "harness/cuda/harness.hpp"

namespace bench {

inline constexpr int block_size = 256;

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

// Standard normal values, and keys below `bins`.
struct input {
  input(const session& run, int elements, int bins, key_shape shape)
      : elements(elements),
        bins(bins),
        shape(shape),
        keys_(run.array(dtype::int32, {elements})),
        values_(run.array(dtype::float32, {elements})) {
    fill_keys(keys_, bins, shape);
    fill_values(values_);
  }

  bench_case named(const std::string& label) const { return {label, shape, bins, elements}; }
  int blocks() const { return elements / block_size; }
  const int* keys() const { return static_cast<const int*>(keys_.data()); }
  const float* values() const { return static_cast<const float*>(values_.data()); }

  int elements;
  int bins;
  key_shape shape;

 private:
  buffer keys_, values_;
};

__device__ inline int element_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Times both, and reports them once `is_correct` has looked at what they left.
inline void race(const session& run, const bench_case& what, const work& ours, const char* peer_name,
                 const work& peer, double factor, const std::function<bool()>& is_correct) {
  if (!run.wants(what)) return;
  measurement measured = run.in_turns(what, ours, peer_name, peer);
  measured.correct = is_correct();
  run.report(measured, measured.within(factor, {peer_name}));
}

}  // namespace bench
