// The limbs of exact bins that a block keeps in shared memory.
#pragma once

#include "cuda/products/shared_limbs.cuh"

namespace samebits::detail::cuda {

// The limbs that a magnitude can reach, wherever in the first it starts.
__host__ __device__ constexpr int digits_of(int bits) { return divide_up(bits + limb_bits, limb_bits); }

// From this position up, some of a magnitude's digits lie above the window.
__device__ __forceinline__ int end_of_positions(limb_window window, int bits) {
  return limb_bits * (window.first + window.count - digits_of(bits) + 1);
}

// Limbs are separate sums, so each digit can go to whichever memory has its limb.
struct split_row {
  int32_t* shared;
  uint32_t slots;
  limb_window window;
  const bin_table& table;
  int64_t bin;

  __device__ __forceinline__ int32_t operator()(int limb, uint32_t digit) const {
    const auto within = static_cast<uint32_t>(limb - window.first);
    if (within < static_cast<uint32_t>(window.count))
      return atomicAdd(shared + within * slots, static_cast<int32_t>(digit));
    return bounded_atomic_row{table.row(bin)}(limb, digit);
  }

  // For a magnitude of `Bits` bits.
  template <int Bits, class Magnitude>
  __device__ __forceinline__ void add(Magnitude magnitude, bool negative, int position) const {
    if (Bits == 128 || position < limb_bits * window.first || position >= end_of_positions(window, Bits))
      return deposit_magnitude(magnitude, negative, position, *this);
    add_within<Bits>(magnitude, negative, position);
  }

  // Unrolled and without tests, for one whose digits all lie in the window.
  template <int Bits, class Magnitude>
  __device__ __forceinline__ void add_within(Magnitude magnitude, bool negative, int position) const {
    constexpr int digits = digits_of(Bits);
    const int within = (position >> 5) - window.first;
    using wide = std::conditional_t<(Bits < 64), int64_t, int128_t>;
    const int shift = position & (limb_bits - 1);
    const wide number = negative ? -static_cast<wide>(magnitude) : static_cast<wide>(magnitude);
    int32_t* limb = shared + within * slots;
    const uint32_t lowest = static_cast<uint32_t>(number) << shift;
    wide rest =
        (number >> (limb_bits - shift)) + carry_out(atomicAdd(limb, static_cast<int32_t>(lowest)), lowest);
#pragma unroll
    for (int at = 1; at < digits; ++at) {
      const auto digit = static_cast<uint32_t>(rest);
      rest = (rest >> limb_bits) + carry_out(atomicAdd(limb += slots, static_cast<int32_t>(digit)), digit);
    }
    if (__builtin_expect(static_cast<int32_t>(rest) != 0, false))
      deposit((position >> 5) + digits, static_cast<int32_t>(rest), *this);
  }
};

// A block's own bins: planes of counts, of the factors' limbs and of the products', each with every copy.
struct block_limbs {
  int32_t* words;
  uint32_t slots;
  int copy_shift;
  limb_window factors;
  limb_window products;

  __device__ __forceinline__ uint32_t slot_of(uint32_t bin) const {
    return bin << copy_shift | (threadIdx.x & ((1U << copy_shift) - 1));
  }
  __device__ __forceinline__ int32_t* factor_limbs(uint32_t slot) const { return words + slots + slot; }
  __device__ __forceinline__ int32_t* product_limbs(uint32_t slot) const {
    return factor_limbs(slot) + factors.count * slots;
  }
};

}  // namespace samebits::detail::cuda
