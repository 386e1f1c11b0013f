#include "accumulator.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

#include "groups.hpp"
#include "module.hpp"
#include "numpy_array.hpp"
#include "options.hpp"

namespace samebits::python {
namespace {

using guarded_accumulator = guarded<accumulator>;
using guarded_histogram = guarded<histogram_accumulator>;

template <class T>
using host_line = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

void translate_file_error(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::filesystem::filesystem_error& error) {
    errno = error.code().value();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path1().c_str());
  }
}

guarded_accumulator* make_accumulator(nb::handle sizes, nb::handle type, nb::handle reduce, nb::handle device,
                                      nb::handle ddof) {
  extents shape;
  for (const nb::handle size : sizes) shape.push_back(size_from(size, "size"));
  return guarded_accumulator::made_by([&shape, values = dtype_from(type), operation = reduction_from(reduce),
                                       number = nb::cast<int>(device), lost = size_from(ddof, "ddof")] {
    return accumulator(context_on(number), shape, values, operation, lost);
  });
}

void add_values(guarded_accumulator& held, nb::handle values_array, nb::handle index_array, bool skip_nan,
                nb::handle on_bad_index) {
  const add_options options{skip_nan, bad_index_from(on_bad_index)};
  array_call call;
  // A count may be given its index for values.
  const array_view given = values_array.is(index_array) && nb::isinstance<groups_object>(index_array)
                               ? call.read_index(index_array, "index")
                               : call.read(values_array, "values");
  const bool is_empty_list = given.size() == 0 && !nb::hasattr(values_array, "dtype");
  std::optional<detail::given_index> index;
  if (!index_array.is_none()) index = call.read_groups_or_index(index_array, "index");
  const auto add = [&](accumulator& totals) {
    const array_view values = is_empty_list ? array_view(given.data(), totals.type(), given.shape()) : given;
    if (index && index->groups != nullptr) {
      totals.add(values, *index->groups, options);
    } else if (index) {
      totals.add(values, index->array, options);
      if (options.on_bad_index == bad_index::raise) totals._wait_for_inputs();
    } else {
      totals.add(values, options);
    }
  };
  held.feed(call, given.size(), add);
}

void add_products(guarded_accumulator& held, nb::handle values_array, nb::handle weights_array,
                  nb::handle index_array) {
  array_call call;
  const array_view values = call.read(values_array, "values");
  const array_view weights = call.read(weights_array, "weights");
  const std::optional<array_view> index = call.read_if_given(index_array, "index", role::index);
  held.feed(call, values.size(), [&](accumulator& totals) { totals._add_products(values, weights, index); });
}

nb::object accumulator_result(guarded_accumulator& held, nb::handle type) {
  const auto [usual, shape] = held.use([](const accumulator& totals) {
    return std::pair{result_type(totals.reduce(), totals.type()), totals.shape()};
  });
  return held.result(type.is_none() ? usual : dtype_from(type), shape,
                     [](const accumulator& totals, const mutable_array_view& out) { totals.result(out); });
}

void merge_into_bins(guarded_accumulator& held, guarded_accumulator& other,
                     const host_line<std::int64_t>& bins) {
  held.change_with(other, [&](accumulator& totals, const accumulator& more) {
    totals._merge_into_bins(more, {bins.data(), bins.size()});
  });
}

guarded_histogram* make_histogram(const std::vector<host_line<double>>& axes, int device) {
  std::vector<std::vector<double>> edges;
  edges.reserve(axes.size());
  for (const host_line<double>& along : axes) edges.emplace_back(along.data(), along.data() + along.size());
  return guarded_histogram::made_by(
      [&] { return histogram_accumulator(context_on(device), std::move(edges)); });
}

void fill_histogram(guarded_histogram& held, const nb::tuple& arrays, nb::handle weights_array) {
  array_call call;
  std::vector<array_view> coordinates;
  for (const nb::handle along : arrays)
    coordinates.push_back(call.read(along, "a coordinate", role::constant));
  const std::optional<array_view> weights = call.read_if_given(weights_array, "weights");
  held.feed(call, coordinates.empty() ? 0 : coordinates[0].size(),
            [&](histogram_accumulator& totals) { totals.fill(coordinates, weights); });
}

nb::object histogram_result(guarded_histogram& held, nb::handle type, bool outside, bool squares) {
  const histogram_result_options options{outside};
  const auto [usual, shape] = held.use([&](const histogram_accumulator& totals) {
    return std::pair{squares || totals.weighted() ? dtype::float64 : dtype::int64,
                     totals.result_shape(options)};
  });
  return held.result(type.is_none() ? usual : dtype_from(type), shape,
                     [&](const histogram_accumulator& totals, const mutable_array_view& out) {
                       squares ? totals.squared_weights(out, options) : totals.result(out, options);
                     });
}

void replace_file(const std::filesystem::path& path, const nb::bytes& data) {
  const std::span<const std::byte> bytes = span_of(data);
  const released_gil unlocked;
  detail::replace_file(path, bytes);
}

}  // namespace

void bind_accumulators(nb::module_& module) {
  nb::register_exception_translator(translate_file_error);
  module.def("replace_file", replace_file);
  const auto any = nb::arg().none();

  bind_function(module, "make_accumulator", make_accumulator);
  bind_totals<accumulator>(module, "Accumulator")
      .def("add", add_values, any, any, any, any, nb::call_guard<default_float_mode>())
      .def("result", accumulator_result, any)
      .def("dtype",
           [](guarded_accumulator& held) {
             return numpy_dtype(held.use([](const accumulator& totals) { return totals.type(); }));
           })
      .def("reduce",
           [](guarded_accumulator& held) {
             return std::string(name_of(held.use([](const accumulator& totals) { return totals.reduce(); })));
           })
      .def("ddof",
           [](guarded_accumulator& held) {
             return held.use([](const accumulator& totals) { return totals.ddof(); });
           })
      .def("add_products", add_products, any, any, any, nb::call_guard<default_float_mode>())
      .def("resize", [](guarded_accumulator& held,
                        std::int64_t size) { held.use([&](accumulator& totals) { totals._resize(size); }); })
      .def("merge_into_bins", merge_into_bins);

  module.def("make_histogram", make_histogram);
  bind_totals<histogram_accumulator>(module, "Histogram")
      .def("fill", fill_histogram, any, any, nb::call_guard<default_float_mode>())
      .def("result", histogram_result, any, any, any)
      .def("edges",
           [](guarded_histogram& held) {
             return held.use([](const histogram_accumulator& totals) { return totals.edges(); });
           })
      .def("weighted", [](guarded_histogram& held) {
        return held.use([](const histogram_accumulator& totals) { return totals.weighted(); });
      });
}

}  // namespace samebits::python
