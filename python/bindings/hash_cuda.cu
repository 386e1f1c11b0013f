#include <cuda_runtime.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>

#include "hash.hpp"

namespace samebits::python {
namespace {

constexpr unsigned threads_per_block = 256;
constexpr unsigned words_in_flight = 8;
constexpr std::uint64_t words_per_tile = std::uint64_t{threads_per_block} * words_in_flight;
// Enough to fill any GPU, and few enough that their atomic adds to one slot cost nothing.
constexpr std::uint64_t most_blocks_per_range = 2048;
constexpr unsigned ranges_per_launch = 24;

struct launch_requests {
  hash_request requests[ranges_per_launch];
  // Request r has the blocks from first_block[r] to first_block[r + 1] - 1.
  unsigned first_block[ranges_per_launch + 1];
};

// The blocks of a range take its tiles in turn, and a thread takes every 256th word of a tile. Each block
// adds its sum to the range's slot.
__global__ void hash_ranges(const __grid_constant__ launch_requests given, unsigned long long* slots) {
  unsigned mine = 0;
  while (given.first_block[mine + 1] <= blockIdx.x) ++mine;
  const byte_range range = given.requests[mine].range;
  const unsigned block = blockIdx.x - given.first_block[mine];
  const unsigned blocks = given.first_block[mine + 1] - given.first_block[mine];
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(range.data) % 8 == 0;
  const auto* const aligned = reinterpret_cast<const std::uint64_t*>(range.data);
  const std::uint64_t end = range.whole_words();

  unsigned long long sum = block == 0 && threadIdx.x == 0 ? range.hash_of_tail() : 0;
  for (std::uint64_t first = block * words_per_tile + threadIdx.x; first < end;
       first += blocks * words_per_tile) {
    std::uint64_t words[words_in_flight] = {};
#pragma unroll
    for (unsigned step = 0; step < words_in_flight; ++step) {
      const std::uint64_t position = first + step * threads_per_block;
      if (position < end) words[step] = is_aligned ? aligned[position] : range.word(position);
    }
#pragma unroll
    for (unsigned step = 0; step < words_in_flight; ++step) {
      const std::uint64_t position = first + step * threads_per_block;
      if (position < end) sum += hash_word(words[step], position);
    }
  }

  __shared__ unsigned long long warp_sums[threads_per_block / 32];
  for (unsigned distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (unsigned warp = 1; warp < threads_per_block / 32; ++warp) sum += warp_sums[warp];
  atomicAdd(&slots[given.requests[mine].slot], sum);
}

void require(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

class on_device {
 public:
  explicit on_device(int device) : device_(device) {
    require(cudaGetDevice(&before_));
    if (before_ != device_) require(cudaSetDevice(device_));
  }
  ~on_device() {
    if (before_ != device_) cudaSetDevice(before_);
  }
  on_device(const on_device&) = delete;
  on_device& operator=(const on_device&) = delete;

 private:
  int device_;
  int before_ = 0;
};

void clear(std::uint64_t* slots, std::size_t count, cudaStream_t stream) {
  require(cudaMemsetAsync(slots, 0, count * sizeof *slots, stream));
  // The next hash may be taken on another stream.
  require(cudaStreamSynchronize(stream));
}

}  // namespace

gpu_hashes::gpu_hashes(int device, std::size_t slots) : device_(device), size_(slots) {
  const on_device current(device_);
  std::uint64_t* memory = nullptr;
  require(cudaMalloc(&memory, slots * sizeof *memory));
  // A forked child may not call CUDA.
  slots_.reset(memory, [owner = getpid()](std::uint64_t* held) {
    if (getpid() == owner) cudaFree(held);
  });
  clear(memory, slots, nullptr);
}

void gpu_hashes::take(std::span<const hash_request> requests, void* stream) {
  const on_device current(device_);
  if (std::ranges::find(streams_, stream) == streams_.end()) streams_.push_back(stream);
  while (!requests.empty()) {
    const std::size_t count = std::min<std::size_t>(requests.size(), ranges_per_launch);
    launch_requests given{};
    for (std::size_t at = 0; at < count; ++at) {
      if (requests[at].slot >= size_) throw std::out_of_range("there is no such slot for a hash");
      given.requests[at] = requests[at];
      const std::uint64_t tiles = requests[at].range.whole_words() / words_per_tile + 1;
      given.first_block[at + 1] =
          given.first_block[at] + static_cast<unsigned>(std::min(tiles, most_blocks_per_range));
    }
    hash_ranges<<<given.first_block[count], threads_per_block, 0, static_cast<cudaStream_t>(stream)>>>(
        given, reinterpret_cast<unsigned long long*>(slots_.get()));
    require(cudaGetLastError());
    requests = requests.subspan(count);
  }
}

std::vector<std::uint64_t> gpu_hashes::collect(std::size_t count) {
  std::vector<std::uint64_t> hashes(count);
  if (streams_.empty()) return hashes;
  const on_device current(device_);
  for (void* stream : streams_) require(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)));
  auto* const stream = static_cast<cudaStream_t>(streams_.back());
  streams_.clear();
  count = std::min(count, size_);
  require(
      cudaMemcpyAsync(hashes.data(), slots_.get(), count * sizeof hashes[0], cudaMemcpyDeviceToHost, stream));
  clear(slots_.get(), count, stream);
  return hashes;
}

}  // namespace samebits::python
