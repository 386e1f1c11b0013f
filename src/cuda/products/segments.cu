// Threads gather a few columns of one bin in registers. A short segment has a thread or a few lanes, and a
// long one whole blocks.
#include "cuda/products/loaders.cuh"
#include "cuda/products/shared_limbs.cuh"
#include "cuda/products/spread_rows.cuh"
#include "cuda/segments/listing.cuh"

namespace samebits::detail::cuda {
namespace {

__device__ __forceinline__ strided_span segment_of(const product_job& given, const product_segments& list,
                                                   uint32_t key) {
  if (!list.has_keys()) return {0, static_cast<uint32_t>(given.work.shape.length), 1};
  return {list.groups.starts[key], list.groups.starts[key + 1], 1};
}

__device__ __forceinline__ segment_piece piece_of(const product_job& given, const product_segments& list,
                                                  uint32_t number) {
  if (list.has_keys()) return list.groups.pieces[number];
  const uint32_t begin = number * list.plan.piece_slices;
  const auto end = smaller(begin + list.plan.piece_slices, static_cast<uint32_t>(given.work.shape.length));
  return {0, begin, end, number, larger(list.plan.slots, 1U), 0};
}

__device__ __forceinline__ product_sums& slot_of(const product_job& given, const product_segments& list,
                                                 uint32_t slot, const element_place& place) {
  const job_shape& shape = given.work.shape;
  return static_cast<product_sums*>(
      list.partial_totals)[(slot * shape.outer + place.outer) * shape.inner + place.inner];
}

// From here on, `place.along` is the key.
__device__ __noinline__ bool try_finish(const product_job& given, element_place place, product_sums sums) {
  return try_finish_enclosed(given, bin_at(given.work, place, place.along),
                             {sums.products.as_ball(), sums.factors.as_ball(), sums.count});
}

// By the whole block, for the threads' columns that are open. Those lie `first` and on.
__device__ __noinline__ void finish_together_exactly(const product_job& given, const product_segments& list,
                                                     element_place first, int step, bool is_open) {
  __shared__ uint64_t words[widest_product_bytes / sizeof(uint64_t)];
  const product_tables tables = given.tables_in(words, 1);
  const strided_span span = segment_of(given, list, first.along);
  const uint32_t* const order = list.order();
#pragma unroll 1
  for (uint32_t column = 0; column < 32; ++column) {
    if (!__syncthreads_or(is_open && threadIdx.x == column)) continue;
    if (threadIdx.x < sizeof(words) / sizeof(uint64_t)) words[threadIdx.x] = 0;
    __syncthreads();
    const int64_t inner = first.inner + column * step;
    uint32_t count = 0;
#pragma unroll 1
    for (uint32_t at = span.begin + threadIdx.x; at < span.end; at += blockDim.x) {
      product_element element;
      if (!read_product(given, {first.outer, order != nullptr ? order[at] : at, inner}, element)) continue;
      ++count;
      raise_flags(tables, 0, element);
      deposit_product(element, 0, bounded_atomic_row{tables.products.row(0)});
      if (given.sums_factors) deposit_number(element.factor, 0, bounded_atomic_row{tables.factors.row(0)});
    }
    atomicAdd(reinterpret_cast<uint32_t*>(tables.factors.counts), count);
    __syncthreads();
    if (threadIdx.x != 0) continue;
    exact_bin totals;
    totals.take(limb_totals::in(tables, 0, given.factor_unit(), given.product_unit()));
    totals.finish(given.work.finish, given.ddof, bin_at(given.work, {first.outer, 0, inner}, first.along));
  }
}

template <class Loader>
__device__ __forceinline__ void gather_short_segments(const product_job& given,
                                                      const product_segments& list) {
  const short_segments_plan& plan = list.plan.short_segments;
  const uint32_t block = blockIdx.x - list.plan.piece_blocks;
  uint32_t keys = 0;
  const bool is_plain = Loader::is_plain || list.plan.loader == product_loader::spreads;
  if constexpr (Loader::is_plain) {
    keys = finish_plain_rows(given.work, plan, list.groups, block, weighted_slices{list.listed},
                             plain_row<typename Loader::stored, Loader::width>{});
  } else if (is_plain) {
    keys = finish_plain_rows(given.work, plan, list.groups, block, unweighted_slices{list.order()},
                             spread_row{given.ddof});
  }
  if (is_plain && !has_any(plan, keys)) return;
  const short_item<Loader::width> item(given.work, plan, list.groups, block);
  if (!is_plain) keys = item.finish_empty_keys();
  if (!has_any(plan, keys)) return;

#pragma unroll 1
  do {
    const segment span = item.segment_of(keys);
    Loader loader;
    loader.gather(given, list, item.outer, item.inner, {span.begin + item.lane, span.end, item.lanes()});
    element_place place = item.place(item.first_of(keys));
#pragma unroll 1
    for (int column = 0; column < Loader::width; ++column, ++place.inner) {
      product_sums sums = loader.take_sums();
      sums.merge_lanes(item.lane_distance(), item.lane_distance() * item.lanes());
      if (keys != 0 && item.lane == 0 && !try_finish(given, place, sums))
        finish_segment_exactly(given, place, list.order(), span.begin, span.end);
    }
    keys &= keys - 1;
  } while (keys != 0);
}

// Calls visit(piece, place of the tile's first column) for this block's turns at pieces x outer x tiles.
template <class Visit>
__device__ __forceinline__ void for_each_tile(const product_job& given, const product_segments& list,
                                              uint32_t pieces, uint32_t blocks, int64_t columns,
                                              Visit&& visit) {
  const job_shape tiles{pieces, given.work.shape.outer, divide_up(given.work.shape.inner, columns)};
#pragma unroll 1
  for (int64_t item = blockIdx.x; item < tiles.elements(); item += blocks) {
    const auto [number, outer, tile] = place_of(tiles, item);
    const segment_piece piece = piece_of(given, list, number);
    visit(piece, element_place{outer, piece.key, tile * columns});
  }
}

// A block takes a tile of columns of one piece, with all its other threads along the piece.
template <class Loader>
__device__ __noinline__ void gather_pieces(const product_job& given, const product_segments& list) {
  const product_gather_plan& plan = list.plan;
  const uint32_t across = 1U << plan.tile_shift;
  const uint32_t pieces = list.has_keys() ? list.groups.summary->pieces : larger(plan.slots, 1U);
  for_each_tile(given, list, pieces, plan.piece_blocks, across * Loader::width,
                [&](const segment_piece& piece, element_place first) {
                  element_place own = first;
                  own.inner += (threadIdx.x & (across - 1)) * Loader::width;
                  const bool is_column = own.inner < given.work.shape.inner;
                  Loader loader;
                  if (is_column) {
                    loader.gather(given, list, own.outer, own.inner,
                                  {piece.begin + (threadIdx.x >> plan.tile_shift), piece.end,
                                   blockDim.x >> plan.tile_shift});
                  }
#pragma unroll 1
                  for (int column = 0; column < Loader::width; ++column, ++first.inner, ++own.inner) {
                    product_sums sums = loader.take_sums();
                    sums.merge_block(across);
                    const bool has_sums = is_column && threadIdx.x < across;
                    if (has_sums && piece.count > 1)
                      slot_of(given, list, piece.first_slot + piece.number, own) = sums;
                    const bool is_open = has_sums && piece.count == 1 && !try_finish(given, own, sums);
                    if (__syncthreads_or(is_open))
                      finish_together_exactly(given, list, first, Loader::width, is_open);
                  }
                });
}

// The pieces come first, since they take longest.
template <class Loader>
__global__ void __launch_bounds__(product_threads, 4)
    gather_products(const __grid_constant__ product_job given,
                    const __grid_constant__ product_segments list) {
  follow_earlier_kernels();
  if (!may_write_results(given)) return;
  if (blockIdx.x < list.plan.piece_blocks) {
    gather_pieces<Loader>(given, list);
  } else {
    gather_short_segments<Loader>(given, list);
  }
}

__device__ __forceinline__ void clear_bin(const bin_table& table, int64_t bin) {
  if (table.counts != nullptr) table.counts[bin] = 0;
  table.flags[bin] = 0;
  for (int limb = 0; limb < table.window.count; ++limb) table.row(bin)[limb] = 0;
}

__global__ void __launch_bounds__(product_threads)
    merge_pieces(const __grid_constant__ product_job given, const __grid_constant__ product_segments list) {
  follow_earlier_kernels();
  if (!may_write_results(given)) return;
  const uint32_t across = 1U << list.plan.merge_shift;
  const uint32_t pieces = list.has_keys() ? list.groups.summary->pieces : 1;
  for_each_tile(given, list, pieces, gridDim.x, across, [&](const segment_piece& piece, element_place first) {
    if (piece.number != 0 || piece.count == 1) return;
    const element_place own{first.outer, first.along, first.inner + (threadIdx.x & (across - 1))};
    const bool is_column = own.inner < given.work.shape.inner;
    product_sums sums;
#pragma unroll 1
    for (uint32_t at = threadIdx.x / across; is_column && at < piece.count; at += blockDim.x / across)
      sums.merge(slot_of(given, list, piece.first_slot + at, own));
    sums.merge_block(across);
    const bool has_sums = is_column && threadIdx.x < across;
    const bool is_open = has_sums && !try_finish(given, own, sums);
    if (list.open == nullptr) {
      if (__syncthreads_or(is_open)) finish_together_exactly(given, list, first, 1, is_open);
    } else if (has_sums) {
      const int64_t bin = bin_at(given.work, own, 0);
      list.open[bin] = is_open ? 1 : 0;
      if (is_open) clear_bin(list.tables.factors, bin);
      if (is_open) clear_bin(list.tables.products, bin);
    }
  });
}

__device__ __noinline__ float any_weight(const column& weights, uint32_t position) {
  return static_cast<float>(to_double(load_at(weights, {0, position, 0}), weights.type));
}

__global__ void list_slices(const __grid_constant__ product_job given,
                            const __grid_constant__ product_segments list) {
  follow_earlier_kernels();
  const listed_places own(given.work, list.groups, list.order());
  const column& from = given.weights;
  float weights[own.count] = {};
  if (list.plan.loader == product_loader::weighted_slices) {
    const bool are_floats = from.type == dtype::float32 && from.simple && from.aligned;
#pragma unroll
    for (int i = 0; i < own.count; ++i) {
      weights[i] = are_floats ? *reinterpret_cast<const float*>(from.simple_address({0, own.positions[i], 0}))
                              : any_weight(from, own.positions[i]);
    }
  }
#pragma unroll
  for (int i = 0; i < own.count; ++i) {
    if (own.has(i)) list.listed[own.place(i)] = {own.slices[i], weights[i]};
  }
}

}  // namespace

void list_weighted_slices(const queue& on, const product_job& given, const product_segments& list) {
  launch_next(on, list_slices, listed_places::shape_for(given.work), given, list);
}

void enclose_segments(const queue& on, const product_job& given, const product_segments& list) {
  const dtype type = given.values().type;
  const auto kernel = list.plan.loader != product_loader::weighted_slices ? gather_products<any_loader>
                      : list.plan.width == 1   ? gather_products<weighted_slice_loader<float, 1>>
                      : type == dtype::float32 ? gather_products<weighted_slice_loader<float, 4>>
                      : type == dtype::float16 ? gather_products<weighted_slice_loader<float16, 4>>
                                               : gather_products<weighted_slice_loader<bfloat16, 4>>;
  launch_next(on, kernel, {list.plan.blocks, list.plan.threads}, given, list);
}

void merge_slots(const queue& on, const product_job& given, const product_segments& list) {
  launch_next(on, merge_pieces, {list.plan.merge_blocks, product_threads}, given, list);
}

}  // namespace samebits::detail::cuda
