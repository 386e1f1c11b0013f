#include "cuda/runtime/launch_config.hpp"

#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "cuda/runtime/driver.hpp"
#include "samebits/error.hpp"

namespace samebits::detail::cuda {
namespace {

// What a kernel may take without asking.
constexpr int default_shared_bytes = 48 * 1024;

struct stream_context {
  CUcontext handle = nullptr;
  // Unlike the handle, it is never given to another context.
  unsigned long long id = 0;

  explicit stream_context(cudaStream_t stream) {
    if (driver().context_of_stream(stream, &handle) != CUDA_SUCCESS ||
        driver().id_of_context(handle, &id) != CUDA_SUCCESS)
      throw device_error("CUDA failed while asking for the stream's context");
  }
};

// CUDA's answers about a kernel are for the current context, which need not be the stream's.
class entered_context {
 public:
  explicit entered_context(CUcontext context) { driver().push_context(context); }
  ~entered_context() { driver().pop_context(&left_); }
  entered_context(const entered_context&) = delete;
  entered_context& operator=(const entered_context&) = delete;

 private:
  CUcontext left_ = nullptr;
};

// The keys start with a context's id and a kernel.
struct known_kernels {
  std::mutex lock;
  std::set<std::tuple<unsigned long long, const void*>> allowed_most_shared;
  // Then come a block's threads and its shared memory.
  std::map<std::tuple<unsigned long long, const void*, int, int>, block_room> rooms;
};

// Never destroyed: contexts may outlive static destructors.
known_kernels& kernels() {
  static auto* const instance = new known_kernels;
  return *instance;
}

int most_dynamic_bytes(const device_state& device) { return device.facts.shared_bytes - static_shared_bytes; }

// Always the device's most, so that threads which launch one kernel at once cannot undercut each other.
void allow_shared_memory(const queue& on, const void* kernel, int bytes) {
  if (bytes <= default_shared_bytes - static_shared_bytes) return;
  const stream_context context(on.stream);
  const std::scoped_lock guard(kernels().lock);
  if (kernels().allowed_most_shared.contains({context.id, kernel})) return;
  const entered_context entered(context.handle);
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             most_dynamic_bytes(*on.device)),
        "preparing a kernel");
  kernels().allowed_most_shared.emplace(context.id, kernel);
}

int multiprocessors_of([[maybe_unused]] CUcontext context, const device_state& device) {
#if CUDA_VERSION >= 12040
  const auto ask = driver().resources_of_context;
  if (CUdevResource part{}; ask != nullptr && ask(context, &part, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS)
    return smaller(static_cast<int>(part.sm.smCount), device.facts.multiprocessors);
#endif
  return device.facts.multiprocessors;
}

block_room ask_for_room(const queue& on, CUcontext context, const void* kernel, const launch_shape& shape) {
  const launch_config config(on, kernel, shape, launch_kind::ordinary);
  const entered_context entered(context);
  block_room room{};
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&room.grid, kernel, shape.threads, shape.shared_bytes),
        "asking how many blocks fit");
  room.grid *= multiprocessors_of(context, *on.device);
  if (!on.device->facts.has_clusters) return room;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
        "preparing a kernel");
  check(cudaOccupancyMaxPotentialClusterSize(&room.cluster, kernel, config.get()),
        "asking how large a cluster fits");
  return room;
}

}  // namespace

launch_config::launch_config(const queue& on, const void* kernel, const launch_shape& shape, launch_kind kind)
    : config_{dim3(static_cast<unsigned>(shape.blocks)),
              dim3(shape.threads),
              static_cast<std::size_t>(shape.shared_bytes),
              on.stream,
              attributes_,
              0} {
  allow_shared_memory(on, kernel, shape.shared_bytes);
  const auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue& {
    attributes_[config_.numAttrs].id = id;
    return attributes_[config_.numAttrs++].val;
  };
  if (kind == launch_kind::cooperative) {
    add(cudaLaunchAttributeCooperative).cooperative = 1;
  } else if (kind != launch_kind::ordinary && on.device->overlaps_kernels) {
    add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
  }
  if (kind == launch_kind::cluster && shape.blocks > 1)
    add(cudaLaunchAttributeClusterDimension).clusterDim = {config_.gridDim.x, 1, 1};
}

block_room room_for(const queue& on, const void* kernel, const launch_shape& shape) {
  const stream_context context(on.stream);
  // The amount of shared memory differs from call to call, so one answer for the most serves them all.
  const int shared_bytes = shape.shared_bytes > 0 ? most_dynamic_bytes(*on.device) : 0;
  const std::tuple key{context.id, kernel, shape.threads, shared_bytes};
  std::unique_lock guard(kernels().lock);
  if (const auto found = kernels().rooms.find(key); found != kernels().rooms.end()) return found->second;
  guard.unlock();
  const block_room room =
      ask_for_room(on, context.handle, kernel, {most_cluster_blocks, shape.threads, shared_bytes});
  guard.lock();
  return kernels().rooms[key] = room;
}

}  // namespace samebits::detail::cuda
