// CUDA's streams and graphs, as tests own them.
#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>

// Test programs do not link the driver, so that they also start where there is none.
#define SAMEBITS_CALL_DRIVER(function, ...) call_driver<decltype(function)>(#function, __VA_ARGS__)

namespace samebits::test {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class Function, class... Arguments>
void call_driver(const std::string& name, Arguments... arguments) {
  void* entry = nullptr;
  check(cudaGetDriverEntryPointByVersion(name.c_str(), &entry, 12050, cudaEnableDefault));
  if (entry == nullptr) throw std::runtime_error("the driver has no " + name);
  if (const int status = reinterpret_cast<Function*>(entry)(arguments...); status != 0)
    throw std::runtime_error(name + " failed with " + std::to_string(status));
}

class cuda_stream {
 public:
  explicit cuda_stream(unsigned flags = cudaStreamNonBlocking) {
    check(cudaStreamCreateWithFlags(&stream_, flags));
  }
  ~cuda_stream() { cudaStreamDestroy(stream_); }
  cuda_stream(const cuda_stream&) = delete;
  cuda_stream& operator=(const cuda_stream&) = delete;

  operator cudaStream_t() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

// What `calls` queue on a stream. It is captured in the strictest mode, which is PyTorch's default.
class cuda_graph {
 public:
  cuda_graph(cudaStream_t stream, const std::function<void()>& calls) : stream_(stream) {
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    EXPECT_NO_THROW(calls());
    cudaGraph_t graph = nullptr;
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&graph_, graph));
    check(cudaGraphDestroy(graph));
  }
  ~cuda_graph() { cudaGraphExecDestroy(graph_); }
  cuda_graph(const cuda_graph&) = delete;
  cuda_graph& operator=(const cuda_graph&) = delete;

  void replay() const { check(cudaGraphLaunch(graph_, stream_)); }

 private:
  cudaStream_t stream_;
  cudaGraphExec_t graph_ = nullptr;
};

// Holds a stream back until it is opened, or for long enough to show that a call waited for the stream.
class gate {
 public:
  explicit gate(cudaStream_t stream, int patience_ms = 5000) : stream_(stream), patience_ms_(patience_ms) {
    check(cudaLaunchHostFunc(stream, hold, this));
  }
  ~gate() {
    open();
    cudaStreamSynchronize(stream_);
  }
  gate(const gate&) = delete;
  gate& operator=(const gate&) = delete;

  void open() { is_open_ = true; }
  bool gave_up() const { return gave_up_; }

 private:
  static void hold(void* address) {
    auto& self = *static_cast<gate*>(address);
    for (int tries = 0; tries < self.patience_ms_ && !self.is_open_; ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    self.gave_up_ = !self.is_open_;
  }

  cudaStream_t stream_;
  int patience_ms_;
  std::atomic<bool> is_open_ = false;
  std::atomic<bool> gave_up_ = false;
};

}  // namespace samebits::test
