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

// These two call visit(Source{}) and return true, if a loader was compiled for the job.
template <class Operation, class Visit>
bool with_index_source(const job& work, Visit&& visit) {
  const column& index = work.keys.index;
  if (work.keys.kind != key_kind::index || !is_plain_line(index) || size_of(index.type) < 4) return false;
  return with_keyed_values<Operation>(work, [&]<class Values>(Values) {
    if (size_of(index.type) == 4) {
      visit(line_source<Operation, index_keys<uint32_t>, Values>{});
    } else {
      visit(line_source<Operation, index_keys<uint64_t>, Values>{});
    }
    return true;
  });
}

template <class Operation, class Real, int Axes, class Visit>
bool with_even_source(const job& work, Visit&& visit) {
  using keys = even_keys<Real, Axes>;
  if (work.keys.kind != key_kind::axes || work.keys.axis_count != Axes) return false;
  for (int number = 0; number < Axes; ++number) {
    const job_axis& axis = work.keys.axes[number];
    if (!axis.is_even || axis.even.bins > keys::most_bins || !is_plain_line(axis.coordinates)) return false;
    if (axis.coordinates.type != dtype_of<Real>) return false;
  }
  return with_keyed_values<Operation>(work, [&]<class Values>(Values) {
    visit(line_source<Operation, keys, Values>{});
    return true;
  });
}

// Gives visit(pack) the packs of one of `readers` blocks that share the input. The next tile is on its way
// while this one is handled.
template <class Source, class Visit>
__device__ __forceinline__ void for_each_pack(const job& work, int64_t reader, int64_t readers,
                                              int64_t first_bin, Visit&& visit) {
  const int64_t count = work.shape.elements();
  const int stride = static_cast<int>(blockDim.x) * Source::width;
  const int own = static_cast<int>(threadIdx.x) * Source::width;
  int64_t rest = 0;
  if constexpr (Source::has_vectors) {
    constexpr int packs = larger(1, 64 / Source::pack_bytes);
    const int64_t tile = int64_t{stride} * packs;
    rest = Source::is_vectorizable(work) ? count - count % tile : 0;
    typename Source::raw loaded[packs];
    int64_t first = reader * tile + own;
#pragma unroll
    for (int at = 0; at < packs; ++at) {
      if (first < rest) loaded[at] = Source::load(work, first + at * stride);
    }
#pragma unroll 1
    while (first < rest) {
      const int64_t next = first + readers * tile;
#pragma unroll
      for (int at = 0; at < packs; ++at) {
        const typename Source::raw current = loaded[at];
        if (next < rest) loaded[at] = Source::load(work, next + at * stride);
        visit(Source::decode(work, current, {first + at * stride, Source::width}, first_bin));
      }
      first = next;
    }
  }
  // From the last reader down, since the first ones had any extra tiles.
#pragma unroll 1
  for (int64_t first = rest + (readers - 1 - reader) * stride + own; first < count;
       first += readers * stride) {
    visit(Source::read(work, {first, static_cast<int>(smaller<int64_t>(Source::width, count - first))},
                       first_bin));
  }
}

}  // namespace samebits::detail::cuda
