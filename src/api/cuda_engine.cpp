#include <utility>

#include "api/engine.hpp"
#include "cuda/backend.hpp"
#include "plan/gpu_planner.hpp"

namespace samebits {
namespace detail {
namespace {

cudaPointerAttributes locate(const void* address) {
  cudaPointerAttributes attributes{};
  if (cudaPointerGetAttributes(&attributes, address) == cudaSuccess) return attributes;
  // As in a forked child, where CUDA no longer answers.
  cudaGetLastError();
  return {};
}

class cuda_engine final : public engine {
 public:
  cuda_engine(const cuda::device_state& state, cudaStream_t stream)
      : queue_{&state, stream}, facts_(state.facts) {}

  void run(const job& work, const plan_request& asked) override {
    const cuda::device_scope scope(device());
    cuda::run(queue_, work, plan_for_gpu(work, facts_, tuning_, asked), asked.kept);
  }

  void for_each(int64_t count, const task& step) override {
    const cuda::device_scope scope(device());
    cuda::for_each(queue_, count, step);
  }

  void zero(void* memory, int64_t bytes) override {
    const cuda::device_scope scope(device());
    queue_.zero(memory, bytes);
  }

  void copy_from_host(void* to, const void* from, int64_t bytes) override {
    const cuda::device_scope scope(device());
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cuda::check(cudaStreamIsCapturing(queue_.stream, &capture), "copying to the GPU");
    if (capture != cudaStreamCaptureStatusNone) {
      throw value_error(
          "host memory cannot be copied while a CUDA graph is captured; pass an array that is on the GPU");
    }
    cuda::check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, queue_.stream),
                "copying to the GPU");
    // Pageable memory has been read by now, but pinned memory is read later, and the caller may reuse it.
    if (locate(from).type != cudaMemoryTypeUnregistered) queue_.wait();
  }

  std::shared_ptr<void> allocate(int64_t bytes) override {
    const cuda::device_scope scope(device());
    return queue_.allocate(bytes);
  }

  void copy_to_host(void* to, const void* from, int64_t bytes) override {
    const cuda::device_scope scope(device());
    queue_.copy_to_host(to, from, bytes);
  }

  ranked_keys rank_keys(const column& keys, int64_t length) override {
    const cuda::device_scope scope(device());
    return cuda::rank_keys(queue_, keys, length);
  }

  void wait() override {
    const cuda::device_scope scope(device());
    queue_.wait();
    const fault_channel& channel = lease_.channel();
    if (channel.report->owner == channel.owner) throw_fault(std::exchange(*channel.report, {}));
  }

  void wait_for_inputs(uint64_t receipt) override {
    const fault_channel& channel = lease_.channel();
    if (receipt == 0 || !cuda::receipt_comes_soon(*channel.report, receipt) ||
        peek_word(&channel.report->owner) == channel.owner)
      wait();
  }

  fault_channel faults() const override { return lease_.channel(); }

  void check_location(const array_view& array, std::string_view name) const override {
    const cudaPointerAttributes where = locate(array.data());
    if (where.type == cudaMemoryTypeManaged) return;
    if (where.type != cudaMemoryTypeDevice) {
      throw value_error(std::string(name) +
                        " is in host memory, but the call runs on a GPU; copy it there first");
    }
    if (where.device != device()) {
      throw value_error(std::string(name) + " is on GPU " + std::to_string(where.device) +
                        ", but the call runs on GPU " + std::to_string(device()));
    }
  }

  int device() const override { return queue_.device->number; }
  std::string description() const override { return queue_.device->name; }
  gpu_facts* facts() override { return &facts_; }
  gpu_tuning* tuning() override { return &tuning_; }

 private:
  cuda::queue queue_;
  gpu_facts facts_;
  gpu_tuning tuning_;
  cuda::report_lease lease_;
};

}  // namespace

std::shared_ptr<engine> make_cuda_engine(CUstream_st* stream, int device) {
  const cuda::device_state& state = cuda::open_device(device);
  const cuda::device_scope scope(state.number);
  return std::make_shared<cuda_engine>(state, stream);
}

bool is_device_memory(const void* address) {
  return cuda::any_device_is_open() && locate(address).type == cudaMemoryTypeDevice;
}

}  // namespace detail

int cuda_device_count() { return detail::cuda::device_count(); }
bool built_with_cuda() { return true; }

}  // namespace samebits
