// The first step of a partition. It sees every element, so it also checks the indices and finds the window.
#include "cuda/loaders/loaders.cuh"
#include "cuda/partition/partition.cuh"
#include "cuda/runtime/launch.cuh"
#include "samebits/detail/shared_bins.hpp"

namespace samebits::detail::cuda {
namespace {

constexpr int packs_per_thread = elements_per_split_thread / 4;

// The least and greatest finite magnitudes that are not zero, by their top 32 bits.
template <class Real>
class magnitude_range {
 public:
  __device__ __forceinline__ void include(Real value) {
    const auto bits = bit_cast<typename limb_scale<Real>::bits>(value);
    uint32_t top = static_cast<uint32_t>(bits >> dropped_bits) & INT32_MAX;
    if constexpr (dropped_bits > 0) top |= static_cast<uint32_t>(bits) != 0 ? 1 : 0;
    // Zero wraps past every other number in the first, and infinity and NaN in the second.
    least_less_one_ = smaller(least_less_one_, top - 1);
    greatest_raised_ = larger(greatest_raised_, static_cast<int32_t>(top + raise));
    greatest_ = larger(greatest_, top);
  }

  __device__ __forceinline__ void report(partition_state& state) const {
    const bool saw_finite = least_less_one_ < infinity - 1;
    const uint32_t least = max_in_warp(saw_finite ? ~position_of(least_less_one_ + 1) : 0);
    const uint32_t greatest = max_in_warp(saw_finite ? position_of(greatest_raised_ - raise) : 0);
    const uint32_t specials = __any_sync(whole_warp, greatest_ >= infinity);
    if (threadIdx.x % 32 != 0) return;
    atomic_fold(fold::max, &state.least_position_inverted, least);
    atomic_fold(fold::max, &state.greatest_position, greatest);
    atomic_fold(fold::bit_or, &state.has_specials, specials);
  }

 private:
  static constexpr int dropped_bits = 8 * sizeof(Real) - 32;
  static constexpr auto infinity =
      static_cast<uint32_t>(limb_scale<Real>::format().infinity() >> dropped_bits);
  static constexpr uint32_t raise = 0x80000000U - infinity;

  static __device__ __forceinline__ uint32_t position_of(uint32_t top) {
    return take_apart(uint64_t{top} << dropped_bits, limb_scale<Real>::format()).position;
  }

  static __device__ __forceinline__ uint32_t max_in_warp(uint32_t word) {
    for (int distance = 16; distance > 0; distance /= 2)
      word = larger(word, __shfl_xor_sync(whole_warp, word, distance));
    return word;
  }

  uint32_t least_less_one_ = UINT32_MAX;
  int32_t greatest_raised_ = 0;
  uint32_t greatest_ = 0;
};

template <class Loader>
__device__ __noinline__ typename Loader::elements read_pack(const job& work, int64_t first,
                                                            int64_t first_bin) {
  const int64_t left = work.shape.elements() - first;
  if (left <= 0) return {{left_out, left_out, left_out, left_out}, {}};
  return Loader::read(work, {first, static_cast<int>(smaller<int64_t>(4, left))}, first_bin);
}

template <class Loader>
__device__ __forceinline__ void read_tile(const job& work, int64_t tile_first, int64_t next_tile_first,
                                          int64_t first_bin,
                                          typename Loader::elements (&packs)[packs_per_thread]) {
  constexpr int stride = 4 * 32;
  const int64_t first = tile_first + first_in_tile<Loader>(packs_per_thread);
  if constexpr (Loader::has_vectors) {
    const int64_t last_whole_tile = work.shape.length - elements_per_split_thread * blockDim.x;
    if (Loader::is_vectorizable(work) && tile_first <= last_whole_tile) {
      typename Loader::raw loaded[packs_per_thread];
#pragma unroll
      for (int at = 0; at < packs_per_thread; ++at) loaded[at] = Loader::load(work, first + at * stride);
      // The registers are full, so the next tile waits in L2 while this one is sorted.
      if (next_tile_first <= last_whole_tile)
        Loader::template prefetch<packs_per_thread>(work, next_tile_first + (first - tile_first));
#pragma unroll
      for (int at = 0; at < packs_per_thread; ++at)
        packs[at] = Loader::decode(work, loaded[at], {first + at * stride, 4}, first_bin);
      return;
    }
  }
#pragma unroll
  for (int at = 0; at < packs_per_thread; ++at)
    packs[at] = read_pack<Loader>(work, first + at * stride, first_bin);
}

// What a block has seen of each part, in shared memory.
struct part_census {
  uint32_t* sizes;
  uint32_t* first_tiles;
  uint32_t* last_tiles;

