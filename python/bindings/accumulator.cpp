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

template <class T>
nb::bytes bytes_of(const std::vector<T>& elements) {
  return nb::bytes(static_cast<const void*>(elements.data()), elements.size() * sizeof(T));
}

template <class T>
std::vector<T> elements_of(nb::handle data) {
  const std::span<const std::byte> bytes = span_of(nb::cast<nb::bytes>(data));
  std::vector<T> elements(bytes.size() / sizeof(T));
  std::ranges::copy(bytes.first(elements.size() * sizeof(T)), reinterpret_cast<std::byte*>(elements.data()));
  return elements;
}

void translate_file_error(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::filesystem::filesystem_error& error) {
    errno = error.code().value();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path1().c_str());
  }
}

guarded_accumulator* make_accumulator(nb::handle sizes, nb::handle type, nb::handle reduce, nb::handle device,
                                      nb::handle ddof, nb::handle weight_type) {
  extents shape;
  for (const nb::handle size : sizes) shape.push_back(size_from(size, "size"));
  const std::int64_t lost = size_from(ddof, "ddof");
  const std::optional<dtype> weights =
      weight_type.is_none() ? std::nullopt : std::optional(dtype_from(weight_type));
  if (weights && lost != 0) throw value_error("ddof applies to var and std, which take no weights");
  return guarded_accumulator::made_by(
      [&, values = dtype_from(type), operation = reduction_from(reduce), number = nb::cast<int>(device)] {
        return weights ? accumulator(context_on(number), shape, values, *weights, operation)
                       : accumulator(context_on(number), shape, values, operation, lost);
      });
}

// An empty list has no type of its own, so it takes the accumulator's.
bool is_empty_list(nb::handle given, const array_view& read) {
  return read.size() == 0 && !nb::hasattr(given, "dtype");
}

void add_values(guarded_accumulator& held, nb::handle values_array, nb::handle index_array,
                nb::handle weights_array, bool skip_nan, nb::handle on_bad_index) {
  add_options options{skip_nan, bad_index_from(on_bad_index)};
  array_call call;
  // A count may be given its index for values.
  const array_view given = values_array.is(index_array) && nb::isinstance<groups_object>(index_array)
                               ? call.read_index(index_array, "index")
                               : call.read(values_array, "values");
  options.weights = call.read_if_given(weights_array, "weights");
  const bool lacks_type = is_empty_list(values_array, given);
  const bool weights_lack_type = options.weights && is_empty_list(weights_array, *options.weights);
  std::optional<detail::given_index> index;
  if (!index_array.is_none()) index = call.read_groups_or_index(index_array, "index");
  const auto add = [&](accumulator& totals) {
    const array_view values = lacks_type ? array_view(given.data(), totals.type(), given.shape()) : given;
    if (const std::optional<dtype> type = totals.weight_type(); type && weights_lack_type)
      options.weights = array_view(options.weights->data(), *type, options.weights->shape());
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

nb::object accumulator_result(guarded_accumulator& held, nb::handle type) {
  const auto [usual, shape] = held.use([](const accumulator& totals) {
    return std::pair{totals.result_type(), totals.shape()};
  });
  return held.result(type.is_none() ? usual : dtype_from(type), shape,
                     [](const accumulator& totals, const mutable_array_view& out) { totals.result(out); });
}

// For a type that NumPy lacks, or memory from the caller's allocator.
void result_into(guarded_accumulator& held, nb::handle out) {
  array_call call(held.device(), "the accumulator");
  const mutable_array_view view = call.write(out, "out");
  call.run([](const context& callers) { callers.wait(); });
  held.use([&](const accumulator& totals) {
    totals.result(view);
    totals.where().wait();
  });
}

// As ExactArray's fields, but with the integers as bytes.
nb::object to_python(const std::optional<exact_array>& array) {
  if (!array) return nb::none();
  return nb::make_tuple(bytes_of(array->words), array->width, array->exponent, array->places,
                        bytes_of(array->specials));
}

nb::tuple to_python(const exact_totals& totals) {
  return nb::make_tuple(totals.counts ? nb::object(bytes_of(*totals.counts)) : nb::none(),
                        to_python(totals.sums), to_python(totals.squares), to_python(totals.weights));
}

std::optional<exact_array> exact_array_from(nb::handle fields) {
  if (fields.is_none()) return std::nullopt;
  return exact_array{elements_of<std::uint32_t>(fields[0]), int_from(fields[1], "width"),
                     int_from(fields[2], "exponent"), int_from(fields[3], "places"),
                     elements_of<double>(fields[4])};
}

// Takes what to_python gives.
nb::object round_exact_totals(const nb::tuple& given, std::int64_t bins, nb::handle reduce, nb::handle type,
                              nb::handle ddof) {
  const exact_totals totals{
      given[0].is_none() ? std::nullopt : std::optional(elements_of<std::int64_t>(given[0])),
      exact_array_from(given[1]), exact_array_from(given[2]), exact_array_from(given[3])};
  array_call call(-1, "the totals");
  const output out = call.allocate(dtype_from(type), {bins});
  call.run([&, operation = reduction_from(reduce), lost = size_from(ddof, "ddof")](const context& /*where*/) {
    round_totals(totals, operation, out.view, lost);
  });
  return call.finish(out);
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
      .def("add", add_values, any, any, any, any, any, nb::call_guard<default_float_mode>())
      .def("result", accumulator_result, any)
      .def("result_into", result_into)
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
      .def("weight_dtype",
           [](guarded_accumulator& held) {
             const auto type = held.use([](const accumulator& totals) { return totals.weight_type(); });
             return type ? numpy_dtype(*type) : nb::none();
           })
      .def("exact",
           [](guarded_accumulator& held) {
             return to_python(held.use([](const accumulator& totals) { return totals.exact(); }));
           })
      .def_static("round_totals", round_exact_totals, any, any, any, any, any)
      .def("resize", [](guarded_accumulator& held, std::int64_t size) {
        held.use([&](accumulator& totals) { totals._resize(size); });
      });

  module.def("make_histogram", make_histogram);
  bind_totals<histogram_accumulator>(module, "Histogram")
      .def("fill", fill_histogram, any, any, nb::call_guard<default_float_mode>())
      .def("result", histogram_result, any, any, any)
      .def("exact",
           [](guarded_histogram& held, bool outside) {
             return to_python(
                 held.use([&](const histogram_accumulator& totals) { return totals.exact({outside}); }));
           })
      .def("edges",
           [](guarded_histogram& held) {
             return held.use([](const histogram_accumulator& totals) { return totals.edges(); });
           })
      .def("weighted", [](guarded_histogram& held) {
        return held.use([](const histogram_accumulator& totals) { return totals.weighted(); });
      });
}

}  // namespace samebits::python
