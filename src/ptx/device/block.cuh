// Adds in shared memory. A block borrows a seat in the shadow, and settles its targets at each barrier.
#pragma once

#include "ptx/device/guard.cuh"

namespace samebits::ptx {

struct block_state {
  uint32_t seat;
  // The bytes that have been added to since the last barrier lie in [low, high).
  uint32_t low;
  uint32_t high;
  // Threads take targets to settle from this counter. Fixed shares would fail, since some threads may have
  // exited.
  uint32_t next_to_settle;
  uint32_t threads_running;

  __device__ __forceinline__ uint64_t address_of(uint32_t offset) const {
    return first_seat_address + (uint64_t{seat} << seat_bits) + offset;
  }
};
static_assert(sizeof(block_state) <= block_state_bytes);

__device__ __forceinline__ block_state& this_block() {
  return *reinterpret_cast<block_state*>(end_of_shared_memory() - block_state_bytes);
}

__device__ __forceinline__ uint32_t offset_in_seat(const void* shared) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(shared)) & seat_mask;
}

// A multiprocessor's blocks reuse the same few seats, and so the same planes.
__device__ __forceinline__ uint32_t take_seat(const shadow& sums) {
  SAMEBITS_NO_UNROLL
  for (uint32_t word = multiprocessor_number();; ++word) {
    word %= seat_count / 32;
    uint32_t* const seats = sums.header()->seats_taken + word;
    SAMEBITS_NO_UNROLL
    for (uint32_t taken = load_coherent(seats); taken != ~0U;) {
      const int seat = __ffs(static_cast<int>(~taken)) - 1;
      taken = atomicOr(seats, 1U << seat);
      if ((taken >> seat & 1) == 0) return word * 32 + seat;
    }
  }
}

// Every thread calls this first.
__device__ __forceinline__ void enter_block(const shadow& sums) {
  if (threadIdx.x == 0 && threadIdx.y == 0 && threadIdx.z == 0) {
    this_block() = {take_seat(sums), ~0U, 0, 0, blockDim.x * blockDim.y * blockDim.z};
    __threadfence();
  }
  wait_for_block();
}

// The address under which the shadow knows a target that may be in shared memory.
__device__ __forceinline__ uint64_t seated_address(const void* target, uint32_t bytes) {
  if (!__isShared(target)) return reinterpret_cast<uint64_t>(target);
  block_state& block = this_block();
  const uint32_t offset = offset_in_seat(target);
  if (offset < load_coherent(&block.low)) atomicMin(&block.low, offset);
  if (offset + bytes > load_coherent(&block.high)) atomicMax(&block.high, offset + bytes);
  return block.address_of(offset);
}

__device__ __forceinline__ void guard_in_block(const shadow& sums, const void* place, uint32_t bytes) {
  if (!__isShared(place)) return;
  const block_state& block = this_block();
  const uint32_t offset = offset_in_seat(place);
  if (offset + bytes > load_coherent(&block.low) && offset < load_coherent(&block.high)) {
    out_of_line<flush>(sums.address(), block.address_of(offset), bytes);
  }
}

// `formats` has a bit for each format that the kernel adds in shared memory.
static __device__ __noinline__ void settle_range(uint64_t shadow_address, uint32_t low, uint32_t high,
                                                 uint32_t formats) {
  const shadow sums(shadow_address);
  block_state& block = this_block();
  const uint32_t step = size_of(static_cast<format>(__ffs(static_cast<int>(formats)) - 1));
  SAMEBITS_NO_UNROLL
  for (uint32_t offset; (offset = low + step * atomicAdd(&block.next_to_settle, 1)) < high;) {
    const uint64_t address = block.address_of(offset);
    SAMEBITS_NO_UNROLL
    for (uint32_t left = formats; left != 0; left &= left - 1) {
      const page where = page::of(address, static_cast<format>(__ffs(static_cast<int>(left)) - 1));
      if (offset % size_of(where.type) == 0) {
        settle_target<true>(sums, where, sums.newest_plane(where), target_in_page(address, where.type));
      }
    }
  }
}

// Every thread calls this before each barrier of the whole block, and settles some of the targets. That
// barrier then makes the totals visible.
__device__ __forceinline__ void settle_block(const shadow& sums, uint32_t formats) {
  block_state& block = this_block();
  wait_for_block();
  const uint32_t low = load_coherent(&block.low);
  const uint32_t high = load_coherent(&block.high);
  store_coherent(&block.next_to_settle, 0U);
  wait_for_block();
  if (low >= high) return;
  store_coherent(&block.low, ~0U);
  store_coherent(&block.high, 0U);
  out_of_line<settle_range>(sums.address(), low, high, formats);
}

// Every thread calls this last. The last of them leaves the seat's planes empty for the next block.
__device__ __forceinline__ void leave_block(const shadow& sums, uint32_t formats) {
  block_state& block = this_block();
  __threadfence_block();
  if (atomicSub(&block.threads_running, 1) != 1) return;
  __threadfence_block();
  block.next_to_settle = 0;
  if (block.low < block.high) out_of_line<settle_range>(sums.address(), block.low, block.high, formats);
  __threadfence();
  atomicAnd(sums.header()->seats_taken + block.seat / 32, ~(1U << block.seat % 32));
}

}  // namespace samebits::ptx