  __device__ __forceinline__ void include(int part, uint32_t count, uint32_t tile) const {
    if (count == 0) return;
    if (sizes[part] == 0) first_tiles[part] = tile;
    last_tiles[part] = tile;
    sizes[part] += count;
  }

  __device__ __forceinline__ void report(int part, partition_state& state) const {
    if (sizes[part] == 0) return;
    atomic_add_64(&state.part_sizes[part], sizes[part]);
    atomicMax(&state.first_tiles_inverted[part], ~first_tiles[part]);
    atomicMax(&state.tile_ends[part], last_tiles[part] + 1);
  }
};

// Turns the parts' counts into where their runs begin. One more part follows them, of the elements left out.
__device__ __forceinline__ uint32_t lay_out_runs(uint32_t* cursors, const part_census& census, uint32_t tile,
                                                 int parts, std::uint16_t* offsets) {
  const int share = divide_up<int>(parts, blockDim.x);
  const int first = threadIdx.x * share;
  const int end = smaller(first + share, parts);
  uint32_t own = 0;
#pragma unroll 1
  for (int part = first; part < end; ++part) own += cursors[part];
  auto [begin, total] = prefix_in_block(own);
#pragma unroll 1
  for (int part = first; part < end; ++part) {
    const uint32_t count = cursors[part];
    census.include(part, count, tile);
    cursors[part] = begin;
    offsets[part] = static_cast<std::uint16_t>(begin);
    begin += count;
  }
  if (threadIdx.x == 0) cursors[parts] = offsets[parts] = static_cast<std::uint16_t>(total);
  return total;
}

template <class T>
__device__ __forceinline__ void copy_out(T* to, const T* staged, uint32_t length) {
  const uint32_t vectors = round_up<uint32_t>(length, 8) * sizeof(T) / sizeof(uint4);
#pragma unroll 2
  for (uint32_t at = threadIdx.x; at < vectors; at += blockDim.x)
    reinterpret_cast<uint4*>(to)[at] = reinterpret_cast<const uint4*>(staged)[at];
}

// For a tile that lies in one part, as most do when keys are sorted.
template <class Total>
__device__ __forceinline__ void copy_unsorted(const pack<Total, 4> (&packs)[packs_per_thread],
                                              uint32_t key_mask, std::uint16_t* keys,
                                              typename Total::value* values) {
#pragma unroll
  for (int at = 0; at < packs_per_thread; ++at) {
    vector<std::uint16_t, 4> four_keys;
    vector<typename Total::value, 4> four_values;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      four_keys.at[i] = static_cast<std::uint16_t>(packs[at].bins[i] & key_mask);
      four_values.at[i] = packs[at].values[i];
    }
    const uint32_t place = at * blockDim.x + threadIdx.x;
    reinterpret_cast<decltype(four_keys)*>(keys)[place] = four_keys;
    if constexpr (!is_count<Total>) reinterpret_cast<decltype(four_values)*>(values)[place] = four_values;
  }
}

template <class Total>
constexpr int most_threads = most_split_threads(sizeof(typename Total::value));

// Blocks take turns at tiles of the input. A thread holds 16 of a tile's elements in registers. The block
// counts them by part, sorts them in shared memory, and writes the tile out in whole lines.
template <class Total, class Loader>
__global__ void __launch_bounds__(most_threads<Total>)
    split_tiles(const __grid_constant__ job work, partition_plan plan, partition_arrays arrays) {
  using value = typename Total::value;
  constexpr bool has_values = !is_count<Total>;
  const int tile = plan.tile();
  auto* const staged_values = reinterpret_cast<value*>(dynamic_shared_memory());
  auto* const staged_keys = reinterpret_cast<std::uint16_t*>(staged_values + (has_values ? tile : 0));
  auto* const cursors = reinterpret_cast<uint32_t*>(staged_keys + tile);
  uint32_t* const sizes = cursors + arrays.parts + 1;
  const part_census census{sizes, sizes + arrays.parts, sizes + 2 * arrays.parts};
  clear_shared(cursors, 2 * arrays.parts + 1);
  follow_earlier_kernels();
  if (arrays.state->is_added_directly != 0) return;

  // The last part may get keys past its bins, which the fill leaves out.
  const auto cursor_of = [&](uint32_t bin) {
    return cursors + smaller<uint32_t>(bin >> plan.part_shift, arrays.parts);
  };
  const uint32_t key_mask = (1U << plan.part_shift) - 1;
  magnitude_range<std::conditional_t<is_float_sum<Total>, value, float>> range;
#pragma unroll 1
  for (int64_t number = blockIdx.x; number < plan.tiles; number += gridDim.x) {
    typename Loader::elements packs[packs_per_thread];
    read_tile<Loader>(work, number * tile, (number + gridDim.x) * tile, arrays.first_bin, packs);
    __syncthreads();
#pragma unroll
    for (const auto& four : packs) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        atomicAdd(cursor_of(four.bins[i]), 1);
        if constexpr (is_float_sum<Total>) range.include(four.values[i]);
      }
    }
    __syncthreads();
    const uint32_t some_part = packs[0].bins[0] >> plan.part_shift;
    const bool is_one_run = some_part < arrays.parts && cursors[some_part] == tile;
    const uint32_t length = lay_out_runs(cursors, census, static_cast<uint32_t>(number), arrays.parts,
                                         arrays.offsets + number * (arrays.parts + 1));
    __syncthreads();
    std::uint16_t* const keys = arrays.keys + number * tile;
    value* const values = static_cast<value*>(arrays.values) + number * tile;
    if (is_one_run) {
      clear_shared(cursors, arrays.parts);
      copy_unsorted(packs, key_mask, keys, values);
      continue;
    }

#pragma unroll
    for (const auto& four : packs) {
      const uint32_t differences =
          (four.bins[0] ^ four.bins[1]) | (four.bins[0] ^ four.bins[2]) | (four.bins[0] ^ four.bins[3]);
      uint32_t places[4];
      // Sorted keys would have a whole warp queue for one cursor, so four of one part claim their places at
      // once.
      if (differences <= key_mask) {
        const uint32_t first = atomicAdd(cursor_of(four.bins[0]), 4);
#pragma unroll
        for (int i = 0; i < 4; ++i) places[i] = first + i;
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) places[i] = atomicAdd(cursor_of(four.bins[i]), 1);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        staged_keys[places[i]] = static_cast<std::uint16_t>(four.bins[i] & key_mask);
        if constexpr (has_values) staged_values[places[i]] = four.values[i];
      }
    }
    __syncthreads();
    clear_shared(cursors, arrays.parts);
    copy_out(keys, staged_keys, length);
    if constexpr (has_values) copy_out(values, staged_values, length);
  }

  for (int part = threadIdx.x; part < arrays.parts; part += blockDim.x) census.report(part, *arrays.state);
  if constexpr (is_float_sum<Total>) range.report(*arrays.state);
}

}  // namespace

void split_into_parts(const pass& current, const partition_arrays& arrays) {
  const partition_plan& plan = current.plan.partition;
  with_total(current.work.total.kind, [&]<class Total>(Total) {
    const auto split = [&]<class Loader>(Loader) {
      launch_next(current.on, split_tiles<Total, Loader>, plan.split, current.work, plan, arrays);
    };
    if (with_index_loader<Total>(current.work, split)) return;
    if constexpr (is_count<Total>) {
      if (with_axes_loader<Total, even_keys<float, 2>>(current.work, split)) return;
    }
    split(general_loader<Total>{});
  });
}

}  // namespace samebits::detail::cuda
