// Shortens the CPU's search among listed edges. The number line is cut into strips that are quick to compute,
// and a table counts the edges before each strip. Most strips hold at most one edge, so one comparison then
// finds the bin. edge_grid.hpp does the like in a GPU's shared memory, for float32 alone.
#pragma once

#include <algorithm>
#include <bit>
#include <span>

#include "core/keys/axis.hpp"

namespace samebits::detail {

// Strips are cut from the leading bits of |x - origin| + knee. So they are about equally wide within a knee
// of the origin, and widen in proportion beyond it. Any finite origin and knee give the right bins, because
// the strip never falls as x rises.
struct strip_scale {
  double origin = 0;
  double knee = 0;
  int32_t lowest = 0;
  int32_t highest = 0;
  int shift = 0;

  // Between -2^30 and 2^30. NaN goes with minus infinity.
  SAMEBITS_INLINE int32_t position(double x) const {
    const double offset = x - origin > -HUGE_VAL ? x - origin : -HUGE_VAL;
    const int32_t leading = leading_bits(offset + std::copysign(knee, offset));
    const int32_t distance = ((leading & INT32_MAX) - leading_bits(knee)) >> 1;
    return leading < 0 ? -distance : distance;
  }

  SAMEBITS_INLINE uint32_t strip_of(double x) const {
    const int32_t inside = smaller(larger(position(x), lowest), highest);
    return (static_cast<uint32_t>(inside) - static_cast<uint32_t>(lowest)) >> shift;
  }

 private:
  static SAMEBITS_INLINE int32_t leading_bits(double x) {
    return static_cast<int32_t>(std::bit_cast<uint64_t>(x) >> 32);
  }
};

struct edge_strips {
  strip_scale scale;
  // Each edge as its nearest float64, and then a NaN to stop a search. The last bin includes its upper edge,
  // so that edge is replaced by the next float64.
  const double* thresholds;
  double last_edge;
  // For each strip, and once more at the end, the number of edges in earlier strips.
  const uint32_t* edges_before;

  // More strips leave fewer edges in each, but a few coordinates would not repay a long table.
  static int64_t table_size(int64_t bins, int64_t coordinates) {
    const int64_t wanted = std::clamp<int64_t>(std::min(8 * bins, 2 * coordinates), 256, 1 << 18);
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(wanted))) + spare_places;
  }

  // Fills `edges`, which has bins + 2 places, and `table`. Edges that are out of order give useless bins,
  // but none that the axis lacks.
  edge_strips(const listed_axis& axis, double* edges, std::span<uint32_t> table)
      : thresholds(edges), edges_before(table.data()) {
    for (int64_t at = 0; at <= axis.bins; ++at) edges[at] = number_of(axis.edge_keys[at], axis.how);
    // The outer edges may be infinite or very far away, so they have no say in the scale.
    scale = best_scale(axis.bins > 1 ? std::span(edges + 1, axis.bins - 1) : std::span(edges, 2),
                       bit_width(table.size() - spare_places - 1));

    const std::span used = table.first(scale.strip_of(HUGE_VAL) + 2);
    std::ranges::fill(used, 0);
    for (int64_t at = 0; at <= axis.bins; ++at)
      used[scale.strip_of(edges[at]) + 1] = static_cast<uint32_t>(at + 1);
    uint32_t before = 0;
    for (uint32_t& count : used) count = before = std::max(before, count);

    last_edge = edges[axis.bins];
    edges[axis.bins] = last_edge == HUGE_VAL ? NAN : std::nextafter(last_edge, HUGE_VAL);
    edges[axis.bins + 1] = NAN;
  }

 private:
  // A strip at either end for all that lies beyond the inner edges, and the count after the last strip.
  static constexpr int spare_places = 3;

  // The nearest float64 to the number that has this sort key.
  static double number_of(uint64_t key, comparison how) {
    if (how == comparison::as_uint64) return static_cast<double>(key);
    if (how == comparison::as_int64)
      return static_cast<double>(static_cast<int64_t>(key ^ top_bit<uint64_t>));
    return std::bit_cast<double>(float_bits_from_ordered(key));
  }

  // It spreads the edges over at most 2^bits strips.
  static strip_scale scale_for(std::span<const double> edges, int bits, double origin, double knee) {
    strip_scale made{std::isfinite(origin) ? origin : 0, std::isfinite(knee) ? std::fabs(knee) : 0};
    const int32_t first = made.position(edges.front());
    const int32_t last = std::max(first, made.position(edges.back()));
    made.shift = std::max(bit_width(static_cast<uint64_t>(int64_t{last} - first)) - bits, 0);
    made.lowest = first - (1 << made.shift);
    made.highest = last + (1 << made.shift);
    return made;
  }

  // One scale suits edges that grow geometrically from zero, and the other those that gather around their
  // median. The better one puts more strips where a sample of the edges is most crowded.
  static strip_scale best_scale(std::span<const double> edges, int bits) {
    const std::size_t count = edges.size();
    double least = HUGE_VAL;
    for (const double edge : edges) least = edge != 0 && std::fabs(edge) < least ? std::fabs(edge) : least;
    const strip_scale geometric = scale_for(edges, bits, 0, least);
    const strip_scale central =
        scale_for(edges, bits, edges[count / 2], (edges[count * 3 / 4] - edges[count / 4]) / 2);
    const auto fewest_strips = [&](const strip_scale& tried) {
      const std::size_t step = count / 32 + 1;
      uint32_t fewest = UINT32_MAX;
      for (std::size_t at = step; at < count; at += step) {
        if (edges[at - step] < edges[at])
          fewest = std::min(fewest, tried.strip_of(edges[at]) - tried.strip_of(edges[at - step]));
      }
      return fewest;
    };
    return fewest_strips(geometric) > fewest_strips(central) ? geometric : central;
  }
};

}  // namespace samebits::detail
