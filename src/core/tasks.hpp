// Small element-by-element steps around a job. A back end calls task(i) for each i, in any order and in
// parallel, so a new step needs only a struct and a place in the variant.
#pragma once

#include <variant>

#include "core/finish.hpp"
#include "core/read_element.hpp"
#include "core/table_tasks.hpp"

namespace samebits::detail {

// The columns of a task are lines. Those that it writes are its caller's outputs, so the cast is sound.
SAMEBITS_INLINE void store_at(const column& to, int64_t number, uint64_t bits) {
  store_bits(const_cast<std::byte*>(to.address({0, number, 0})), to.type, bits, to.aligned);
}

// Copies between layouts, unless the call has met a fault, which it then reports.
struct copy_task {
  column from;
  column to;
  fault_channel fault;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    if (fault.pending() == 0) {
      store_at(to, number, load_at(from, {0, number, 0}));
    } else if (number == 0) {
      fault.publish(0, to.type, 0);
    }
  }
};

// sums = a + b, unless the call has met a fault.
struct add_task {
  column a;
  column b;
  column sums;
  fault_channel fault;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    if (fault.pending() != 0) return;
    store_at(sums, number, add_in_type(load_at(a, {0, number, 0}), load_at(b, {0, number, 0}), a.type).bits);
  }
};

// Checks listed edges and writes their sort keys.
struct edge_keys_task {
  column edges;
  comparison how;
  uint64_t* keys;
  fault_channel fault;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    const uint64_t bits = load_at(edges, {0, number, 0});
    keys[number] = sort_key(bits, edges.type, how);
    const bool falls =
        number > 0 && keys[number] < sort_key(load_at(edges, {0, number - 1, 0}), edges.type, how);
    if (falls || is_nan(bits, edges.type)) fault.raise(fault_kind::edge_order, number);
  }
};

// Writes the edges of even bins, so that they need not come from the host.
struct even_edges_task {
  even_axis axis;
  column edges;

  SAMEBITS_INLINE void operator()(int64_t number) const {
    store_at(edges, number, convert(bit_cast<uint64_t>(axis.edge(number)), dtype::float64, edges.type).bits);
  }
};

// Finishes the bins of a job that has no elements.
struct empty_bins_task {
  family bins_of;
  fold_code code;
  job_result result;

  SAMEBITS_INLINE void operator()(int64_t bin) const {
    if (!may_finish(result.fault)) {
      if (bin == 0) result.fault.publish(0, result.type, 0);
    } else if (bins_of == family::fold32 || bins_of == family::fold64) {
      finish_fold(result, code, bin, 0, 0);
    } else {
      finish_sum(result, bin, int128_t{0}, 0, 0, 0, 0);
    }
  }
};

// With no bins, the first index is already bad.
struct no_bins_task {
  column index;
  fault_channel fault;

  SAMEBITS_INLINE void operator()(int64_t /*number*/) const {
    fault.raise(fault_kind::bad_index, 0);
    fault.publish(load_at(index, {0, 0, 0}), index.type, 0);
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

using task =
    std::variant<copy_task, add_task, edge_keys_task, even_edges_task, empty_bins_task, no_bins_task,
                 density_task, merge_tables_task, survey_table_task, finish_table_task, table_state_task>;

}  // namespace samebits::detail
