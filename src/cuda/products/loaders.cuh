// Each adds, for a few neighbouring columns of one bin, the places of the grouped order that lie `step`
// apart.
#pragma once

#include "cuda/products/enclosure.cuh"
#include "cuda/segments/plain_rows.cuh"

namespace samebits::detail::cuda {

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
        numbers[i] = slices[i] == no_entry ? 0 : load_one(from_, {outer_, slices[i], inner_});
    }
  }

 private:
  template <class Stored, int Count, class Widen>
  __device__ __forceinline__ void load_as(const uint32_t (&slices)[Count], double (&numbers)[Count],
                                          Widen widen) const {
    Stored stored[Count] = {};
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (slices[i] != no_entry)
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
  static constexpr bool is_plain = false;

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
        positions[i] = at >= span.end ? no_entry : order != nullptr ? order[at] : at;
        slices[i] = at < span.end && list.listed != nullptr ? list.listed[at].slice : positions[i];
      }
      double values[in_flight];
      double weights[in_flight];
      value_column.load(slices, values);
      if (given.weights.present) factor_column.load(positions, weights);
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (slices[i] == no_entry || (given.work.terms.skip_nan && isnan(values[i]))) continue;
        const double factor = given.weights.present ? weights[i] : values[i];
        sums_.products.add_product(values[i], factor);
        if (given.sums_factors) sums_.factors.add(factor);
        ++sums_.count;
      }
    }
  }

  __device__ __forceinline__ product_sums take_sums() const { return sums_; }

 private:
  product_sums sums_;
};

struct weighted_slices {
  struct entry {
    uint32_t slice = no_entry;
    float weight = 0;
    __device__ __forceinline__ void add_to(bounds& sum, double value) const {
      sum.add_product(value, weight);
    }
  };

  const weighted_slice* listed;

  __device__ __forceinline__ entry operator[](uint32_t at) const {
    const uint2 both = __ldca(reinterpret_cast<const uint2*>(listed + at));
    return {both.x, __uint_as_float(both.y)};
  }
};

// For product_loader::weighted_slices.
template <class Stored, int Width>
class weighted_slice_loader {
 public:
  using stored = Stored;
  static constexpr int width = Width;
  static constexpr bool is_plain = true;

  __device__ __forceinline__ void gather(const product_job& given, const product_segments& list,
                                         int64_t outer, int64_t inner, strided_span span) {
    row_.gather(given.work, weighted_slices{list.listed}, given.values().address({outer, 0, inner}),
                {span.begin, span.end}, span.step);
  }

  // The next column's. They move down, so that they stay in registers.
  __device__ __forceinline__ product_sums take_sums() {
    product_sums next{.count = row_.count};
    next.products.add(row_.sums[0]);
#pragma unroll
    for (int at = 1; at < Width; ++at) row_.sums[at - 1] = row_.sums[at];
    return next;
  }

 private:
  plain_row<Stored, Width> row_;
};

}  // namespace samebits::detail::cuda
