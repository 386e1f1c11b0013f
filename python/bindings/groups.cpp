#include "groups.hpp"

#include <nanobind/stl/string.h>

#include "array_call.hpp"
#include "module.hpp"
#include "options.hpp"

namespace samebits::python {
namespace {

void make_groups(groups_object* self, nb::handle array, nb::handle given_size, bool are_offsets) try {
  std::optional<std::int64_t> size;
  if (!given_size.is_none()) size = size_from(given_size, "size");
  array_call call;
  const array_view numbers = call.read_index(array, are_offsets ? "offsets" : "index");
  std::optional<grouping> made;
  call.run([&](const context& where) {
    made = are_offsets ? grouping::from_offsets(where, numbers) : grouping(where, numbers, size);
  });
  new (self) groups_object{*made, call.callers_library()};
} catch (const detail::bad_index_error& error) {
  throw index_error(error.array + error.element + error.range +
                    (error.needs_more_bins ? "; raise size" : "; correct it"));
}

}  // namespace

void bind_groups(nb::module_& module) {
  using self = const groups_object&;
  nb::class_<groups_object>(module, "Groups")
      .def("__init__", make_groups, nb::arg().none(), nb::arg().none(), nb::arg())
      .def("_size", [](self held) { return held.groups.size(); })
      .def("_length", [](self held) { return held.groups.length(); })
      .def("_device", [](self held) { return device_name(held.groups.device()); })
      .def("_index", [](nb::handle held) {
        array_call call;
        return call.finish(call.copy(call.read_index(held, "groups")));
      });
}

}  // namespace samebits::python
