// Chooses a job's loader, and streams its packs through a kernel.
#pragma once

#include "cuda/loaders/general_loader.cuh"
#include "cuda/loaders/line_loader.cuh"

namespace samebits::detail::cuda {

inline bool is_plain_line(const column& from) { return from.present && from.simple && from.aligned; }

inline bool has_plain_values(const job& work) {
  return work.shape.is_line() && !work.terms.gather.slices.present &&
         (!work.terms.values.present || is_plain_line(work.terms.values));
}

// Calls visit(Values{}) and returns true, if the job's values are of the kind compiled to go with keys.
template <class Total, class Visit>
bool with_keyed_values(const job& work, Visit&& visit) {
  const column& values = work.terms.values;
  using value = typename Total::value;
  if (!has_plain_values(work) || work.keys.size > INT32_MAX || work.total.term != term_kind::value)
    return false;
  if constexpr (is_count<Total>) {
    return !values.present && visit(no_values{});
  } else if constexpr (is_float_sum<Total>) {
    return values.type == dtype_of<value> && visit(float_values<value>{});
  } else {
    return size_of(values.type) == sizeof(value) && visit(word_values<value>{});
  }
}

// The same for the narrower values that are compiled to go with an index.
template <class Total, class Visit>
bool with_narrow_values(const job& work, Visit&& visit) {
  const int bytes = size_of(work.terms.values.type);
  const term_kind take = work.total.term;
  if (!has_plain_values(work) || work.keys.size > INT32_MAX) return false;
  if constexpr (std::is_same_v<Total, sum_total<float>>) {
    return take == term_kind::value && bytes == 2 && visit(half_values{});
  } else if constexpr (std::is_same_v<Total, sum_total<int64_t>>) {
    return take == term_kind::value && bytes == 4 && visit(word_values<uint32_t>{});
  } else if constexpr (std::is_same_v<Total, fold_total<uint64_t>>) {
    return take == term_kind::value_and_position && bytes == 4 && visit(word_values<uint32_t>{});
  } else {
    return false;
  }
}

// The same for the keys of an index.
template <class Visit>
bool with_index_keys(const job& work, Visit&& visit) {
  const column& index = work.keys.index;
  if (work.keys.kind != key_kind::index || !is_plain_line(index) || work.keys.size > INT32_MAX) return false;
  if (size_of(index.type) == 4) return visit(index_keys<uint32_t>{});
  return size_of(index.type) == 8 && visit(index_keys<uint64_t>{});
}

// These two call visit(Loader{}) and return true, if a loader was compiled for the job.
template <class Total, class Visit>
bool with_index_loader(const job& work, Visit&& visit) {
  return with_index_keys(work, [&]<class Keys>(Keys) {
    const auto with_values = [&]<class Values>(Values) {
      visit(line_loader<Total, Keys, Values>{});
      return true;
    };
    return with_keyed_values<Total>(work, with_values) || with_narrow_values<Total>(work, with_values);
  });
}

template <class Total, class Keys, class Visit>
bool with_axes_loader(const job& work, Visit&& visit) {
  if (work.keys.kind != key_kind::axes || work.keys.axis_count != Keys::columns) return false;
  for (int number = 0; number < Keys::columns; ++number) {
    const job_axis& axis = work.keys.axes[number];
    if (!Keys::suits(axis) || !is_plain_line(axis.coordinates)) return false;
  }
  return with_keyed_values<Total>(work, [&]<class Values>(Values) {
    visit(line_loader<Total, Keys, Values>{});
    return true;
  });
}

// This thread's first element in a tile of which each warp takes `packs` rounds of packs, end to end.
template <class Loader>
__device__ __forceinline__ int first_in_tile(int packs) {
  return static_cast<int>(threadIdx.x / 32 * 32 * packs + threadIdx.x % 32) * Loader::width;
}

template <class Loader>
inline constexpr int packs_in_flight = larger(1, 64 / Loader::pack_bytes);

// Has L2 fetch one of the tiles that for_each_pack reads.
template <class Loader>
__device__ __forceinline__ void prefetch_tile(const job& work, int number) {
  if constexpr (Loader::has_vectors) {
    constexpr int packs = packs_in_flight<Loader>;
    const int64_t tile = blockDim.x * Loader::width * packs;
    if (Loader::is_vectorizable(work) && (number + 1) * tile <= work.shape.length)
      Loader::template prefetch<packs>(work, number * tile + first_in_tile<Loader>(packs));
  }
}

// Gives visit(pack) the packs of one of `readers` blocks that share the input. The next tile is on its way
// while this one is handled.
template <class Loader, class Visit>
__device__ __forceinline__ void for_each_pack(const job& work, int reader, int readers, int64_t first_bin,
                                              Visit&& visit) {
  const int64_t count = work.shape.elements();
  const int stride = static_cast<int>(blockDim.x) * Loader::width;
  int64_t rest = 0;
  if constexpr (Loader::has_vectors) {
    constexpr int packs = packs_in_flight<Loader>;
    constexpr int round = 32 * Loader::width;
    const int tile = stride * packs;
    const int64_t tiles = Loader::is_vectorizable(work) ? divide(count, tile).quotient : 0;
    rest = tiles * tile;
    const int64_t step = int64_t{readers} * tile;
    int64_t first = int64_t{reader} * tile + first_in_tile<Loader>(packs);
    auto left = static_cast<int>(divide(tiles + readers - 1 - reader, readers).quotient);
    typename Loader::raw loaded[packs];
#pragma unroll
    for (int at = 0; at < packs; ++at) {
      if (left > 0) loaded[at] = Loader::load(work, first + at * round);
    }
#pragma unroll 1
    for (; left > 0; --left, first += step) {
#pragma unroll
      for (int at = 0; at < packs; ++at) {
        const auto current = Loader::decode(work, loaded[at], {first + at * round, Loader::width}, first_bin);
        if (left > 1) loaded[at] = Loader::load(work, first + step + at * round);
        visit(current);
        // Lanes that took different paths meet again.
        __syncwarp();
      }
    }
  }
  // From the last reader down, since the first ones had any extra tiles.
#pragma unroll 1
  for (int64_t first = rest + int64_t{readers - 1 - reader} * stride + first_in_tile<Loader>(1);
       first < count; first += int64_t{readers} * stride) {
    visit(Loader::read(work, {first, static_cast<int>(smaller<int64_t>(Loader::width, count - first))},
                       first_bin));
  }
}

}  // namespace samebits::detail::cuda
