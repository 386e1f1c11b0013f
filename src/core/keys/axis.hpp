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

// A number as its nearest float64, and what a 64-bit integer has beyond that. Such pairs sort as numbers do.
struct split_number {
  double nearest;
  int64_t rest;
};

SAMEBITS_INLINE bool outgrows_float64(dtype type) { return type == dtype::int64 || type == dtype::uint64; }

SAMEBITS_INLINE split_number split_at_float64(uint64_t bits, dtype type) {
  const double nearest = to_double(bits, type);
  if (!outgrows_float64(type) || fabs(nearest) < 0x1p53) return {nearest, 0};
  // Halved, since the nearest float64 may lie just past the type's range. It is even, so that loses nothing.
  const uint64_t size = 2 * static_cast<uint64_t>(fabs(nearest) / 2);
  return {nearest, static_cast<int64_t>(nearest < 0 ? bits + size : bits - size)};
}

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

  // Every edge is a float64, so an integer between two of those lies where the lower does, or past the end.
  SAMEBITS_INLINE int64_t bin_of(split_number x) const {
    const auto bits = bit_cast<int64_t>(x.nearest);
    const double lower = x.rest < 0 ? bit_cast<double>(bits < 0 ? bits + 1 : bits - 1) : x.nearest;
    return x.rest != 0 && lower >= edge(bins) ? above_axis : bin_of(lower);
  }

 private:
  static SAMEBITS_NOINLINE double narrow_edge(double edge, dtype type) {
    return to_double(convert_float(bit_cast<uint64_t>(edge), float64_format(), format_of(type)), type);
  }

  SAMEBITS_INLINE int64_t bisect(double x) const {
    int64_t bin = 0;
    SAMEBITS_NO_UNROLL
    for (int64_t span = bins; span > 1; span -= span / 2) {
      if (edge(bin + span / 2) <= x) bin += span / 2;
    }
    return bin;
  }
};

// Listed edges and coordinates are compared in a type that holds both, or failing that as split numbers.
enum class comparison : std::uint8_t { as_float64, as_int64, as_uint64, as_split_numbers };

// An unsigned word that sorts as the number does. Both zeros give the same word. Not for NaN.
SAMEBITS_INLINE uint64_t sort_key(uint64_t bits, dtype type, comparison how) {
  if (how == comparison::as_float64 || how == comparison::as_split_numbers) {
    const auto wide = bit_cast<uint64_t>(to_double(bits, type));
    return ordered_from_float_bits(wide << 1 == 0 ? uint64_t{0} : wide);
  }
  return static_cast<uint64_t>(widen_integer(bits, type)) ^
         (how == comparison::as_int64 ? top_bit<uint64_t> : 0);
}

struct edge_strips;

struct listed_axis {
  int64_t bins = 0;
  // The sort keys of the bins + 1 edges, and if they are compared as split numbers, their rests.
  const uint64_t* edge_keys = nullptr;
  const int64_t* edge_rests = nullptr;
  comparison how = comparison::as_float64;
  // For float32 or float64 coordinates on a GPU: the edges in that type, as a tree whose level l starts at
  // node 2^l. A coordinate that reaches its node there sets bit l of its path, which is its place in the next
  // level. The whole path, read backwards, is its bin + 1.
  const void* tree = nullptr;
  // The same in their order, if they are float32 and few enough for an edge_grid.
  const float* in_order = nullptr;
  // On the CPU, for enough coordinates to pay for making it.
  const edge_strips* strips = nullptr;

  SAMEBITS_INLINE int tree_depth() const { return bit_width(bins + 1); }

  SAMEBITS_INLINE int64_t bin_of(uint64_t bits, dtype type) const {
    const uint64_t key = sort_key(bits, type, how);
    const int64_t rest = edge_rests != nullptr ? split_at_float64(bits, type).rest : 0;
    // Negative if the coordinate is below the edge, and positive if it is above.
    const auto beside = [&](int64_t edge) -> int64_t {
      if (key != edge_keys[edge]) return key < edge_keys[edge] ? -1 : 1;
      return edge_rests != nullptr ? rest - edge_rests[edge] : 0;
    };
    if (beside(0) < 0) return below_axis;
    if (beside(bins) > 0) return above_axis;
    int64_t bin = 0;
    SAMEBITS_NO_UNROLL
    for (int64_t span = bins; span > 1; span -= span / 2) bin += beside(bin + span / 2) >= 0 ? span / 2 : 0;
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
      bin = even.bin_of(split_at_float64(bits, type));
    } else if (!is_nan(bits, type)) {
      bin = listed.bin_of(bits, type);
    }
    return slot_for(bin);
  }

  SAMEBITS_INLINE int64_t slot_for(int64_t bin) const {
    return bin < 0 && keeps_outside ? bins() - 1 - bin : bin;
  }
};

}  // namespace samebits::detail
