// The keys of one axis of listed edges. What a coordinate looks up lies in shared memory, where a load does
// not wait behind those of the input: a grid if one suits the edges, or else the upper levels of their tree.
#pragma once

#include "core/keys/edge_grid.hpp"
#include "core/plans/gpu_plan.hpp"
#include "cuda/loaders/pack.cuh"
#include "cuda/runtime/launch.cuh"

namespace samebits::detail::cuda {

template <class Real>
struct listed_keys {
  using stored = Real;
  static constexpr int columns = 1;
  static __device__ __forceinline__ const column& column_of(const job& work, int /*number*/) {
    return work.keys.axes[0].coordinates;
  }

  static bool suits(const job_axis& axis) {
    return !axis.is_even && axis.coordinates.type == dtype_of<Real> && axis.listed.tree != nullptr;
  }

  // By the whole block. A barrier must follow.
  static __device__ __forceinline__ void stage(const job& work) {
    const listed_axis& axis = work.keys.axes[0].listed;
    if constexpr (std::is_same_v<Real, float>) {
      const bool serves =
          axis.in_order != nullptr && try_stage_grid(axis.in_order, static_cast<int>(axis.bins) + 1);
      if (threadIdx.x == 0) staged_grid().serves = serves;
      if (serves) return;
    }
    for (int node = 1 + threadIdx.x; node < 1 << smaller(axis.tree_depth(), staged_depth); node += blockDim.x)
      staged_tree()[node] = static_cast<const Real*>(axis.tree)[node];
  }

  template <int Width, class Raw>
  static __device__ __forceinline__ void decode(const job& work, const Raw& raw, const pack_place& /*place*/,
                                                uint32_t (&keys)[Width]) {
    const job_axis& axis = work.keys.axes[0];
    count_edges_reached(axis.listed, raw, keys);
    const auto bins = static_cast<uint32_t>(axis.listed.bins);
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      if (--keys[i] >= bins)
        keys[i] = !axis.keeps_outside ? left_out
                  : isnan(raw(i))     ? bins + 2
                  : keys[i] == bins   ? bins + 1
                                      : bins;
    }
  }

 private:
  static constexpr int staged_depth = sizeof(Real) == 4 ? 10 : 9;
  static_assert(sizeof(Real) << staged_depth == staged_tree_bytes);
  static_assert(edge_grid::most_edges * sizeof(float) <= staged_tree_bytes);

  struct grid_note {
    edge_grid grid;
    bool serves;
  };

  static __device__ __forceinline__ grid_note& staged_grid() {
    __shared__ grid_note note;
    return note;
  }

  static __device__ __forceinline__ Real* staged_tree() {
    return reinterpret_cast<Real*>(dynamic_shared_memory() +
                                   (dynamic_shared_bytes() - staged_tree_bytes) / 4);
  }

  static __device__ __forceinline__ uint32_t* staged_entries() {
    return reinterpret_cast<uint32_t*>(staged_tree()) - edge_grid::strips;
  }

  static __device__ __noinline__ bool try_stage_grid(const float* in_order, int count) {
    float* const edges = staged_tree();
    for (int at = threadIdx.x; at < count; at += blockDim.x) edges[at] = in_order[at];
    __syncthreads();
    const edge_grid grid(edges, count);
    bool separates = true;
    for (int at = threadIdx.x; at + 1 < count; at += blockDim.x)
      separates &= grid.separates(edges[at], edges[at + 1]);
    if (__syncthreads_and(separates) == 0) return false;
    for (uint32_t strip = threadIdx.x; strip < edge_grid::strips; strip += blockDim.x)
      staged_entries()[strip] = grid.entry(strip, edges, count);
    if (threadIdx.x == 0) staged_grid().grid = grid;
    return true;
  }

  // All of a pack's coordinates go down the tree together.
  template <int Width, class Raw>
  static __device__ __forceinline__ void count_edges_reached(const listed_axis& axis, const Raw& raw,
                                                             uint32_t (&keys)[Width]) {
    if constexpr (std::is_same_v<Real, float>) {
      if (staged_grid().serves) {
        const edge_grid grid = staged_grid().grid;
#pragma unroll
        for (int i = 0; i < Width; ++i) keys[i] = grid.edges_reached(raw(i), staged_entries());
        return;
      }
    }
    const auto* const staged = reinterpret_cast<const std::byte*>(staged_tree());
    const int depth = axis.tree_depth();
    const auto top = *reinterpret_cast<const vector<Real, 4>*>(staged);
    // Paths count bytes here, which saves each step a shift.
    constexpr uint32_t node = sizeof(Real);
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      const bool is_right = raw(i) >= top.at[1];
      keys[i] = (is_right ? node : 0) + (raw(i) >= (is_right ? top.at[3] : top.at[2]) ? 2 * node : 0);
    }
    const auto descend = [&](const std::byte* tree, uint32_t level_bytes) {
#pragma unroll
      for (int i = 0; i < Width; ++i) {
        if (raw(i) >= *reinterpret_cast<const Real*>(tree + level_bytes + keys[i])) keys[i] += level_bytes;
      }
    };
#pragma unroll
    for (int level = 2; level < staged_depth; ++level) {
      if (level >= depth) break;
      descend(staged, node << level);
    }
#pragma unroll 1
    for (int level = staged_depth; level < depth; ++level)
      descend(static_cast<const std::byte*>(axis.tree), node << level);
#pragma unroll
    for (uint32_t& key : keys) key = __brev(key) >> (33 - bit_width(node) - depth);
  }
};

}  // namespace samebits::detail::cuda
