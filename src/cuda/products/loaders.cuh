// Each adds, for a few neighbouring columns of one bin, the places of the grouped order that lie `step`
// apart.
#pragma once

#include <cuda_bf16.h>

#include "cuda/products/enclosure.cuh"

namespace samebits::detail::cuda {

inline constexpr uint32_t dropped_slice = UINT32_MAX;

struct strided_span {
  uint32_t begin;
  uint32_t end;
  uint32_t step;
};

// One column of an array of any type and layout.
class any_column {
 public:
  __device__ __forceinline__ any_column(const column& from, int64_t outer, int64_t inner)
      : from_(from), outer_(outer), inner_(inner), first_(from.address({outer, 0, inner})) {}

  // A slice that is dropped reads as 0.
  template <int Count>
  __device__ __forceinline__ void load(const uint32_t (&slices)[Count], double (&numbers)[Count]) const {
    const bool steps_evenly = from_.aligned && from_.ends[1] <= from_.ends[0] + 1;
    const dtype type = from_.type;
    if (steps_evenly && type == dtype::float32) {
      load_as<float>(slices, numbers, [](float number) { return number; });
    } else if (steps_evenly && type == dtype::float64) {
      load_as<double>(slices, numbers, [](double number) { return number; });
    } else if (steps_evenly && is_float(type)) {
      load_as<std::uint16_t>(slices, numbers, [&](uint32_t bits) { return widen_half(bits, type); });
    } else {
#pragma unroll
      for (int i = 0; i < Count; ++i)
        numbers[i] = slices[i] == dropped_slice ? 0 : load_one(from_, {outer_, slices[i], inner_});
    }
  }

 private:
  template <class Stored, int Count, class Widen>
  __device__ __forceinline__ void load_as(const uint32_t (&slices)[Count], double (&numbers)[Count],
                                          Widen widen) const {
    Stored stored[Count] = {};
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (slices[i] != dropped_slice)
        stored[i] = *reinterpret_cast<const Stored*>(first_ + slices[i] * from_.steps[1]);
    }
#pragma unroll
    for (int i = 0; i < Count; ++i) numbers[i] = widen(stored[i]);
  }

  static __device__ __noinline__ double load_one(const column& from, element_place place) {
    return number_to_enclose(load_at(from, place), from.type);
  }

  const column& from_;
  int64_t outer_;
  int64_t inner_;
  const std::byte* first_;
};

class any_loader {
 public:
  static constexpr int width = 1;

  __device__ __forceinline__ void gather(const product_job& given, const product_segments& list,
                                         int64_t outer, int64_t inner, strided_span span) {
    constexpr int in_flight = 4;
    const uint32_t* const order = list.order();
    const any_column value_column(given.values(), outer, inner);
    const any_column factor_column(given.factors(), outer, inner);
#pragma unroll 1
    for (uint32_t first = span.begin; first < span.end; first += in_flight * span.step) {
      uint32_t positions[in_flight];
      uint32_t slices[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const uint32_t at = first + i * span.step;
        positions[i] = at >= span.end ? dropped_slice : order != nullptr ? order[at] : at;
        slices[i] = at < span.end && list.listed != nullptr ? list.listed[at].slice : positions[i];
      }
      double values[in_flight];
      double weights[in_flight];
      value_column.load(slices, values);
      if (given.weights.present) factor_column.load(positions, weights);
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (slices[i] == dropped_slice || (given.work.terms.skip_nan && isnan(values[i]))) continue;
        const double factor = given.weights.present ? weights[i] : values[i];
        sums_.products.add_product(values[i], factor);
        if (given.sums_factors) sums_.factors.add(factor);
        ++sums_.count;
      }
    }
  }

  __device__ __forceinline__ product_sums take_sums() const { return sums_; }
  __device__ __forceinline__ bool try_store(const job_finish& /*finish*/, int64_t /*bin*/) const {
    return false;
  }

 private:
  product_sums sums_;
};

// For product_loader::weighted_slices. The values are floats of `Bytes` bytes.
template <int Bytes, int Width>
class weighted_slice_loader {
 public:
  static constexpr int width = Width;

  __device__ __forceinline__ void gather(const product_job& given, const product_segments& list,
                                         int64_t outer, int64_t inner, strided_span span) {
    constexpr int in_flight = 4;
    const column& values = given.values();
    const std::byte* const column = values.address({outer, 0, inner});
#pragma unroll 1
    for (uint32_t first = span.begin; first < span.end; first += in_flight * span.step) {
      weighted_slice slices[in_flight];
      row rows[in_flight] = {};
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const uint32_t at = first + i * span.step;
        slices[i] = at < span.end ? list.listed[at] : weighted_slice{dropped_slice, 0};
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (slices[i].slice == dropped_slice) continue;
        rows[i] = *reinterpret_cast<const row*>(column + slices[i].slice * values.steps[1]);
        ++count_;
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
#pragma unroll
        for (int at = 0; at < Width; ++at)
          sums_[at].add_product(float_in<Bytes>(rows[i], at, values.type), slices[i].weight);
      }
    }
  }

  // The next column's. They move down, so that they stay in registers.
  __device__ __forceinline__ product_sums take_sums() {
    product_sums next{.count = count_};
    next.products.add(sums_[0]);
#pragma unroll
    for (int at = 1; at < Width; ++at) sums_[at - 1] = sums_[at];
    return next;
  }

  // All the columns or none, in few instructions.
  __device__ __forceinline__ bool try_store(const job_finish& finish, int64_t bin) const {
    using results = vector<std::conditional_t<Bytes == 4, uint32_t, std::uint16_t>, Width>;
    const result_array& out = finish.out;
    auto* const target = reinterpret_cast<results*>(out.data + bin * Bytes);
    if (size_of(out.type) != Bytes || reinterpret_cast<std::uintptr_t>(target) % sizeof(results) != 0 ||
        (count_ == 0 && !finish.only_stores()))
      return false;
    results all{};
    if (out.accumulate) all = *target;
    bool settled = true;
#pragma unroll
    for (int at = 0; at < Width; ++at) {
      const double old = Bytes == 4 ? __uint_as_float(all.at[at]) : widen_half(all.at[at], out.type);
      bounds sum = sums_[at];
      sum.add(old, old);
      all.at[at] = nearest(sum.upper, out.type);
      settled &=
          sum.lower == sum.upper || (sum.lower < sum.upper && nearest(sum.lower, out.type) == all.at[at]);
    }
    if (settled) store_streaming(target, all);
    return settled;
  }

 private:
  using row = vector<uint32_t, Bytes * Width / 4>;

  static __device__ __forceinline__ uint32_t nearest(double number, dtype type) {
    if constexpr (Bytes == 4) return __float_as_uint(__double2float_rn(number));
    return type == dtype::float16 ? __half_as_ushort(__double2half(number))
                                  : __bfloat16_as_ushort(__double2bfloat16(number));
  }

  bounds sums_[Width];
  uint32_t count_ = 0;
};

}  // namespace samebits::detail::cuda
