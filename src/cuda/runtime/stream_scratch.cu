#include <map>
#include <mutex>

#include "cuda/runtime/stream_scratch.hpp"

namespace samebits::detail::cuda {
namespace {

constexpr std::size_t most_streams = 128;
constexpr int64_t bytes_per_stream = 3 * scratch_alignment;

// CUDA zeroes it as it loads the library into a context.
__device__ uint4 scratch_of_streams[most_streams * bytes_per_stream / sizeof(uint4)];

// `most_streams` once all are taken. Unlike its handle, a stream's id is never given to another.
std::size_t number_of(cudaStream_t stream) {
  unsigned long long id = 0;
  check(cudaStreamGetId(stream, &id), "asking about the stream");
  static std::mutex lock;
  // Never destroyed: calls may outlive static destructors.
  static auto* const numbers = new std::map<unsigned long long, std::size_t>;
  const std::scoped_lock guard(lock);
  if (numbers->size() == most_streams && !numbers->contains(id)) return most_streams;
  return numbers->try_emplace(id, numbers->size()).first->second;
}

}  // namespace

std::byte* zeroed_scratch_of_stream(const queue& on, int64_t bytes) {
  if (bytes > bytes_per_stream || on.is_capturing()) return nullptr;
  const std::size_t number = number_of(on.stream);
  if (number == most_streams) return nullptr;
  void* first = nullptr;
  check(cudaGetSymbolAddress(&first, scratch_of_streams), "finding the stream's scratch");
  return static_cast<std::byte*>(first) + number * bytes_per_stream;
}

}  // namespace samebits::detail::cuda
