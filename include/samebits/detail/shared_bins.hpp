// One block's private bins in shared memory: the pieces under block_bins and under the bulk strategies.
// Zeroed words are empty bins. Only 32-bit integer atomics are native there, so counts and sums use nothing
// else.
#pragma once

#include "samebits/detail/intrinsics.hpp"
#include "samebits/detail/ordering.hpp"

#ifdef __CUDACC__

namespace samebits::detail {

__device__ __forceinline__ int thread_in_block() {
  return static_cast<int>((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x);
}

__device__ __forceinline__ int threads_in_block() {
  return static_cast<int>(blockDim.x * blockDim.y * blockDim.z);
}

// Bins are repeated 2^copy_shift times, side by side, and each lane uses one copy: with 32 copies no two
// lanes ever share a bank. A plane is one word for every copy of every bin.
struct shared_layout {
  int bins;
  int copy_shift;

  SAMEBITS_INLINE int copies() const { return 1 << copy_shift; }
  SAMEBITS_INLINE int plane() const { return bins << copy_shift; }

  __device__ __forceinline__ uint32_t slot(uint32_t bin) const {
    return bin * static_cast<uint32_t>(copies()) + (threadIdx.x & static_cast<uint32_t>(copies() - 1));
  }

  // The shared-memory address of this lane's word for a bin, in one instruction once a loop is running.
  __device__ __forceinline__ uint32_t address(const void* first_plane, uint32_t bin) const {
    return multiply_add(bin, 4 << copy_shift, shared_address(first_plane) + 4 * slot(0));
  }

  // Visits each copy of a bin. Neighbouring bins start at different copies, so a warp reads distinct banks.
  template <class Visit>
  __device__ __forceinline__ void for_each_slot(int bin, Visit&& visit) const {
    for (int copy = 0; copy < copies(); ++copy) visit((bin << copy_shift) + ((bin + copy) & (copies() - 1)));
  }
};

__device__ __forceinline__ void clear_shared(uint32_t* words, int count) {
  for (int word = thread_in_block(); word < count; word += threads_in_block()) words[word] = 0;
}

// Counts take one plane. Each copy of a bin must stay below 2^32.
struct shared_counts {
  uint32_t* words;
  shared_layout layout;

  __device__ __forceinline__ void add(uint32_t bin, uint32_t count = 1) const {
    add_shared(layout.address(words, bin), count);
  }

  __device__ __forceinline__ uint64_t total(int bin) const {
    uint64_t sum = 0;
    layout.for_each_slot(bin, [&](int slot) { sum += words[slot]; });
    return sum;
  }
};

// Max and OR soon stop changing a word, and a load costs far less than a contended atomic.
template <class Word>
__device__ __forceinline__ void atomic_fold(fold how, Word* target, Word word) {
  using native = std::conditional_t<sizeof(Word) == 4, unsigned, unsigned long long>;
  auto* const place = reinterpret_cast<native*>(target);
  const native operand = word;
  if (how == fold::bit_xor) {
    atomicXor(place, operand);
    return;
  }
  const native seen = *static_cast<volatile native*>(place);
  if (how == fold::max) {
    if (operand > seen) atomicMax(place, operand);
  } else if ((operand & ~seen) != 0) {
    atomicOr(place, operand);
  }
}

// Folds take one plane, of uint32_t or uint64_t words.
template <class Word>
struct shared_folds {
  Word* words;
  shared_layout layout;
  fold how;

  __device__ __forceinline__ void add(uint32_t bin, Word word) const {
    atomic_fold(how, words + layout.slot(bin), word);
  }

  __device__ __forceinline__ Word total(int bin) const {
    Word result = 0;
    layout.for_each_slot(bin, [&](int slot) { result = folded(how, result, words[slot]); });
    return result;
  }
};

}  // namespace samebits::detail

#endif
