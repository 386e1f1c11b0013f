// Which bin of a histogram's axis holds a coordinate.
#pragma once

#include <cmath>

#include "core/column.hpp"
#include "core/element_bits.hpp"
#include "samebits/detail/ordering.hpp"

namespace samebits::detail {

// What an axis answers for a coordinate that is in none of its bins.
inline constexpr int64_t below_axis = -1;
inline constexpr int64_t above_axis = -2;
inline constexpr int64_t nan_on_axis = -3;

// NumPy rounds the product before it adds, so the two must not fuse. Host code is built with
// -ffp-contract=off.
template <class Real>
SAMEBITS_INLINE Real multiply_then_add(Real a, Real b, Real c) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Real) == 4) {
    return __fadd_rn(__fmul_rn(a, b), c);
  } else {
    return __dadd_rn(__dmul_rn(a, b), c);
  }
#else
  return a * b + c;
#endif
}

// A shortcut for even bins. Let t = x * scale + offset, fused or not, and k be the integer nearest to t. If
// |t - k| < certain_within, then x is in bin k, or outside the axis if k is no bin. Otherwise ask the edges.
template <class Real>
struct bin_guess {
  Real scale = 0;
  Real offset = 0;
  Real certain_within = 0;
};

struct even_axis {
  int64_t bins = 0;
  double low = 0;
  double high = 0;
  double step = 0;
  dtype step_type = dtype::float64;
  dtype edge_type = dtype::float64;
  bin_guess<float> float32_guess;
  bin_guess<double> float64_guess;

  template <class Real>
  SAMEBITS_INLINE const bin_guess<Real>& guess() const {
    if constexpr (sizeof(Real) == 4) {
      return float32_guess;
    } else {
      return float64_guess;
    }
  }

  SAMEBITS_INLINE double edge(int64_t number) const {
    return edge_type >= dtype::float32 ? wide_edge(number) : narrow_edge(wide_edge(number), edge_type);
  }

  // The edge, short of its rounding to a 16-bit type.
  template <class Integer>
  SAMEBITS_INLINE double wide_edge(Integer number) const {
    double unrounded = high;
    if (number < bins && step_type == dtype::float64) {
      unrounded = multiply_then_add(static_cast<double>(number), step, low);
    } else if (number < bins) {
      unrounded =
          multiply_then_add(static_cast<float>(number), static_cast<float>(step), static_cast<float>(low));
    }
    return edge_type == dtype::float32 ? static_cast<float>(unrounded) : unrounded;
  }

  SAMEBITS_INLINE int64_t bin_of(double x) const {
    if (x != x) return nan_on_axis;
    const double estimate = x * float64_guess.scale + float64_guess.offset;
    const double nearest = rint(estimate);
    int64_t bin = nearest >= static_cast<double>(bins) ? bins - 1
                  : nearest > 0                        ? static_cast<int64_t>(nearest)
                                                       : 0;
    if (fabs(estimate - nearest) < float64_guess.certain_within && static_cast<double>(bin) == nearest)
      return bin;
    // A range too narrow for float64 to scale gives no guess at all.
    if (float64_guess.scale == 0) bin = bisect(x);
    while (bin >= 0 && x < edge(bin)) --bin;
    if (bin < 0) return below_axis;
    while (bin + 1 < bins && x >= edge(bin + 1)) ++bin;
    return bin + 1 == bins && x > edge(bins) ? above_axis : bin;
  }

 private:
  static SAMEBITS_NOINLINE double narrow_edge(double edge, dtype type) {
    return to_double(convert_float(bit_cast<uint64_t>(edge), float64_format(), format_of(type)), type);
  }

  SAMEBITS_INLINE int64_t bisect(double x) const {
    int64_t bin = 0;
    for (int64_t span = bins; span > 1; span -= span / 2) {
      if (edge(bin + span / 2) <= x) bin += span / 2;
    }
    return bin;
  }
};

// Listed edges and coordinates are compared as NumPy would: as integers if both are, and else as float64.
enum class comparison : std::uint8_t { as_float64, as_int64, as_uint64 };

// An unsigned word that sorts as the number does. Both zeros give the same word. Not for NaN.
SAMEBITS_INLINE uint64_t sort_key(uint64_t bits, dtype type, comparison how) {
  if (how == comparison::as_float64) {
    const auto wide = bit_cast<uint64_t>(to_double(bits, type));
    return ordered_from_float_bits(wide << 1 == 0 ? uint64_t{0} : wide);
  }
  return static_cast<uint64_t>(widen_integer(bits, type)) ^
         (how == comparison::as_int64 ? top_bit<uint64_t> : 0);
}

struct listed_axis {
  int64_t bins = 0;
  // The sort keys of the bins + 1 edges.
  const uint64_t* edge_keys = nullptr;
  comparison how = comparison::as_float64;

  SAMEBITS_INLINE int64_t bin_of(uint64_t key) const {
    if (key < edge_keys[0]) return below_axis;
    if (key > edge_keys[bins]) return above_axis;
    int64_t bin = 0;
    for (int64_t span = bins; span > 1; span -= span / 2)
      bin += edge_keys[bin + span / 2] <= key ? span / 2 : 0;
    return bin;
  }
};

struct job_axis {
  column coordinates;
  bool is_even = true;
  // Three more slots follow the bins, for coordinates below them, above them, and NaN.
  bool keeps_outside = false;
  even_axis even;
  listed_axis listed;

  SAMEBITS_INLINE int64_t bins() const { return is_even ? even.bins : listed.bins; }
  SAMEBITS_INLINE int64_t slots() const { return bins() + (keeps_outside ? 3 : 0); }

  // Negative for a coordinate that is left out.
  SAMEBITS_INLINE int64_t slot_of(uint64_t bits) const {
    const dtype type = coordinates.type;
    int64_t bin = nan_on_axis;
    if (is_even) {
      bin = even.bin_of(to_double(bits, type));
    } else if (!is_nan(bits, type)) {
      bin = listed.bin_of(sort_key(bits, type, listed.how));
    }
    return slot_for(bin);
  }

  SAMEBITS_INLINE int64_t slot_for(int64_t bin) const {
    return bin < 0 && keeps_outside ? bins() - 1 - bin : bin;
  }
};

}  // namespace samebits::detail
