#include <utility>

#include "api/engine.hpp"
#include "api/front_end.hpp"
#include "api/memory_place.hpp"
#include "core/scratch_limit.hpp"
#include "cuda/backend.hpp"
#include "cuda/runtime/driver.hpp"
#include "plan/gpu/planner.hpp"

namespace samebits {
namespace detail {
namespace {

class cuda_engine final : public engine {
 public:
  cuda_engine(const cuda::device_state& state, cudaStream_t stream)
      : state_(state), stream_(stream), facts_(state.facts) {}

  void run(const job& work, const plan_request& asked) override {
    cuda::run(enter(), work, plan_for_gpu(work, facts_, tuning_, asked), asked.kept);
  }

  bool finds_any_positions(const job& work, const plan_request& asked) const override {
    return gathers_wide_positions(work, facts_, tuning_, asked);
  }

  void for_each(int64_t count, const task& step) override { cuda::for_each(enter(), count, step); }
  void with_queue(const std::function<void(const cuda::queue&)>& start) override { start(enter()); }
  void zero(void* memory, int64_t bytes) override { enter().zero(memory, bytes); }
  void copy(void* to, const void* from, int64_t bytes) override { enter().copy(to, from, bytes); }
  void copy_to_host(void* to, const void* from, int64_t bytes) override {
    enter().copy_to_host(to, from, bytes);
  }
  std::shared_ptr<void> allocate(int64_t bytes) override { return enter().allocate(bytes); }
  std::shared_ptr<void> scratch(int64_t bytes) override { return enter().scratch(bytes); }

  void copy_from_host(void* to, const void* from, int64_t bytes) override {
    const entered_queue on = enter();
    if (on.is_capturing()) {
      throw value_error(
          "host memory cannot be copied while a CUDA graph is captured; pass an array that is on the GPU");
    }
    on.copy(to, from, bytes);
    // Pageable memory has been read by now, but other kinds are read later, and the caller may reuse them.
    if (place_of_memory(from).type != memory_place::kind::pageable) on.wait();
  }

  ranked_keys rank_keys(const column& keys, int64_t length, int64_t scratch_limit) override {
    return cuda::rank_keys(enter(), keys, length, scratch_limit);
  }

  key_groups make_groups(const job& work, int64_t scratch_limit) override {
    if (std::max(work.shape.length, work.keys.size) >= INT32_MAX)
      throw value_error(
          "on a GPU, groups and their slices must each number fewer than 2^31 - 1; pass the index itself");
    const lasting_groups_plan plan = plan_groups(work.shape.length, work.keys.size, facts_, tuning_);
    spend_scratch(scratch_limit, plan.scratch_bytes);
    return cuda::make_groups(enter(), work, plan);
  }

  void wait() override {
    enter().wait();
    const fault_channel& channel = lease_.channel();
    if (channel.report->owner == channel.owner) throw_fault(std::exchange(*channel.report, {}));
  }

  void wait_for_inputs(uint64_t receipt) override {
    const fault_channel& channel = lease_.channel();
    if (receipt == 0 || !cuda::receipt_comes_soon(*channel.report, receipt) ||
        peek_word(&channel.report->owner) == channel.owner)
      wait();
  }

  void wait_for_every_stream() override {
    const cuda::device_scope scope(state_);
    cuda::wait_for_device();
  }

  bool is_capturing() const override { return enter().is_capturing(); }
  fault_channel faults() const override { return lease_.channel(); }
  int device() const override { return state_.number; }
  std::string description() const override { return state_.name; }
  gpu_facts* facts() override { return &facts_; }
  gpu_tuning* tuning() override { return &tuning_; }

 private:
  // Its GPU is current for as long as it lasts.
  struct entered_queue : cuda::queue {
    cuda::device_scope scope;
  };

  entered_queue enter() const { return {{&state_, stream_, lender.get()}, cuda::device_scope(state_)}; }

  const cuda::device_state& state_;
  cudaStream_t stream_;
  gpu_facts facts_;
  gpu_tuning tuning_;
  cuda::report_lease lease_{state_};
};

}  // namespace

std::shared_ptr<engine> make_cuda_engine(CUstream_st* stream, int device) {
  return std::make_shared<cuda_engine>(cuda::open_device(device), stream);
}

memory_place place_of_memory(const void* address) {
  if (!cuda::any_device_is_open()) return {};
  unsigned type = 0;
  unsigned is_managed = 0;
  int device = -1;
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void* answers[] = {&type, &is_managed, &device};
  if (cuda::driver().describe_pointer(std::size(asked), asked, answers,
                                      reinterpret_cast<CUdeviceptr>(address)) != CUDA_SUCCESS)
    return {};
  if (is_managed != 0) return {memory_place::kind::managed};
  if (type == CU_MEMORYTYPE_DEVICE) return {memory_place::kind::gpu, device};
  return {type == CU_MEMORYTYPE_HOST ? memory_place::kind::pinned : memory_place::kind::pageable};
}

int current_cuda_device() { return cuda::current_device(); }
void set_memory_reclaimer(void (*reclaim)()) { cuda::set_reclaimer(reclaim); }

void retire_shared_memory(int device, buffer memory) {
  const int64_t bytes = memory.size() * size_of(memory.type());
  cuda::retire(device, std::make_shared<buffer>(std::move(memory)), bytes);
}

}  // namespace detail

int cuda_device_count() { return detail::cuda::device_count(); }
bool built_with_cuda() { return true; }

}  // namespace samebits
