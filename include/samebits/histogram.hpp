// Histograms in one to eight dimensions, with NumPy's edges and bin membership.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "samebits/array.hpp"
#include "samebits/context.hpp"

namespace samebits {

inline constexpr int max_histogram_axes = 8;

// Bins of equal width. Edge i is i * step + low, computed in `step_type` and then rounded to `edge_type`.
struct even_bins {
  std::int64_t count = 10;
  double low = 0;
  double high = 1;
  // By default NumPy's choice: the type of float data in `histogram`, and otherwise float64.
  std::optional<dtype> edge_type = std::nullopt;
  // float64 or float32.
  dtype step_type = dtype::float64;
};

// Bins between edges that never decrease. The edges lie in the context's memory, like any other input.
struct listed_bins {
  array_view edges;
};

using axis = std::variant<even_bins, listed_bins>;

struct histogram_options {
  // One for each element. The result is then the exact sum of each bin's weights.
  std::optional<array_view> weights = std::nullopt;
  bool accumulate = false;
};

// Bins are half-open, and the last is closed. Elements outside them, and NaN, are left out.
void histogram(const context& where, const array_view& x, const axis& bins, const mutable_array_view& out,
               const histogram_options& options = {});

void histogram2d(const context& where, const array_view& x, const array_view& y, const axis& x_bins,
                 const axis& y_bins, const mutable_array_view& out, const histogram_options& options = {});

// One array of coordinates, and one axis, for each axis of `out`.
void histogramdd(const context& where, std::span<const array_view> coordinates, std::span<const axis> axes,
                 const mutable_array_view& out, const histogram_options& options = {});

// The count + 1 edges that `histogram` uses for data of this type.
std::vector<double> histogram_edges(const even_bins& bins, dtype data = dtype::float64);

// Bins over NumPy's automatic range: the data's least and greatest values. Waits for the context.
even_bins bins_over(const context& where, const array_view& x, std::int64_t count);

// Turns a histogram into float64 densities: each bin divided by its widths, then by the exact total. `edges`
// holds the edges of each axis, in the context's memory.
void histogram_density(const context& where, const array_view& counts, std::span<const array_view> edges,
                       const mutable_array_view& out);

}  // namespace samebits
