// Stands in for a memory pool on a GPU that has none. cudaFree waits for the whole device, so a block that a
// stream has done with is kept instead, for that stream's next request of about its size.
#pragma once

#include <map>
#include <mutex>

#include "cuda/runtime/runtime.hpp"

namespace samebits::detail::cuda {

class block_cache {
 public:
  // Blocks of one kind can stand for each other.
  struct kind {
    unsigned long long stream_id;
    int64_t bytes;

    auto operator<=>(const kind&) const = default;
  };

  explicit block_cache(const device_state& device) : device_(device) {}
  static block_cache& of(const device_state& device);
  static kind kind_for(cudaStream_t stream, int64_t bytes);

  // Null if there is none.
  void* take(const kind& wanted);
  // For a block from cudaMalloc, which work on its stream may still be using.
  void put(const kind& given, void* block);
  void empty();

 private:
  const device_state& device_;
  std::mutex lock_;
  std::multimap<kind, void*> blocks_;
  int64_t bytes_ = 0;
};

}  // namespace samebits::detail::cuda
