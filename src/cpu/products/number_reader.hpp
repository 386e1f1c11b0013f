// Reads runs of a product job's values and factors as float or double.
#pragma once

#include <algorithm>
#include <array>

#include "core/finish/finish_products.hpp"

namespace samebits::detail::cpu {

inline constexpr int product_batch = 1024;

template <class Real>
class column_reader {
 public:
  explicit column_reader(const column& from) : from_(from) {}

  // Whether any run along the length can be read where it lies.
  bool is_dense_along() const { return holds_reals() && has_one_axis(1) && from_.steps[1] == sizeof(Real); }

  // From `first` on, along the length (group 1) or the row (group 2). Valid until the next read.
  const Real* run(element_place first, int group, int count) {
    int64_t& number = group == 1 ? first.along : first.inner;
    const int64_t step = from_.steps[group];
    for (int done = 0; done < count;) {
      int64_t length = count - done;
      if (!has_one_axis(group)) {
        const int64_t extent = from_.extents[from_.ends[group] - 1];
        length = smaller(length, extent - number % extent);
      }
      const std::byte* const start = from_.address(first);
      if (length == count && holds_reals() && step == sizeof(Real))
        return reinterpret_cast<const Real*>(start);
      if (step == 0) {
        convert(done, 1, [&](int /*at*/) { return start; });
        std::fill_n(&copy_[done], length, copy_[done]);
      } else {
        convert(done, static_cast<int>(length), [&](int at) { return start + at * step; });
      }
      done += static_cast<int>(length);
      number += length;
    }
    return copy_.data();
  }

  // The listed slices of one column.
  const Real* listed(const element_place& place, const int64_t* slices, int count) {
    if (!has_one_axis(1)) {
      convert(0, count, [&](int at) { return from_.address({place.outer, slices[at], place.inner}); });
      return copy_.data();
    }
    const std::byte* const start = from_.address({place.outer, 0, place.inner});
    convert(0, count, [&](int at) { return start + slices[at] * from_.steps[1]; });
    return copy_.data();
  }

  // The same numbers, where they may be changed.
  Real* own(const Real* numbers, int count) {
    if (numbers != copy_.data()) std::copy_n(numbers, count, copy_.data());
    return copy_.data();
  }

 private:
  bool holds_reals() const { return from_.type == dtype_of<Real> && from_.aligned; }
  bool has_one_axis(int group) const { return from_.ends[group] <= from_.ends[group - 1] + 1; }

  template <class Address>
  void convert(int first, int count, const Address& address) {
    const auto as = [&](dtype type) __attribute__((always_inline)) {
      for (int at = 0; at < count; ++at)
        copy_[first + at] = static_cast<Real>(number_to_enclose(load_bits(address(at), type), type));
    };
    if (from_.type == dtype::float32) return as(dtype::float32);
    if (from_.type == dtype::float64) return as(dtype::float64);
    if (from_.type == dtype::int64) return as(dtype::int64);
    if (from_.type == dtype::int32) return as(dtype::int32);
    as(from_.type);
  }

  const column& from_;
  alignas(64) std::array<Real, product_batch> copy_;
};

template <class Real>
struct number_pairs {
  const Real* values;
  const Real* factors;
};

template <class Real>
class pair_reader {
 public:
  explicit pair_reader(const job& work)
      : work_(work), values_(work.terms.values), weights_(work.terms.weights) {}

  bool is_dense_along() const {
    return !work_.terms.skip_nan && values_.is_dense_along() &&
           (!work_.has_weights() || weights_.is_dense_along());
  }

  // The values come from `slice`, which a gather may make differ from `first.along`.
  number_pairs<Real> run(const element_place& first, int64_t slice, int group, int count) {
    const Real* const values = values_.run({first.outer, slice, first.inner}, group, count);
    return {values, work_.has_weights() ? weights_.run(first, group, count) : values};
  }

  number_pairs<Real> listed(const element_place& place, const int64_t* positions, const int64_t* slices,
                            int count) {
    const Real* const values = values_.listed(place, slices, count);
    return {values, work_.has_weights() ? weights_.listed(place, positions, count) : values};
  }

  // Makes zeros of the pairs that the job skips, and calls note(at) for each.
  template <class Note>
  void skip(number_pairs<Real>& pairs, int count, const Note& note) {
    if (!work_.terms.skip_nan) return;
    Real* const values = values_.own(pairs.values, count);
    Real* const factors = work_.has_weights() ? weights_.own(pairs.factors, count) : values;
    for (int at = 0; at < count; ++at) {
      if (!std::isnan(values[at])) continue;
      values[at] = factors[at] = 0;
      note(at);
    }
    pairs = {values, factors};
  }

 private:
  const job& work_;
  column_reader<Real> values_;
  column_reader<Real> weights_;
};

// What underflow may have taken from a bin's products.
inline double underflow_of(const job& work, int64_t count) {
  const bool can_underflow =
      work.terms.values.type == dtype::float64 || work.factors().type == dtype::float64;
  return can_underflow && count > 0 ? underflow_bound : 0;
}

}  // namespace samebits::detail::cpu
