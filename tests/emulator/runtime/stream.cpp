// Streams, and CUDA's rules for capturing them.
#include "runtime/stream.hpp"

#include <cuda.h>

#include <algorithm>
#include <list>
#include <utility>

namespace samebits::emulator {
namespace {

// A real queue fills up too, and then the host waits.
constexpr std::size_t longest_queue = 1024;

// Counts the operations that have been queued on any stream.
std::uint64_t now = 0;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

// The default stream comes first.
std::list<CUstream_st>& streams() {
  static auto& all = *[] {
    auto* const made = new std::list<CUstream_st>;
    made->emplace_back(nullptr, 1, false);
    return made;
  }();
  return all;
}

template <class Conflicts>
void ruin_captures(cudaError_t error, Conflicts&& conflicts) {
  bool found = false;
  for (CUstream_st& stream : streams()) {
    if (stream.capture != nullptr && conflicts(stream)) found = stream.capture->is_ruined = true;
  }
  require(!found, error);
}

// The default stream would have to wait for the blocking ones, and so cannot be used while one is captured.
void require_usable(const CUstream_st& stream) {
  if (stream.is_default())
    ruin_captures(cudaErrorStreamCaptureImplicit, [](const CUstream_st& other) { return other.is_blocking; });
}

}  // namespace

CUstream_st& new_stream(CUctx_st* context, unsigned flags) {
  static unsigned long long last_id = 1;
  return streams().emplace_back(context, ++last_id, (flags & cudaStreamNonBlocking) == 0);
}

CUstream_st& stream_of(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy) return streams().front();
  require(std::ranges::any_of(streams(), [&](const CUstream_st& stream) { return &stream == handle; }),
          cudaErrorInvalidResourceHandle);
  return *handle;
}

void finish_every_stream() { std::ranges::for_each(streams(), &CUstream_st::finish); }

void require_no_strict_capture() {
  if (capture_mode == cudaStreamCaptureModeRelaxed) return;
  ruin_captures(cudaErrorStreamCaptureUnsupported, [](const CUstream_st& stream) {
    if (stream.capture->thread == std::this_thread::get_id())
      return stream.capture->mode != cudaStreamCaptureModeRelaxed;
    return stream.capture->mode == cudaStreamCaptureModeGlobal && capture_mode == cudaStreamCaptureModeGlobal;
  });
}

void require_no_capture_of(CUstream_st& stream) {
  ruin_captures(cudaErrorStreamCaptureUnsupported,
                [&](const CUstream_st& other) { return &other == &stream; });
  require_usable(stream);
}

}  // namespace samebits::emulator

using namespace samebits::emulator;

void CUstream_st::add(operation work) {
  require_usable(*this);
  if (capture != nullptr) {
    require(!capture->is_ruined, cudaErrorStreamCaptureInvalidated);
    capture->graph->operations.push_back(std::move(work));
  } else if (auto* const launch = std::get_if<launch_description>(&work)) {
    queue_.push_back({++now, std::make_unique<grid>(std::move(*launch)), nullptr});
  } else {
    queue_.push_back({++now, nullptr, std::get<std::function<void()>>(std::move(work))});
  }
  if (queue_.size() > longest_queue) finish();
}

void CUstream_st::finish() {
  // An operation that does nothing still waits for the streams that this one must follow.
  queue_.push_back({++now, nullptr, [] {}});
  run_before(now + 1);
}

void CUstream_st::run_before(std::uint64_t time) {
  while (!queue_.empty() && queue_.front().time < time) {
    const queued first = std::move(queue_.front());
    queue_.pop_front();
    for (CUstream_st& other : streams()) {
      if (is_default() ? other.is_blocking : is_blocking && other.is_default()) other.run_before(first.time);
    }
    if (first.kernel == nullptr) {
      first.other_work();
      continue;
    }
    // Work on another stream may have to come between two kernels, unless they were queued one after the
    // other.
    grid* const next =
        !queue_.empty() && queue_.front().time == first.time + 1 ? queue_.front().kernel.get() : nullptr;
    first.kernel->run(next != nullptr && next->launch().is_dependent ? next : nullptr);
  }
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return runtime_call([&] { *stream = &new_stream(current_context(), flags); });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return runtime_call([&] {
    stream_of(stream).finish();
    streams().remove_if([&](const CUstream_st& each) { return &each == stream; });
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return runtime_call([&] {
    require_no_capture_of(stream_of(stream));
    require_no_strict_capture();
    stream_of(stream).finish();
  });
}

cudaError_t cudaDeviceSynchronize() {
  return runtime_call([] {
    ruin_captures(cudaErrorStreamCaptureUnsupported, [](const CUstream_st&) { return true; });
    finish_every_stream();
  });
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return runtime_call([&] { *id = stream_of(stream).id; });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return driver_call([&] { *context = &stream_of(stream).context(); });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  *mode = static_cast<CUstreamCaptureMode>(
      std::exchange(capture_mode, static_cast<cudaStreamCaptureMode>(*mode)));
  return CUDA_SUCCESS;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  return runtime_call([&] {
    CUstream_st& stream = stream_of(handle);
    require(!stream.is_default() && stream.capture == nullptr, cudaErrorStreamCaptureUnsupported);
    stream.capture.reset(
        new CUstream_st::capture_state{mode, std::this_thread::get_id(), std::make_unique<CUgraph_st>()});
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return runtime_call([&] {
    const auto capture = std::move(stream_of(stream).capture);
    require(capture != nullptr, cudaErrorIllegalState);
    require(!capture->is_ruined, cudaErrorStreamCaptureInvalidated);
    *graph = capture->graph.release();
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus* status) {
  return runtime_call([&] {
    const CUstream_st& stream = stream_of(handle);
    const auto blocks = [](const CUstream_st& other) {
      return other.is_blocking && other.capture != nullptr;
    };
    require(!stream.is_default() || std::ranges::none_of(streams(), blocks), cudaErrorStreamCaptureImplicit);
    *status = stream.capture == nullptr   ? cudaStreamCaptureStatusNone
              : stream.capture->is_ruined ? cudaStreamCaptureStatusInvalidated
                                          : cudaStreamCaptureStatusActive;
  });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* /*id*/, cudaGraph_t* graph,
                                     const cudaGraphNode_t** /*nodes*/, const cudaGraphEdgeData** /*edges*/,
                                     std::size_t* /*count*/) {
  const cudaError_t error = cudaStreamIsCapturing(stream, status);
  if (error == cudaSuccess && *status == cudaStreamCaptureStatusActive) *graph = stream->capture->graph.get();
  return error;
}
