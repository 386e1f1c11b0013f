// Streams are as lazy as CUDA allows: queued work runs only when something waits for it. So a missing wait
// reads poison, and memory that is freed too soon is gone before its kernel runs.
#pragma once

#include <deque>
#include <memory>
#include <thread>
#include <variant>
#include <vector>

#include "machine/grid.hpp"
#include "runtime/calls.hpp"

namespace samebits::emulator {

using operation = std::variant<launch_description, std::function<void()>>;

}

struct CUgraph_st {
  std::vector<samebits::emulator::operation> operations;
  std::vector<std::shared_ptr<void>> user_objects;
};

struct CUstream_st {
 public:
  struct capture_state {
    cudaStreamCaptureMode mode;
    std::thread::id thread;
    std::unique_ptr<CUgraph_st> graph;
    bool is_ruined = false;
  };

  // The default stream has no context of its own.
  CUstream_st(CUctx_st* context, unsigned long long number, bool blocking)
      : id(number), is_blocking(blocking), context_(context) {}

  CUctx_st& context() const {
    return *(context_ != nullptr ? context_ : samebits::emulator::current_context());
  }
  bool is_default() const { return context_ == nullptr; }

  // To the queue, or to the graph that is being captured.
  void add(samebits::emulator::operation work);
  // Runs all that is queued.
  void finish();

  const unsigned long long id;
  // Whether it and the default stream wait for each other.
  const bool is_blocking;
  std::unique_ptr<capture_state> capture;

 private:
  struct queued {
    std::uint64_t time;
    std::unique_ptr<samebits::emulator::grid> kernel;
    std::function<void()> other_work;
  };

  void run_before(std::uint64_t time);

  CUctx_st* context_;
  std::deque<queued> queue_;
};

namespace samebits::emulator {

CUstream_st& new_stream(CUctx_st* context, unsigned flags);
// Fails for a stream that has been destroyed.
CUstream_st& stream_of(cudaStream_t handle);
void finish_every_stream();

// Fails, and ruins the captures in question, if the thread's capture mode forbids what CUDA calls potentially
// unsafe: allocating, freeing and waiting.
void require_no_strict_capture();
// Fails, and ruins the stream's capture, if it has one.
void require_no_capture_of(CUstream_st& stream);

}  // namespace samebits::emulator
