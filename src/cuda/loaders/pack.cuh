// Neighbouring elements that one thread loads and handles together.
#pragma once

#include "core/read_element.hpp"
#include "samebits/detail/intrinsics.hpp"

namespace samebits::detail::cuda {

template <class T, int Width, int Alignment = smaller<int>(16, sizeof(T) * Width)>
struct alignas(Alignment) vector {
  T at[Width];
};

// Marked as streaming, like the loads, so that results do not push anything useful out of L2.
template <class T>
__device__ __forceinline__ void store_streaming(T* target, const T& value) {
  if constexpr (sizeof(T) == sizeof(uint4)) {
    __stcs(reinterpret_cast<uint4*>(target), bit_cast<uint4>(value));
  } else {
    *target = value;
  }
}

// Where a pack lies. One that crosses the end of the input repeats the last element, and fewer are `valid`.
struct pack_place {
  int64_t first;
  int valid;
};

// A column of T in a job that is a line. Any stride will do, but only a dense one is loaded in vectors.
template <class T, int Width>
struct column_loader {
  // Whole words, or the compiler would unpack narrow elements at once and hold a register for each.
  using raw = vector<uint32_t, sizeof(T) * Width / 4>;

  static __device__ __forceinline__ bool is_vectorizable(const column& from) {
    return from.dense && reinterpret_cast<std::uintptr_t>(from.data) % alignof(raw) == 0;
  }

  // Marked as streaming, so that the input does not push the tables, and the kernels' own code, out of L2.
  template <bool Streams = true>
  static __device__ __forceinline__ raw load(const void* address) {
    using piece =
        std::conditional_t<sizeof(raw) >= 16, uint4, std::conditional_t<sizeof(raw) == 8, uint2, uint32_t>>;
    constexpr int pieces = sizeof(raw) / sizeof(piece);
    vector<piece, pieces> loaded;
#pragma unroll
    for (int at = 0; at < pieces; ++at) {
      const piece* const from = static_cast<const piece*>(address) + at;
      loaded.at[at] = Streams ? __ldcs(from) : __ldca(from);
    }
    return bit_cast<raw>(loaded);
  }

  static __device__ __forceinline__ raw load(const column& from, int64_t first) {
    return load(from.as<T>() + first);
  }

  static __device__ __forceinline__ T load_one(const column& from, int64_t element) {
    return *reinterpret_cast<const T*>(from.data + element * from.steps[1]);
  }

  static __device__ __forceinline__ raw load_each(const column& from, const pack_place& place) {
    vector<T, Width> elements;
#pragma unroll
    for (int i = 0; i < Width; ++i)
      elements.at[i] = load_one(from, place.first + smaller(i, place.valid - 1));
    return bit_cast<raw>(elements);
  }

  // Has L2 fetch the `Packs` rounds of packs that a warp will load from element `first` on. For every lane.
  template <int Packs>
  static __device__ __forceinline__ void prefetch(const column& from, int64_t first) {
    if constexpr (has_bulk_prefetch && alignof(raw) == 16) {
      if (threadIdx.x % 32 != 0) return;
      bulk_prefetch_to_l2<32 * Packs * sizeof(raw)>(from.as<T>() + first);
    } else {
#pragma unroll
      for (int at = 0; at < Packs; ++at) prefetch_to_l2(from.as<T>() + first + 32 * Width * at);
    }
  }

  static __device__ __forceinline__ T element(const raw& words, int i) {
    if constexpr (sizeof(T) == 8) {
      return bit_cast<T>(uint64_t{words.at[2 * i + 1]} << 32 | words.at[2 * i]);
    } else if constexpr (sizeof(T) == 4) {
      return bit_cast<T>(words.at[i]);
    } else if constexpr (sizeof(T) == 2) {
      return bit_cast<T>(static_cast<std::uint16_t>(words.at[i / 2] >> (16 * (i % 2))));
    } else {
      return static_cast<T>(__byte_perm(words.at[i / 4], 0, 0x4440 + i % 4));
    }
  }
};

// Bins count from the first of a pass or slice. An element whose bin is past their number is left out.
inline constexpr uint32_t left_out = UINT32_MAX;

template <class Total, int Width>
struct pack {
  uint32_t bins[Width];
  typename Total::value values[Width];
};

}  // namespace samebits::detail::cuda
