// The edges of even bins.
#pragma once

#include <optional>
#include <span>

#include "core/keys/axis.hpp"
#include "samebits/histogram.hpp"

namespace samebits::detail {

inline dtype usual_edge_type(dtype data) { return is_float(data) ? data : dtype::float64; }

// Checks the range, and that the edges increase. `edge_type` applies if the bins name none.
even_axis make_even_axis(const even_bins& bins, dtype edge_type);

// Even bins are found by a multiplication and listed ones by a search, so edges are tried against each way of
// computing even ones of a type.
std::optional<even_bins> find_even_bins(std::span<const double> edges, double low, double high,
                                        dtype edge_type);

}  // namespace samebits::detail
