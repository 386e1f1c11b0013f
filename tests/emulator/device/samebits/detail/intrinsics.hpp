// Stands in for include/samebits/detail/intrinsics.hpp, which says what each function does.
#pragma once

#include "samebits/detail/config.hpp"

#ifdef __CUDACC__

#include <bit>
#include <utility>

#include "machine/card.hpp"

namespace samebits::detail {

// Arithmetic

inline uint32_t multiply_add(uint32_t a, uint32_t b, uint32_t c) { return a * b + c; }

inline void add_carry_of(uint32_t a, uint32_t b, uint32_t& low, uint32_t& high) {
  const uint64_t sum = (uint64_t{high} << 32 | low) + ((uint64_t{a} + b) >> 32);
  low = static_cast<uint32_t>(sum);
  high = static_cast<uint32_t>(sum >> 32);
}

inline float ieee_add(float a, float b) { return a + b; }
inline float ieee_multiply(float a, float b) { return a * b; }

inline float convert_float16(std::uint16_t bits) { return std::bit_cast<_Float16>(bits); }

// A float64 holds a product of 16-bit floats, and the callers' sums lose nothing that could decide a tie.
inline std::uint16_t fma_float16(std::uint16_t a, std::uint16_t b, std::uint16_t c) {
  return __half_raw(__double2half(double{convert_float16(a)} * convert_float16(b) + convert_float16(c))).x;
}

inline std::uint16_t fma_bfloat16(std::uint16_t a, std::uint16_t b, std::uint16_t c) {
  const auto wide = [](uint32_t bits) -> double { return std::bit_cast<float>(bits << 16); };
  return __nv_bfloat16_raw(__double2bfloat16(wide(a) * wide(b) + wide(c))).x;
}

inline int opaque_one() { return 1; }

template <class T>
void make_opaque(T& /*value*/) {}

// Shared memory

inline uint32_t* dynamic_shared_memory() {
  return reinterpret_cast<uint32_t*>(emulator::dynamic_shared_begin());
}
inline uint32_t dynamic_shared_bytes() { return emulator::dynamic_shared_size(); }
inline uint32_t shared_address(const void* pointer) { return emulator::shared_address_of(pointer); }

inline int32_t fetch_add_shared(uint32_t address, uint32_t amount) {
  uint32_t& word = *emulator::shared_word_at(address);
  return std::exchange(word, word + amount);
}
inline void add_shared(uint32_t address, uint32_t amount) { fetch_add_shared(address, amount); }

// Lanes

inline unsigned lane_in_warp() { return emulator::own_lane(); }
inline int last_of(unsigned lanes) { return static_cast<int>(std::bit_width(lanes)) - 1; }

// Reductions over a warp

inline bool has_warp_reductions() { return emulator::chosen_card().architecture >= 80; }
inline uint32_t warp_min(uint32_t own, SAMEBITS_CALLER) { return __reduce_min_sync(~0U, own, caller); }
inline uint32_t warp_max(uint32_t own, SAMEBITS_CALLER) { return __reduce_max_sync(~0U, own, caller); }
inline uint32_t warp_sum(uint32_t own, SAMEBITS_CALLER) { return __reduce_add_sync(~0U, own, caller); }
inline int32_t warp_sum(int32_t own, SAMEBITS_CALLER) { return __reduce_add_sync(~0U, own, caller); }

// Prefetching

inline void prefetch_to_l1(const void* /*address*/) {}
inline void prefetch_to_l2(const void* /*address*/) {}

inline constexpr bool has_bulk_prefetch = true;

template <size_t Bytes>
void bulk_prefetch_to_l2(const void* address) {
  if ((reinterpret_cast<std::uintptr_t>(address) | Bytes) % 16 != 0)
    emulator::fail("a bulk prefetch is misaligned");
}

// Programmatic dependent launch

inline void let_next_kernel_start() { emulator::let_dependent_kernel_start(); }

inline void follow_earlier_kernels() {
  emulator::wait_for_earlier_kernels();
  let_next_kernel_start();
}

// Clusters

inline bool grid_is_one_cluster() {
  return emulator::chosen_card().has_clusters() && emulator::cluster_size() == gridDim.x;
}

inline void wait_for_cluster(SAMEBITS_CALLER) { wait_at(emulator::barrier::cluster, false, caller); }

template <class T>
T* in_cluster_block(T* own, uint32_t block) {
  return static_cast<T*>(emulator::in_block_of_cluster(own, block));
}

}  // namespace samebits::detail

#endif
