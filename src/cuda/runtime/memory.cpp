// GPU memory: the library's own pool, a caller's allocator, and memory that other streams may still be using.
#include <atomic>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "cuda/runtime/block_cache.hpp"
#include "cuda/runtime/runtime.hpp"
#include "samebits/error.hpp"

namespace samebits::detail::cuda {
namespace {

// Waiting for a whole GPU is slow and holds up every stream, so it is done for many arrays at once.
constexpr int64_t most_retired_bytes = 64 << 20;
constexpr std::size_t most_retired_arrays = 1024;

struct retired_memory {
  std::vector<std::shared_ptr<void>> arrays;
  int64_t bytes = 0;

  bool is_due() const { return bytes > most_retired_bytes || arrays.size() > most_retired_arrays; }
};

std::mutex retired_lock;
std::atomic<void (*)()> reclaimer = nullptr;

// Never destroyed: CUDA may be gone by then.
retired_memory& retired_on(int device) {
  static auto* const devices = new std::map<int, retired_memory>;
  return (*devices)[device];
}

void free_retired(const queue& on, bool only_if_due) {
  std::unique_lock guard(retired_lock);
  retired_memory& retired = retired_on(on.device->number);
  if (retired.arrays.empty() || (only_if_due && !retired.is_due()) || on.is_capturing()) return;
  const retired_memory freed = std::exchange(retired, {});
  guard.unlock();
  wait_for_device();
}

// A pool goes on counting what cudaFree gives back as being in use. The stream is a new one, since any other
// may be part of a capture.
void free_idle(const device_state& device, void* memory) {
  cudaStream_t stream = nullptr;
  if (device.pool == nullptr || cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) != cudaSuccess) {
    cudaFree(memory);
    return;
  }
  cudaFreeAsync(memory, stream);
  cudaStreamDestroy(stream);
}

// For memory that no stream can free in its own order.
void retire_address(const device_state& device, void* memory, int64_t bytes) {
  const auto free_now = [&device](void* unused) {
    const device_scope scope(device, std::nothrow);
    free_idle(device, unused);
  };
  retire(device.number, {memory, free_now}, bytes);
}

// Null if the GPU has no room.
void* try_allocate(const queue& on, int64_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = on.device->pool != nullptr
                                 ? cudaMallocFromPoolAsync(&memory, bytes, on.device->pool, on.stream)
                                 : cudaMalloc(&memory, bytes);
  if (status != cudaErrorMemoryAllocation) check(status, "allocating GPU memory");
  if (status == cudaSuccess) return memory;
  cudaGetLastError();
  return nullptr;
}

void* new_memory(const queue& on, int64_t bytes) {
  void* memory = try_allocate(on, bytes);
  if (memory == nullptr && !on.is_capturing()) {
    free_retired(on, false);
    block_cache::of(*on.device).empty();
    if (const auto reclaim = reclaimer.load()) reclaim();
    memory = try_allocate(on, bytes);
  }
  if (memory == nullptr) {
    throw memory_error("the GPU is out of memory: " + std::to_string(bytes) +
                       " bytes were needed; free some, or set a scratch limit");
  }
  return memory;
}

// A stream that is being captured can free only what it allocated meanwhile. The default stream can do
// nothing while a blocking stream is captured, and then the question itself fails.
bool can_free_older_memory(cudaStream_t stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  if (cudaStreamIsCapturing(stream, &capture) == cudaSuccess) return capture == cudaStreamCaptureStatusNone;
  cudaGetLastError();
  return false;
}

std::shared_ptr<void> from_pool(const queue& on, int64_t bytes, bool may_meet_a_capture) {
  return {new_memory(on, bytes), [on, bytes, may_meet_a_capture](void* used) {
            // This fails only while the process ends, when there is nothing left to free.
            const device_scope scope(*on.device, std::nothrow);
            if (may_meet_a_capture && !can_free_older_memory(on.stream))
              return retire_address(*on.device, used, bytes);
            cudaFreeAsync(used, on.stream);
          }};
}

// Retired when its last owner lets go of it.
std::shared_ptr<void> for_any_stream(const queue& on, int64_t bytes) {
  return {new_memory(on, bytes),
          [device = on.device, bytes](void* used) { retire_address(*device, used, bytes); }};
}

// Makes the graph that is being captured one of the memory's owners. CUDA tells of the graph's end on a
// thread that may not call it, which retiring does not.
void share_with_graph(const queue& on, const std::shared_ptr<void>& memory) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  cudaGraph_t graph = nullptr;
  check(cudaStreamGetCaptureInfo(on.stream, &capture, nullptr, &graph), "asking about the stream");
  cudaUserObject_t owner = nullptr;
  const auto let_go = [](void* share) { delete static_cast<std::shared_ptr<void>*>(share); };
  check(cudaUserObjectCreate(&owner, new std::shared_ptr(memory), let_go, 1, cudaUserObjectNoDestructorSync),
        "giving memory to a graph");
  check(cudaGraphRetainUserObject(graph, owner, 1, cudaGraphUserObjectMove), "giving memory to a graph");
}

std::shared_ptr<void> without_pool(const queue& on, int64_t bytes) {
  free_retired(on, true);
  if (on.is_capturing()) {
    const std::shared_ptr<void> memory = for_any_stream(on, bytes);
    share_with_graph(on, memory);
    return memory;
  }
  block_cache& cache = block_cache::of(*on.device);
  const block_cache::kind kind = block_cache::kind_for(on.stream, bytes);
  void* const cached = cache.take(kind);
  return {cached != nullptr ? cached : new_memory(on, kind.bytes),
          [&cache, kind](void* used) { cache.put(kind, used); }};
}

}  // namespace

std::shared_ptr<void> queue::allocate(int64_t bytes) const {
  bytes = larger<int64_t>(bytes, 1);
  if (device->pool == nullptr) return without_pool(*this, bytes);
  free_retired(*this, true);
  return from_pool(*this, bytes, !is_capturing());
}

std::shared_ptr<void> queue::allocate_for_any_stream(int64_t bytes) const {
  free_retired(*this, true);
  return for_any_stream(*this, bytes);
}

std::shared_ptr<void> queue::scratch(int64_t bytes) const {
  bytes = larger<int64_t>(bytes, 1);
  void* const lent = lender != nullptr ? lender->allocate(bytes, device->number, stream) : nullptr;
  if (lent == nullptr)
    return device->pool != nullptr ? from_pool(*this, bytes, false) : without_pool(*this, bytes);
  std::shared_ptr<void> memory(
      lent, [*this, bytes](void* used) { lender->deallocate(used, bytes, device->number, stream); });
  if (reinterpret_cast<std::uintptr_t>(lent) % 16 != 0)
    throw value_error("the context's allocator gave memory that is not aligned to 16 bytes");
  return memory;
}

void retire(int device, std::shared_ptr<void> memory, int64_t bytes) {
  const std::scoped_lock guard(retired_lock);
  retired_on(device).arrays.push_back(std::move(memory));
  retired_on(device).bytes += bytes;
}

void set_reclaimer(void (*reclaim)()) { reclaimer = reclaim; }

}  // namespace samebits::detail::cuda
