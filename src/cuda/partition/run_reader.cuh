// Reads one part's runs back from the tiles that the split left.
#pragma once

#include "cuda/loaders/pack.cuh"
#include "cuda/partition/partition.cuh"
#include "cuda/runtime/launch.cuh"

namespace samebits::detail::cuda {

// Reads a chunk's runs, as many tiles at a time as the block has threads. The aligned packs that the runs
// touch are numbered end to end and shared out evenly, so every lane has work whether runs are long, short or
// empty.
template <class Total>
class run_reader {
 public:
  using value = typename Total::value;

  static __device__ __forceinline__ int shared_words() { return 2 * blockDim.x + 4; }

  __device__ __forceinline__ run_reader(const partition_plan& plan, const partition_arrays& arrays,
                                        uint32_t* words)
      : plan_(plan), arrays_(arrays), runs_(words), packs_before_(words + blockDim.x) {}

  // Calls add_four(bins, values), with bins counted from `first_key` of the part.
  template <class Add>
  __device__ __forceinline__ void read(const part_chunk& chunk, uint32_t first_key, Add&& add_four) const {
    // The chunks of a part take its tiles in turn.
    const uint32_t end = arrays_.state->tile_ends[chunk.part];
    const auto step = static_cast<uint32_t>(chunk.count);
    uint32_t first_tile = ~arrays_.state->first_tiles_inverted[chunk.part] + chunk.number;
    uint32_t run = run_in(first_tile + threadIdx.x * step, end, chunk.part);
#pragma unroll 1
    for (; first_tile < end; first_tile += blockDim.x * step) {
      const uint32_t packs =
          begin_of(run) == end_of(run) ? 0 : divide_up(end_of(run), width) - begin_of(run) / width;
      const auto [before, total] = prefix_in_block(packs);
      runs_[threadIdx.x] = run;
      packs_before_[threadIdx.x] = before;
      if (threadIdx.x == 0) packs_before_[blockDim.x] = total;
      run = run_in(first_tile + (blockDim.x + threadIdx.x) * step, end, chunk.part);
      __syncthreads();

      const uint32_t share = round_up(divide_up(total, blockDim.x / 32), 32U);
      const uint32_t begin = threadIdx.x / 32 * share;
      if (begin < total)
        read_share(first_tile, step, begin, smaller(total, begin + share), first_key, add_four);
      __syncthreads();
    }
  }

 private:
  static constexpr uint32_t width = is_count<Total> ? 8 : 4;
  // Any more would spill registers, which costs far more than the wait that it hides.
  static constexpr int in_flight = is_count<Total> ? 4 : sizeof(value) == 4 ? 2 : 1;

  struct loaded_pack {
    vector<uint32_t, width / 2> keys;
    vector<value, is_count<Total> ? 1 : width> values;
    // A bit for each element that belongs to the run.
    uint32_t inside;
  };

  static __device__ __forceinline__ uint32_t begin_of(uint32_t run) { return run & 0xffff; }
  static __device__ __forceinline__ uint32_t end_of(uint32_t run) { return run >> 16; }

  __device__ __forceinline__ uint32_t run_in(uint32_t tile, uint32_t end, int part) const {
    if (tile >= end) return 0;
    const std::uint16_t* const offsets = arrays_.offsets + int64_t{tile} * (arrays_.parts + 1) + part;
    return offsets[0] | uint32_t{offsets[1]} << 16;
  }

  template <class Add>
  __device__ __forceinline__ void read_share(uint32_t first_tile, uint32_t tile_step, uint32_t begin,
                                             uint32_t end, uint32_t first_key, Add&& add_four) const {
    uint32_t next = begin + threadIdx.x % 32;
    uint32_t tile = 0;
    for (uint32_t step = blockDim.x / 2; step > 0; step /= 2)
      tile += packs_before_[tile + step] <= next ? step : 0;

    const auto load_next = [&](loaded_pack& loaded) {
      loaded.inside = 0;
      if (next >= end) return;
      while (packs_before_[tile + 1] <= next) ++tile;
      const uint32_t run = runs_[tile];
      const uint32_t first = (begin_of(run) / width + next - packs_before_[tile]) * width;
      const int64_t element = int64_t{first_tile + tile * tile_step} * plan_.tile() + first;
      loaded.keys = *reinterpret_cast<const decltype(loaded.keys)*>(arrays_.keys + element);
      if constexpr (!is_count<Total>) {
        loaded.values = *reinterpret_cast<const decltype(loaded.values)*>(
            static_cast<const value*>(arrays_.values) + element);
      }
      loaded.inside =
          (1U << smaller(width, end_of(run) - first)) - (1U << (larger(begin_of(run), first) - first));
      next += 32;
    };

    loaded_pack ring[in_flight] = {};
#pragma unroll
    for (loaded_pack& loaded : ring) load_next(loaded);
#pragma unroll 1
    for (uint32_t handled = begin; handled < end;) {
#pragma unroll
      for (loaded_pack& loaded : ring) {
        if (handled >= end) break;
        handled += 32;
        loaded_pack current = loaded;
        load_next(loaded);
        // No part has a key as large as 0xffff.
        if (current.inside != (1U << width) - 1) {
#pragma unroll
          for (uint32_t i = 0; i < width; ++i)
            current.keys.at[i / 2] |= (current.inside >> i & 1) != 0 ? 0 : 0xffffU << (16 * (i % 2));
        }
        uint32_t bins[width];
#pragma unroll
        for (uint32_t i = 0; i < width; ++i)
          bins[i] = (current.keys.at[i / 2] >> (16 * (i % 2)) & 0xffff) - first_key;
#pragma unroll
        for (uint32_t at = 0; at < width; at += 4) add_four(bins + at, current.values.at);
        // Lanes that took different paths must meet again, or the warp would stay split for the whole share.
        __syncwarp();
      }
    }
  }

  const partition_plan& plan_;
  const partition_arrays& arrays_;
  uint32_t* runs_;
  uint32_t* packs_before_;
};

}  // namespace samebits::detail::cuda
