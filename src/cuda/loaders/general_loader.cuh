// The loader for every other job: types and layout are looked at when the kernel runs, once for each pack.
#pragma once

#include "cuda/loaders/pack.cuh"

namespace samebits::detail::cuda {

template <class Total>
__device__ __noinline__ job_element<Total> read_element_number(const job& work, int64_t number) {
  return read_element<Total>(work, place_of(work.shape, number), work.finish.fault);
}

__device__ __noinline__ inline int64_t slot_on_axis(const job_axis& axis, uint64_t bits) {
  return axis.slot_of(bits);
}

__device__ __noinline__ inline void raise_bad_index(const job& work, int64_t number) {
  work.finish.fault.raise(fault_kind::bad_index, index_position(work, place_of(work.shape, number)));
}

template <class Total>
struct general_loader {
  static constexpr int width = 4;
  static constexpr bool has_vectors = false;
  using elements = pack<Total, width>;

  static __device__ __forceinline__ elements read(const job& work, const pack_place& place,
                                                  int64_t first_bin) {
    const bool is_plain =
        !work.terms.gather.slices.present && !depends_on_place(work.total.term) && work.keys.axis_count <= 1;
    const column& values = work.terms.values;
    const column& keys = key_column(work);
    if (is_plain && values.simple && values.aligned && keys.simple && keys.aligned && place.valid == width) {
      return read_together(work, place.first, first_bin);
    }
    return read_one_by_one(work, place, first_bin);
  }

 private:
  static __device__ __forceinline__ const column& key_column(const job& work) {
    return work.keys.kind == key_kind::axes ? work.keys.axes[0].coordinates : work.keys.index;
  }

  static __device__ __forceinline__ uint32_t narrowed(int64_t bin) {
    return static_cast<uint64_t>(bin) < left_out ? static_cast<uint32_t>(bin) : left_out;
  }

  static __device__ __noinline__ elements read_one_by_one(const job& work, pack_place place,
                                                          int64_t first_bin) {
    elements decoded{};
#pragma unroll
    for (int i = 0; i < width; ++i) {
      const auto [bin, value] =
          i < place.valid ? read_element_number<Total>(work, place.first + i) : job_element<Total>{};
      decoded.bins[i] = bin == no_bin ? left_out : narrowed(bin - first_bin);
      decoded.values[i] = value;
    }
    return decoded;
  }

  // All the loads are started before any is used.
  static __device__ __forceinline__ elements read_together(const job& work, int64_t first,
                                                           int64_t first_bin) {
    const column& values = work.terms.values;
    const column& keys = key_column(work);
    uint64_t key_bits[width] = {};
    uint64_t value_bits[width] = {};
    int64_t bins[width];
    element_place place = place_of(work.shape, first);
#pragma unroll
    for (int i = 0; i < width; ++i) {
      if (keys.present) key_bits[i] = load_bits(keys.simple_address(place), keys.type);
      if (values.present) value_bits[i] = load_bits(values.simple_address(place), values.type);
      bins[i] = bin_at(work, place, 0) - first_bin;
      if (++place.inner < work.shape.inner) continue;
      place = place.along + 1 < work.shape.length ? element_place{place.outer, place.along + 1, 0}
                                                  : element_place{place.outer + 1, 0, 0};
    }

    elements decoded;
    int first_bad = -1;
#pragma unroll
    for (int i = width - 1; i >= 0; --i) {
      const int64_t key = work.keys.kind == key_kind::axes
                              ? slot_on_axis(work.keys.axes[0], key_bits[i])
                              : checked_key(work.keys, widen_integer(key_bits[i], keys.type));
      if (key < 0) first_bad = i;
      const bool skipped = key < 0 || (work.terms.skip_nan && is_nan(value_bits[i], values.type));
      decoded.bins[i] = skipped ? left_out : narrowed(bins[i] + key * work.shape.inner);
      decoded.values[i] = take_single<Total>(work, value_bits[i], {});
    }
    if (first_bad >= 0 && work.keys.kind == key_kind::index && !work.keys.drop_bad)
      raise_bad_index(work, first + first_bad);
    return decoded;
  }
};

}  // namespace samebits::detail::cuda
