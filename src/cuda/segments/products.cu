// The totals and loaders with which the segments kernel adds products.
#include "cuda/segments/gather.cuh"
#include "cuda/segments/spread_rows.cuh"
#include "cuda/totals/product_sums.cuh"

namespace samebits::detail::cuda {

// A weighted sum of floats of up to 32 bits, in their own type. An interval of float64 is enough for that.
struct weighted_total : product_total {};

template <>
struct thread_total<weighted_total> : interval<double> {
  using exact = product_total;

  __device__ __forceinline__ void merge(const job& /*work*/, const thread_total& other) { add(other); }

  __device__ __forceinline__ bool try_finish(const job& work, int64_t bin, uint32_t count) const {
    thread_total<product_total> whole;
    whole.products.add(static_cast<const interval<double>&>(*this));
    return whole.try_finish(work, bin, count);
  }
};

namespace {

struct weighted_slices {
  struct entry {
    uint32_t slice = no_entry;
    float weight = 0;

    __device__ __forceinline__ void add_to(interval<double>& sum, float value) const {
      sum.add_product(value, weight);
    }
  };

  const weighted_slice* listed;

  __device__ __forceinline__ explicit weighted_slices(const segment_list& list) : listed(list.weighted) {}

  __device__ __forceinline__ entry operator[](uint32_t at) const {
    const uint2 both = __ldca(reinterpret_cast<const uint2*>(listed + at));
    return {both.x, __uint_as_float(both.y)};
  }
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

// One column of values and weights of any types, with every option.
struct any_product_loader : column_start {
  using stored = double;
  using plain = spread_row;
  static constexpr int width = 1;
  static constexpr int in_flight = 4;

  any_column values;
  any_column factors;

  __device__ __forceinline__ any_product_loader(const job& work, int64_t outer, int64_t inner)
      : column_start(work, outer, inner),
        values(work.terms.values, outer, inner),
        factors(work.factors(), outer, inner) {}

  __device__ __forceinline__ uint32_t add_round(const job& work, const segment_list& list, int64_t /*bin*/,
                                                const uint32_t (&entries)[in_flight], uint32_t at,
                                                uint32_t step,
                                                thread_total<product_total> (&totals)[1]) const {
    double numbers[in_flight];
    double weights[in_flight];
    values.load(entries, numbers);
    if (work.has_weights()) {
      uint32_t positions[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) positions[i] = list.position_of(entries[i], at + i * step);
      factors.load(positions, weights);
    }
    uint32_t count = 0;
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (entries[i] == no_entry || (work.terms.skip_nan && isnan(numbers[i]))) continue;
      const double factor = work.has_weights() ? weights[i] : numbers[i];
      totals[0].products.add_product(numbers[i], factor);
      if (work.total.products.sums_factors) totals[0].factors.add(factor);
      ++count;
    }
    return count;
  }
};

// Vectors of one bin's own floats, and of any weights that have their type and layout.
template <class Stored, bool HasWeights>
struct along_product_loader : run_vectors<Stored> {
  using base = run_vectors<Stored>;
  using raw = typename base::loader::raw;
  using base::base;
  static constexpr int in_flight = HasWeights ? 2 : 4;

  __device__ __forceinline__ uint32_t add_round(const job& work, const segment_list& list, int64_t /*bin*/,
                                                const uint32_t (&entries)[in_flight], uint32_t /*at*/,
                                                uint32_t /*step*/,
                                                thread_total<product_total> (&totals)[1]) const {
    raw values[in_flight] = {};
    raw weights[in_flight] = {};
    uint32_t inside[in_flight] = {};
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      if (entries[i] == no_entry) continue;
      uint32_t position = 0;
      inside[i] = base::load(list.plan, entries[i], values[i], position);
      if (HasWeights)
        base::load(list.plan, entries[i], weights[i], position,
                   work.terms.weights.data - work.terms.values.data);
    }
    uint32_t count = 0;
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      count += __popc(inside[i]);
      if (inside[i] == base::all_elements) continue;
      keep_only(values[i], inside[i]);
      if (HasWeights) keep_only(weights[i], inside[i]);
    }
    totals[0].add_vectors<Stored>(work, values, HasWeights ? weights : values);
    return count;
  }

 private:
  static __device__ __forceinline__ void keep_only(raw& words, uint32_t inside) {
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      const uint32_t own = inside >> word * base::per_vector / 4;
      const uint32_t upper = sizeof(Stored) == 2 ? own >> 1 : own;
      words.at[word] &= (own & 1) * 0xffffU | (upper & 1) * 0xffff0000U;
    }
  }
};

}  // namespace

void gather_products(const queue& on, const job& work, const segment_list& list) {
  if (list.plan.loader == row_loader::single)
    return launch_gather<product_total, any_product_loader>(on, work, list);
  if (list.plan.loader == row_loader::weighted_rows)
    return launch_plain_gather<weighted_total, interval<double>, weighted_slices, weighted_row_width>(
        on, work, list);
  with_float_vectors(work, [&]<class Stored, bool HasWeights>(Stored, std::bool_constant<HasWeights>) {
    launch_gather<product_total, along_product_loader<Stored, HasWeights>>(on, work, list);
  });
}

}  // namespace samebits::detail::cuda
