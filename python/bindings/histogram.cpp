// Histograms over edges that samebits/_edges.py has chosen.
#include "samebits/histogram.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "array_call.hpp"
#include "module.hpp"
#include "options.hpp"

namespace samebits::python {
namespace {

array_view column_of(const array_view& matrix, std::int64_t column) {
  const auto* first = static_cast<const std::byte*>(matrix.data()) + column * matrix.strides()[1];
  return {first, matrix.type(), {matrix.shape()[0]}, {matrix.strides()[0]}};
}

// `sample` is a list with an array for each axis, or a matrix with a column for each.
std::vector<array_view> read_coordinates(array_call& call, nb::handle sample) {
  std::vector<array_view> coordinates;
  if (nb::isinstance<nb::list>(sample)) {
    for (const nb::handle array : sample) coordinates.push_back(call.read(array, "the data", role::constant));
    return coordinates;
  }
  const array_view matrix = call.read(sample, "the data", role::constant);
  for (std::int64_t column = 0; column < matrix.shape()[1]; ++column)
    coordinates.push_back(column_of(matrix, column));
  return coordinates;
}

// Collects the choices that _edges.py made for each axis.
struct chosen_axes {
  array_call& call;
  std::vector<axis> axes;
  // In the call's memory.
  std::vector<array_view> edges;
  std::vector<output> copies;
  nb::list returned_edges;
  // Edges that lie on the GPU are checked there.
  bool unchecked = false;

  void add(nb::handle choice, dtype data) {
    if (nb::len(choice) == 3) {
      add_plain_bins(choice, data);
    } else if (choice[1].is_none()) {
      returned_edges.append(choice[0]);
      unchecked = true;
      const array_view listed = call.read(choice[0], "bins", role::constant);
      add_axis(listed_bins{listed}, listed);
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
    const output copy = call.allocate(edge_type, {even.count + 1});
    call.run([&](const context& where) { detail::write_edges(where, even, copy.view); });
    add_copy(even, copy);
  }

  void add_host_edges(nb::handle array, nb::handle limits) {
    const imported_array on_host = import_array(array, "bins", role::constant);
    const auto ends = nb::cast<std::pair<double, double>>(limits);
    const output copy = call.allocate(on_host.view.type(), on_host.view.shape());
    axis placed;
    call.run([&](const context& where) {
      placed = detail::place_edges(where, on_host.view, ends.first, ends.second, copy.view);
    });
    add_copy(placed, copy);
  }

  void add_copy(const axis& along, const output& copy) {
    copies.push_back(copy);
    returned_edges.append(call.finish(copy));
    add_axis(along, copy.view);
  }

  void add_axis(const axis& along, const array_view& its_edges) {
    edges.push_back(its_edges);
    axes.push_back(along);
  }
};

nb::object fill_histogram(nb::handle sample, nb::handle choices, nb::handle weights_array, nb::handle type,
                          nb::handle wants_density) {
  array_call call;
  const std::vector<array_view> coordinates = read_coordinates(call, sample);
  const histogram_options options{call.read_if_given(weights_array, "weights")};
  chosen_axes chosen{call};
  // Only histogramdd names a type. As in NumPy, its edges are float64 whatever the data's type is.
  for (const nb::handle choice : choices)
    chosen.add(choice, type.is_none() ? coordinates.at(0).type() : dtype::float64);

  const bool density = flag_from(wants_density);
  const auto described = detail::describe_histogram(
      coordinates, chosen.axes, options, density ? detail::result_wish{dtype::float64} : call.wish(type));
  const output result = call.allocate(described.type, described.shape);
  call.run(
      [&](const context& where) {
        density ? detail::histogram_as_density(where, coordinates, chosen.axes, chosen.edges, result.view,
                                               options)
                : histogramdd(where, coordinates, chosen.axes, result.view, options);
      },
      described.can_fail || chosen.unchecked);
  return nb::make_tuple(call.finish(result), chosen.returned_edges);
}

// The least and the greatest coordinate along one axis, as a NumPy array. bfloat16 comes as float32.
nb::object find_limits(nb::handle sample, int axis) {
  array_call call;
  const array_view x = read_coordinates(call, sample).at(axis);
  const dtype type = x.type() == dtype::bfloat16 ? dtype::float32 : x.type();
  const output limits = array_call().allocate(type, {2});
  call.run([&](const context& where) { detail::find_limits(where, x, limits.view); });
  return limits.array;
}

nb::tuple describe(nb::handle array, const char* name) {
  const imported_array found = import_array(array, name, role::constant);
  return nb::make_tuple(std::string(name_of(found.view.type())), tuple_of(found.view.shape()), found.device);
}

// A NumPy copy of an array on the host, of any library. bfloat16 comes as float32.
nb::object to_numpy(nb::handle array, const char* name) {
  const imported_array found = import_array(array, name, role::constant);
  if (found.device >= 0) throw value_error(std::string(name) + " must be on the host");
  found.from.begin_call(-1);
  const dtype type = found.view.type();
  return array_call().copy(found.view, type == dtype::bfloat16 ? dtype::float32 : type).array;
}

}  // namespace

void bind_histogram(nb::module_& module) {
  bind_function(module, "histogram", fill_histogram);
  bind_function(module, "find_limits", find_limits);
  bind_function(module, "describe", describe);
  bind_function(module, "to_numpy", to_numpy);
}

}  // namespace samebits::python
