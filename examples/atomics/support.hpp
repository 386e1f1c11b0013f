// What the examples share: starting host threads, and finding and feeding a GPU.
#pragma once

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <thread>
#include <vector>

namespace example {

// Calls work(0) to work(count - 1), each in its own thread, all starting together.
template <class Work>
void run_threads(int count, const Work& work) {
  std::atomic<int> waiting{count};
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int thread = 0; thread < count; ++thread) {
    threads.emplace_back([&, thread] {
      for (--waiting; waiting > 0;) std::this_thread::yield();
      work(thread);
    });
  }
}

#ifdef __CUDACC__

inline bool find_gpu() {
  int devices = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  if (status == cudaSuccess && devices > 0) return true;
  std::printf("No GPU (%s), so the kernels were not run.\n", cudaGetErrorString(status));
  return false;
}

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

inline void wait_for_gpu() {
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
}

// Zeroed memory that both the host and the GPU can use.
template <class T>
auto managed_zeros(std::size_t count) {
  T* data = nullptr;
  check(cudaMallocManaged(&data, count * sizeof(T)));
  check(cudaMemset(data, 0, count * sizeof(T)));
  wait_for_gpu();
  return std::unique_ptr<T[], cudaError_t (*)(void*)>(data, cudaFree);
}

#else

inline bool find_gpu() {
  std::puts("No GPU (built without CUDA), so the kernels were not run.");
  return false;
}

#endif

}  // namespace example
