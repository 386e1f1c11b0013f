// Histograms over edges that samebits/_edges.py has chosen.
#include "samebits/histogram.hpp"

#include <nanobind/stl/string.h>

#include <cmath>
#include <cstring>

#include "api/axis_keys.hpp"
#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/operation.hpp"
#include "array_call.hpp"
#include "core/element_bits.hpp"
#include "module.hpp"
#include "options.hpp"
#include "samebits/reduce.hpp"

namespace samebits::python {
namespace {

array_view column_of(const array_view& table, std::int64_t column) {
  const auto* first = static_cast<const std::byte*>(table.data()) + column * table.strides()[1];
  return {first, table.type(), {table.shape()[0]}, {table.strides()[0]}};
}

// `sample` is a list with an array for each axis, or a table with a column for each.
std::vector<array_view> read_coordinates(array_call& call, nb::handle sample) {
  std::vector<array_view> coordinates;
  if (nb::isinstance<nb::list>(sample)) {
    for (const nb::handle array : sample) coordinates.push_back(call.read(array, "the data", role::keys));
    return coordinates;
  }
  const array_view table = call.read(sample, "the data", role::keys);
  detail::require_rank(table, "sample", 2);
  for (std::int64_t column = 0; column < table.shape()[1]; ++column)
    coordinates.push_back(column_of(table, column));
  return coordinates;
}

// The even bins from low to high that have exactly these edges, which are dense and on the host.
std::optional<even_bins> find_even_bins(const array_view& edges, double low, double high) {
  const dtype type = edges.type();
  const bool is_float = detail::is_float(type);
  if (!is_float && std::max(std::abs(low), std::abs(high)) >= 0x1p53) return std::nullopt;
  std::vector<double> wanted(edges.size());
  for (std::size_t number = 0; number < wanted.size(); ++number) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const std::byte*>(edges.data()) + number * size_of(type), size_of(type));
    wanted[number] = detail::to_double(bits, type);
  }
  for (const dtype step_type : {dtype::float64, dtype::float32}) {
    const even_bins bins{edges.size() - 1, low, high, is_float ? type : dtype::float64, step_type};
    try {
      if (histogram_edges(bins) == wanted) return bins;
    } catch (const value_error&) {
      // Repeated or infinite edges can only be listed.
    }
  }
  return std::nullopt;
}

// A GPU computes even edges itself: a copy from the host could wait, and no CUDA graph could hold it.
output write_edges(array_call& call, const even_bins& bins) {
  const detail::even_axis even = detail::make_even_axis(bins, dtype::float64);
  output edges = call.allocate(even.edge_type, {bins.count + 1});
  call.run([&](const context& where) {
    detail::call(where).for_each(bins.count + 1, detail::even_edges_task{even, detail::line_of(edges.view)});
  });
  return edges;
}

// Collects the choices that _edges.py made for each axis.
struct chosen_axes {
  array_call& call;
  std::vector<axis> axes;
  // In the call's memory.
  std::vector<array_view> edges;
  std::vector<output> copies;
  nb::list returned_edges;
  extents shape;
  // Edges that lie on the GPU are checked there.
  bool unchecked = false;

  void add(nb::handle choice, dtype data) {
    if (nb::len(choice) == 3) {
      add_plain_bins(choice, data);
    } else if (choice[1].is_none()) {
      returned_edges.append(choice[0]);
      unchecked = true;
      add_axis(std::nullopt, call.read(choice[0], "bins", role::keys));
    } else {
      add_host_edges(choice[0], choice[1]);
    }
  }

 private:
  void add_plain_bins(nb::handle plain, dtype data) {
    dtype edge_type = detail::is_float(data) ? data : dtype::float64;
    if (data == dtype::bfloat16) edge_type = dtype::float32;
    const even_bins even{nb::cast<std::int64_t>(plain[0]), nb::cast<double>(plain[1]),
                         nb::cast<double>(plain[2]), edge_type};
    add_copy(even, write_edges(call, even));
  }

