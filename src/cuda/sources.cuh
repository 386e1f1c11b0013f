// Chooses a job's loader, and streams its packs through a kernel.
#pragma once

#include "cuda/general_source.cuh"
#include "cuda/line_source.cuh"

namespace samebits::detail::cuda {

inline bool is_plain_line(const column& from) { return from.present && from.simple && from.aligned; }

inline bool has_plain_values(const job& work) {
  return work.shape.is_line() && !work.values.gather.present &&
         (!work.values.source.present || is_plain_line(work.values.source));
}

// Calls visit(Values{}) and returns true, if the job's values are of the kind compiled to go with keys.
template <class Operation, class Visit>
bool with_keyed_values(const job& work, Visit&& visit) {
  const column& source = work.values.source;
  using value = typename Operation::value;
  if (!has_plain_values(work) || work.keys.size > INT32_MAX || work.values.take != transform::none)
    return false;
  if constexpr (is_count<Operation>) {
    return !source.present && visit(no_values{});
  } else if constexpr (is_float_sum<Operation>) {
    return source.type == dtype_of<value> && visit(float_values<value>{});
  } else {
    return size_of(source.type) == sizeof(value) && visit(word_values<value>{});
  }
}

// The same for the narrower values that are compiled to go with an index.
template <class Operation, class Visit>
bool with_narrow_values(const job& work, Visit&& visit) {
  const int bytes = size_of(work.values.source.type);
  const transform take = work.values.take;
  if (!has_plain_values(work) || work.keys.size > INT32_MAX) return false;
  if constexpr (std::is_same_v<Operation, sum_operation<float>>) {
    return take == transform::none && bytes == 2 && visit(half_values{});
  } else if constexpr (std::is_same_v<Operation, sum_operation<int64_t>>) {
    return take == transform::none && bytes == 4 && visit(word_values<uint32_t>{});
  } else if constexpr (std::is_same_v<Operation, fold_operation<uint64_t>>) {
    return take == transform::value_and_position && bytes == 4 && visit(word_values<uint32_t>{});
  } else {
    return false;
  }
}

// These two call visit(Source{}) and return true, if a loader was compiled for the job.
template <class Operation, class Visit>
bool with_index_source(const job& work, Visit&& visit) {
  const column& index = work.keys.index;
  if (work.keys.kind != key_kind::index || !is_plain_line(index) || size_of(index.type) < 4) return false;
  const auto with_index = [&]<class Values>(Values) {
    if (size_of(index.type) == 4) {
      visit(line_source<Operation, index_keys<uint32_t>, Values>{});
    } else {
      visit(line_source<Operation, index_keys<uint64_t>, Values>{});
    }
    return true;
  };
  return with_keyed_values<Operation>(work, with_index) || with_narrow_values<Operation>(work, with_index);
}

template <class Operation, class Real, int Axes, class Visit>
bool with_even_source(const job& work, Visit&& visit) {
  using keys = even_keys<Real, Axes>;
  if (work.keys.kind != key_kind::axes || work.keys.axis_count != Axes) return false;
  for (int number = 0; number < Axes; ++number) {
    const job_axis& axis = work.keys.axes[number];
    if (!keys::suits(axis) || !is_plain_line(axis.coordinates)) return false;
  }
  return with_keyed_values<Operation>(work, [&]<class Values>(Values) {
    visit(line_source<Operation, keys, Values>{});
    return true;
  });
}

// This thread's first element in a tile of which each warp takes `packs` rounds of packs, end to end.
template <class Source>
__device__ __forceinline__ int first_in_tile(int packs) {
  return static_cast<int>(threadIdx.x / 32 * 32 * packs + threadIdx.x % 32) * Source::width;
}

template <class Source>
inline constexpr int packs_in_flight = larger(1, 64 / Source::pack_bytes);

// Has L2 fetch one of the tiles that for_each_pack reads.
template <class Source>
__device__ __forceinline__ void prefetch_tile(const job& work, int number) {
  if constexpr (Source::has_vectors) {
    constexpr int packs = packs_in_flight<Source>;
    const int64_t tile = blockDim.x * Source::width * packs;
    if (Source::is_vectorizable(work) && (number + 1) * tile <= work.shape.length)
      Source::template prefetch<packs>(work, number * tile + first_in_tile<Source>(packs));
  }
}

// Gives visit(pack) the packs of one of `readers` blocks that share the input. The next tile is on its way
// while this one is handled.
template <class Source, class Visit>
__device__ __forceinline__ void for_each_pack(const job& work, int reader, int readers, int64_t first_bin,
                                              Visit&& visit) {
  const int64_t count = work.shape.elements();
  const int stride = static_cast<int>(blockDim.x) * Source::width;
  int64_t rest = 0;
  if constexpr (Source::has_vectors) {
    constexpr int packs = packs_in_flight<Source>;
    constexpr int round = 32 * Source::width;
    const int tile = stride * packs;
    const int64_t tiles = Source::is_vectorizable(work) ? divide(count, tile).quotient : 0;
    rest = tiles * tile;
    const int64_t step = int64_t{readers} * tile;
    int64_t first = int64_t{reader} * tile + first_in_tile<Source>(packs);
    auto left = static_cast<int>(divide(tiles + readers - 1 - reader, readers).quotient);
    typename Source::raw loaded[packs];
#pragma unroll
    for (int at = 0; at < packs; ++at) {
      if (left > 0) loaded[at] = Source::load(work, first + at * round);
    }
#pragma unroll 1
    for (; left > 0; --left, first += step) {
#pragma unroll
      for (int at = 0; at < packs; ++at) {
        const auto current = Source::decode(work, loaded[at], {first + at * round, Source::width}, first_bin);
        if (left > 1) loaded[at] = Source::load(work, first + step + at * round);
        visit(current);
        // Lanes that took different paths meet again.
        __syncwarp();
      }
    }
  }
  // From the last reader down, since the first ones had any extra tiles.
#pragma unroll 1
  for (int64_t first = rest + int64_t{readers - 1 - reader} * stride + first_in_tile<Source>(1);
       first < count; first += int64_t{readers} * stride) {
    visit(Source::read(work, {first, static_cast<int>(smaller<int64_t>(Source::width, count - first))},
                       first_bin));
  }
}

}  // namespace samebits::detail::cuda
