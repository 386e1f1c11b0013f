// The hash by which `samebits diff` compares tensors. It is the same on the CPU and on a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#ifdef __CUDACC__
#define SAMEBITS_HASH_FUNCTION __host__ __device__ inline
#else
#define SAMEBITS_HASH_FUNCTION inline
#endif

namespace samebits::python {

// A range of memory is read as 8-byte words, of which the last is padded with zeros. Its hash is the sum of
// this over its words, so any number of threads can share the work. The mixing is SplitMix64's finalizer,
// which is one-to-one: a change within one word always changes the sum, and any other change fails to do so
// only by a chance of about 2^-64.
SAMEBITS_HASH_FUNCTION std::uint64_t hash_word(std::uint64_t word, std::uint64_t position) {
  word ^= (position + 1) * 0x9e3779b97f4a7c15U;
  word = (word ^ (word >> 30U)) * 0xbf58476d1ce4e5b9U;
  word = (word ^ (word >> 27U)) * 0x94d049bb133111ebU;
  return word ^ (word >> 31U);
}

struct byte_range {
  const unsigned char* data;
  std::uint64_t bytes;

  SAMEBITS_HASH_FUNCTION std::uint64_t whole_words() const { return bytes / 8; }

  // For any alignment.
  SAMEBITS_HASH_FUNCTION std::uint64_t word(std::uint64_t position) const {
    std::uint64_t loaded = 0;
    std::memcpy(&loaded, data + 8 * position, 8);
    return loaded;
  }

  SAMEBITS_HASH_FUNCTION std::uint64_t hash_of_tail() const {
    std::uint64_t tail = 0;
    for (std::uint64_t at = bytes; at % 8 != 0; --at) tail = tail << 8U | data[at - 1];
    return bytes % 8 == 0 ? 0 : hash_word(tail, whole_words());
  }
};

// A range, and the slot that takes its hash.
struct hash_request {
  byte_range range;
  std::uint32_t slot;
};

// Hashes that stay on one GPU until they are collected, so that taking one waits for nothing.
class gpu_hashes {
 public:
  gpu_hashes(int device, std::size_t slots);

  // Each slot must be empty.
  void take(std::span<const hash_request> requests, void* stream);
  // Waits for the streams that were used, and empties the first `count` slots. An empty slot gives 0.
  std::vector<std::uint64_t> collect(std::size_t count);

 private:
  int device_;
  std::size_t size_;
  std::shared_ptr<std::uint64_t> slots_;
  std::vector<void*> streams_;
};

}  // namespace samebits::python
