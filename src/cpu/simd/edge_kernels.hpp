// The inner loops that find a coordinate's bin among listed edges.
#pragma once

#include "core/keys/edge_strips.hpp"
#include "cpu/simd/kernels.hpp"

namespace samebits::detail::cpu {

// For at most one batch. NaN counts as below the axis.
void search_edges(const edge_strips& strips, const double* coordinates, int count, axis_slots layout,
                  uint32_t* slots);

}  // namespace samebits::detail::cpu