  void add_host_edges(nb::handle array, nb::handle limits) {
    const imported_array on_host = import_array(array, "bins", role::keys);
    const auto even = find_even_bins(on_host.view, nb::cast<double>(limits[0]), nb::cast<double>(limits[1]));
    const bool computes = even && call.where().is_cuda() && detail::is_float(on_host.view.type());
    add_copy(even, computes ? write_edges(call, *even) : call.copy_from_host(on_host.view));
  }

  void add_copy(const std::optional<even_bins>& even, const output& copy) {
    copies.push_back(copy);
    returned_edges.append(call.finish(copy));
    add_axis(even, copy.view);
  }

  void add_axis(const std::optional<even_bins>& even, const array_view& its_edges) {
    edges.push_back(its_edges);
    axes.push_back(even ? axis{*even} : axis{listed_bins{its_edges}});
    shape.push_back(its_edges.size() - 1);
  }
};

nb::object fill_histogram(nb::handle sample, nb::handle choices, nb::handle weights_array, nb::handle type,
                          nb::handle wants_density) {
  array_call call;
  const std::vector<array_view> coordinates = read_coordinates(call, sample);
  histogram_options options;
  if (!weights_array.is_none()) options.weights = call.read(weights_array, "weights");
  chosen_axes chosen{call};
  for (const nb::handle choice : choices) chosen.add(choice, coordinates.at(chosen.axes.size()).type());

  const bool density = flag_from(wants_density);
  const reduction operation = options.weights ? reduction::sum : reduction::count;
  const dtype weight_type = options.weights ? options.weights->type() : dtype::int64;
  const dtype usual = type.is_none() ? result_type(operation, weight_type) : dtype_from(type);
  const output result = call.allocate(density ? dtype::float64 : call.usual(usual), chosen.shape);
  call.run(
      [&](const context& where) {
        if (!density) return histogramdd(where, coordinates, chosen.axes, result.view, options);
        const buffer totals(where, options.weights ? dtype::float64 : dtype::int64, chosen.shape);
        histogramdd(where, coordinates, chosen.axes, totals, options);
        histogram_density(where, totals, chosen.edges, result.view);
      },
      chosen.unchecked ||
          detail::may_overflow(operation, weight_type, result.view.type(), coordinates.at(0).size()));
  return nb::make_tuple(call.finish(result), chosen.returned_edges);
}

// The least and the greatest coordinate along one axis, as a NumPy array. bfloat16 comes as float32.
nb::object find_limits(nb::handle sample, int axis) {
  array_call call;
  const array_view x = read_coordinates(call, sample).at(axis);
  const dtype type = x.type() == dtype::bfloat16 ? dtype::float32 : x.type();
  const output limits = array_call().allocate(type, {2});
  call.run([&](const context& where) {
    const buffer found(where, type, {2});
    min(where, x, {found.data(), type, {}});
    max(where, x, {static_cast<std::byte*>(found.data()) + size_of(type), type, {}});
    found.to_host(limits.view);
  });
  return limits.array;
}

nb::tuple describe(nb::handle array, const char* name) {
  const imported_array found = import_array(array, name, role::keys);
  return nb::make_tuple(std::string(name_of(found.view.type())), tuple_of(found.view.shape()), found.device);
}

// A NumPy copy of an array on the host, of any library. bfloat16 comes as float32.
nb::object to_numpy(nb::handle array, const char* name) {
  const imported_array found = import_array(array, name, role::keys);
  if (found.device >= 0) throw value_error(std::string(name) + " must be on the host");
  array_call call;
  if (found.view.type() != dtype::bfloat16) return call.copy(found.view).array;
  const output wider = call.allocate(dtype::float32, found.view.shape());
  call.run([&](const context& where) { max(where, found.view, wider.view, {.axes = extents{}}); });
  return wider.array;
}

}  // namespace

void bind_histogram(nb::module_& module) {
  bind_function(module, "histogram", fill_histogram);
  bind_function(module, "find_limits", find_limits);
  bind_function(module, "describe", describe);
  bind_function(module, "to_numpy", to_numpy);
}

}  // namespace samebits::python
