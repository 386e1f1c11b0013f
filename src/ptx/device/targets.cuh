// The program's own memory: where a target lies, and changes to it that cannot be put off.
#pragma once

#include "ptx/device/tables.cuh"

namespace samebits::ptx {

inline constexpr uint32_t seat_mask = (1U << seat_bits) - 1;

__device__ __forceinline__ bool is_in_a_seat(uint64_t address) {
  return (address - first_seat_address) >> seat_bits < seat_count;
}

// An address in a seat stands for shared memory, so only the block that holds the seat may pass it.
__device__ __forceinline__ void* target_at(uint64_t address) {
  if (!is_in_a_seat(address)) return reinterpret_cast<void*>(address);
  const auto window = static_cast<uint32_t>(__cvta_generic_to_shared(end_of_shared_memory())) & ~seat_mask;
  return __cvta_shared_to_generic(window | (static_cast<uint32_t>(address) & seat_mask));
}

// Atomically replaces the bits of a value of 1, 2, 4 or 8 bytes by change(bits), and returns the old bits.
template <class Change>
__device__ __forceinline__ uint64_t update(void* target, uint32_t bytes, Change&& change) {
  const auto address = reinterpret_cast<uint64_t>(target);
  auto* const narrow = reinterpret_cast<uint32_t*>(address & ~uint64_t{3});
  const uint32_t shift = static_cast<uint32_t>(address) % 4 * 8;
  const uint64_t mask = ~uint64_t{0} >> (64 - 8 * bytes);
  uint64_t word = bytes == 8 ? load_coherent(as_atomic(target)) : load_coherent(narrow);
  SAMEBITS_NO_UNROLL
  for (;;) {
    const uint64_t old = word >> shift & mask;
    const uint64_t wanted = word ^ (old ^ change(old)) << shift;
    if (wanted == word) return old;
    const uint64_t seen = bytes == 8
                              ? atomicCAS(as_atomic(target), word, wanted)
                              : atomicCAS(narrow, static_cast<uint32_t>(word), static_cast<uint32_t>(wanted));
    if (seen == word) return old;
    word = seen;
  }
}

// Infinities and NaN give the same result in any order, so they go straight to the target.
__device__ __forceinline__ void add_special(uint64_t address, format type, uint32_t special) {
  const detail::float_format layout = layout_of(type);
  update(target_at(address), size_of(type), [&](uint64_t old) {
    return detail::special_result(detail::take_apart(old, layout).special | special, layout);
  });
}

// The value of a word of a plane, rounded to a float64. The scale takes two steps, since it may be subnormal.
__device__ __forceinline__ double value_of(int64_t word, int digit, format type) {
  const int exponent = digit * digit_bits + layout_of(type).unit_exponent();
  const auto power_of_two = [](int power) { return __hiloint2double((power + 1023) << 20, 0); };
  return static_cast<double>(word) * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
}

// An add that rounds, as the kernel's own would have.
__device__ __forceinline__ void add_inexactly(uint64_t address, format type, double value) {
  void* const target = target_at(address);
  const auto narrow = static_cast<float>(value);
  if (type == format::f64) {
    atomicAdd(static_cast<double*>(target), value);
  } else if (type == format::f32) {
    atomicAdd(static_cast<float*>(target), narrow);
  } else {
    update(target, 2, [&](uint64_t wide) -> uint64_t {
      const auto old = static_cast<uint32_t>(wide);
      if (type == format::f16)
        return nearest_half(detail::convert_float16(static_cast<std::uint16_t>(old)) + narrow);
      const float sum = __uint_as_float(old << 16) + narrow;
      const uint32_t bits = __float_as_uint(sum);
      return sum == sum ? (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 : layout_of(format::bf16).canonical_nan();
    });
  }
}

}  // namespace samebits::ptx
