// The steps before and after a histogram's job.
#pragma once

#include "core/keys/keys.hpp"
#include "core/tasks/array_tasks.hpp"

namespace samebits::detail {

// Checks listed edges and writes their sort keys.
struct edge_keys_task {
  column edges;
  comparison how;
  uint64_t* keys;
  int64_t* rests;
  fault_channel fault;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    const uint64_t bits = load_at(edges, {0, number, 0});
    keys[number] = sort_key(bits, edges.type, how);
    if (rests != nullptr) rests[number] = split_at_float64(bits, edges.type).rest;
    const uint64_t before = number > 0 ? load_at(edges, {0, number - 1, 0}) : bits;
    const bool falls = is_float(edges.type)
                           ? to_double(bits, edges.type) < to_double(before, edges.type)
                           : integer_value(bits, edges.type) < integer_value(before, edges.type);
    if (falls || is_nan(bits, edges.type)) fault.raise(fault_kind::edge_order, number);
  }
};

// Writes a listed axis's tree. Each node is the least coordinate that reaches its edge, or for the last edge,
// that passes it. Nothing reaches a NaN.
struct edge_tree_task {
  column edges;
  listed_axis axis;
  dtype type;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    const int depth = axis.tree_depth();
    const int level = depth - 1 - lowest_set_bit(number + 1);
    int64_t node = int64_t{1} << level;
    for (int above = 0; above < level; ++above) node += ((number + 1) >> (depth - 1 - above) & 1) << above;
    if (type == dtype::float32) {
      const auto least = least_reaching<float>(number);
      static_cast<float*>(const_cast<void*>(axis.tree))[node] = least;
      if (axis.in_order != nullptr) const_cast<float*>(axis.in_order)[number] = least;
    } else {
      static_cast<double*>(const_cast<void*>(axis.tree))[node] = least_reaching<double>(number);
    }
  }

 private:
  template <class Real>
  SAMEBITS_INLINE Real least_reaching(int64_t number) const {
    if (number > axis.bins) return NAN;
    const auto [nearest, rest] = split_at_float64(load_at(edges, {0, number, 0}), edges.type);
    const auto rounded = static_cast<Real>(nearest);
    if (rounded > nearest || (rounded == nearest && (number == axis.bins ? rest < 0 : rest <= 0)))
      return rounded;
    return rounded == INFINITY ? NAN : std::nextafter(rounded, Real{INFINITY});
  }
};

// Writes the edges of even bins, so that they need not come from the host.
struct even_edges_task {
  even_axis axis;
  column edges;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    const double edge = axis.edge(number);
    // A caller's own edges may be integers.
    store_at(edges, number,
             is_float(edges.type) ? nearest_of_type(edge, edges.type)
                                  : convert(bit_cast<uint64_t>(edge), dtype::float64, edges.type).bits);
  }
};

// Divides in NumPy's order: by each axis's width, then by the total.
struct density_task {
  column counts;
  column densities;
  const double* total;
  int axis_count;
  int64_t bins[max_job_axes];
  column edges[max_job_axes];

  SAMEBITS_INLINE void operator()(int64_t number) const {
    double density = to_double(load_at(counts, {0, number, 0}), counts.type);
    int64_t span = 1;
    for (int axis = 0; axis < axis_count; ++axis) span *= bins[axis];
    for (int axis = 0; axis < axis_count; ++axis) {
      span /= bins[axis];
      density /= width(edges[axis], number / span % bins[axis]);
    }
    const auto bits = bit_cast<uint64_t>(density / *total);
    store_at(densities, number, float64_format().is_nan(bits) ? float64_format().canonical_nan() : bits);
  }

 private:
  // Subtracts in the edges' own type, as NumPy does.
  static SAMEBITS_INLINE double width(const column& edges, int64_t bin) {
    const uint64_t left = load_at(edges, {0, bin, 0});
    const uint64_t right = load_at(edges, {0, bin + 1, 0});
    const dtype type = edges.type;
    if (is_float(type)) return to_double(add_in_type(right, left ^ sign_bit_of(type), type).bits, type);
    return static_cast<double>(static_cast<uint64_t>(integer_value(right, type) - integer_value(left, type)));
  }
};

}  // namespace samebits::detail
