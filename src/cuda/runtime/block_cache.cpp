#include "cuda/runtime/block_cache.hpp"

#include <utility>

namespace samebits::detail::cuda {

block_cache& block_cache::of(const device_state& device) {
  static std::mutex lock;
  // Never destroyed: buffers may outlive static destructors.
  static auto* const caches = new std::map<int, block_cache>;
  const std::scoped_lock guard(lock);
  return caches->try_emplace(device.number, device).first->second;
}

block_cache::kind block_cache::kind_for(cudaStream_t stream, int64_t bytes) {
  // Unlike its handle, a stream's id is never given to another.
  unsigned long long id = 0;
  check(cudaStreamGetId(stream, &id), "asking about the stream");
  // Sizes go up in steps of at most an eighth, so that similar requests share blocks.
  return {id, round_up(bytes, int64_t{1} << larger(9, bit_width(bytes) - 4))};
}

void* block_cache::take(const kind& wanted) {
  const std::scoped_lock guard(lock_);
  const auto found = blocks_.extract(wanted);
  if (found.empty()) return nullptr;
  bytes_ -= wanted.bytes;
  return found.mapped();
}

void block_cache::put(const kind& given, void* block) {
  std::unique_lock guard(lock_);
  blocks_.emplace(given, block);
  bytes_ += given.bytes;
  if (bytes_ <= device_.kept_bytes) return;
  guard.unlock();
  empty();
}

void block_cache::empty() {
  std::unique_lock guard(lock_);
  const auto freed = std::exchange(blocks_, {});
  bytes_ = 0;
  guard.unlock();
  const device_scope scope(device_, std::nothrow);
  for (const auto& [unused, block] : freed) cudaFree(block);
}

}  // namespace samebits::detail::cuda
