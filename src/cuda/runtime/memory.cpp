// GPU memory: the library's own pool, a caller's allocator, and memory that other streams may still be using.
#include <atomic>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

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
  check(cudaDeviceSynchronize(), "waiting for the GPU");
}

void* try_pool(const queue& on, int64_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, on.device->pool, on.stream);
  if (status != cudaErrorMemoryAllocation) check(status, "allocating GPU memory");
  if (status == cudaSuccess) return memory;
  cudaGetLastError();
  return nullptr;
}

std::shared_ptr<void> from_pool(const queue& on, int64_t bytes, cudaStream_t last_user) {
  void* memory = try_pool(on, bytes);
  if (memory == nullptr && !on.is_capturing()) {
    free_retired(on, false);
    if (const auto reclaim = reclaimer.load()) reclaim();
    memory = try_pool(on, bytes);
  }
  if (memory == nullptr) {
    throw memory_error("the GPU is out of memory: " + std::to_string(bytes) +
                       " bytes were needed; free some, or set a scratch limit");
  }
  return {memory, [device = on.device, stream = last_user](void* used) {
            // This fails only while the process ends, when there is nothing left to free.
            const device_scope scope(*device, std::nothrow);
            cudaFreeAsync(used, stream);
          }};
}

}  // namespace

std::shared_ptr<void> queue::allocate(int64_t bytes) const {
  free_retired(*this, true);
  return from_pool(*this, larger<int64_t>(bytes, 1), stream);
}

std::shared_ptr<void> queue::allocate_for_any_stream(int64_t bytes) const {
  free_retired(*this, true);
  const std::shared_ptr<void> memory = from_pool(*this, bytes, nullptr);
  return {memory.get(),
          [memory, bytes, number = device->number](void* /*same*/) { retire(number, memory, bytes); }};
}

std::shared_ptr<void> queue::scratch(int64_t bytes) const {
  bytes = larger<int64_t>(bytes, 1);
  void* const lent = lender != nullptr ? lender->allocate(bytes, device->number, stream) : nullptr;
  if (lent == nullptr) return from_pool(*this, bytes, stream);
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
