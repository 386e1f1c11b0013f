// Several elements of a column whose type is known only at run time. The type is looked at once, so that all
// the loads are in flight together. `origin` is the column's element at place 0 along the length.
#pragma once

#include "core/read_element.hpp"

namespace samebits::detail::cuda {

template <int Count>
__device__ __forceinline__ void load_each(const std::byte* origin, const column& from,
                                          const uint32_t (&places)[Count], uint64_t (&bits)[Count]) {
  with_word_of_size(size_of(from.type), [&]<class Word>(Word) {
#pragma unroll
    for (int i = 0; i < Count; ++i)
      bits[i] = *reinterpret_cast<const Word*>(origin + places[i] * from.steps[1]);
  });
}

// Gives 2^31 or more for an index that is negative or as large, and for any of a narrow type: the caller must
// then take a closer look.
template <int Count>
__device__ __forceinline__ void load_keys(const std::byte* origin, const column& from,
                                          const uint32_t (&places)[Count], uint32_t (&keys)[Count]) {
  const int bytes = size_of(from.type);
  if (bytes == 8) {
    uint2 wide[Count];
#pragma unroll
    for (int i = 0; i < Count; ++i)
      wide[i] = *reinterpret_cast<const uint2*>(origin + places[i] * from.steps[1]);
#pragma unroll
    for (int i = 0; i < Count; ++i) keys[i] = wide[i].y == 0 ? wide[i].x : UINT32_MAX;
  } else {
#pragma unroll
    for (int i = 0; i < Count; ++i)
      keys[i] =
          bytes == 4 ? *reinterpret_cast<const uint32_t*>(origin + places[i] * from.steps[1]) : UINT32_MAX;
  }
}

// These two take that closer look. They raise faults, and give UINT32_MAX for what is left out.
__device__ __noinline__ inline uint32_t key_of_any_index(const job& work, element_place place) {
  return static_cast<uint32_t>(
      key_from_index(work, load_at(work.keys.index, place), place, work.finish.fault));
}

__device__ __noinline__ inline uint32_t slice_of_any_gather(const job& work, uint32_t along) {
  return static_cast<uint32_t>(value_slice(work, along, work.finish.fault));
}

// Four keys of a dense index, whose type has 4 or 8 bytes, from a multiple of four on. Returns zero if their
// low words are all there is to them.
__device__ __forceinline__ uint32_t load_neighbouring_keys(const column& from, uint32_t first,
                                                           uint32_t (&keys)[4]) {
  const auto* const vectors = reinterpret_cast<const uint4*>(from.data);
  const bool is_wide = from.steps[1] == 8;
  const uint4 front = __ldcs(vectors + (is_wide ? first / 2 : first / 4));
  const uint4 back = is_wide ? __ldcs(vectors + first / 2 + 1) : uint4{};
  keys[0] = front.x;
  keys[1] = is_wide ? front.z : front.y;
  keys[2] = is_wide ? back.x : front.z;
  keys[3] = is_wide ? back.z : front.w;
  return is_wide ? front.y | front.w | back.y | back.w : 0;
}

}  // namespace samebits::detail::cuda
