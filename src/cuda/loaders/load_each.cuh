// Several elements of a column whose type is known only at run time. The type is looked at once, so that all
// the loads are in flight together. `origin` is the column's element at place 0 along the length.
#pragma once

#include "core/column.hpp"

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

}  // namespace samebits::detail::cuda
