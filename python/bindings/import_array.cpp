#include "import_array.hpp"

#include "device_array.hpp"
#include "dlpack.hpp"
#include "numpy_array.hpp"
#include "plain_tensor.hpp"

namespace samebits::python {
namespace {

// These references last as long as the process.
struct python_helpers {
  nb::handle export_array;
  nb::handle type_number;
} helpers;

extents extents_from(nb::handle numbers) {
  extents result;
  for (const nb::handle number : numbers) result.push_back(nb::cast<std::int64_t>(number));
  return result;
}

// The fields are those of Memory in _libraries.py.
imported_array from_description(nb::handle fields) {
  void* const data = PyLong_AsVoidPtr(nb::object(fields[0]).ptr());
  return {{data, dtype_from(fields[1]), extents_from(fields[2]), extents_from(fields[3])},
          nb::cast<int>(fields[4])};
}

imported_array from_export(nb::handle exported, const char* name, role use) {
  // A capsule is left unconsumed, so its own destructor gives the tensor back.
  if (PyCapsule_CheckExact(exported.ptr()))
    return view_of_dlpack(tensor_in(exported, name, use == role::out), name);
  if (nb::isinstance<nb::tuple>(exported)) return from_description(exported);
  return {view_of_numpy(exported, dtype_from(exported.attr("dtype")), name, use)};
}

}  // namespace

imported_array import_array(nb::handle array, const char* name, role use) {
  if (const auto view = view_of_plain_numpy(array, name, use)) return {*view, -1, {}, nb::borrow(array)};
  if (std::optional<imported_array> tensor = import_plain_tensor(array, name, use)) return std::move(*tensor);
  if (nb::isinstance<device_array>(array)) {
    const auto& own = nb::cast<const device_array&>(array);
    return {own.elements.view(), own.where.device(), {}, nb::borrow(array)};
  }
  const nb::object pair = call_python(helpers.export_array, array, name, static_cast<int>(use));
  const nb::object adapter = pair[0];
  imported_array result = from_export(pair[1], name, use);
  if (!adapter.is_none()) result.from = library(adapter);
  result.owner = pair;
  return result;
}

dtype dtype_from(nb::handle name) {
  if (const auto type = find_numpy_dtype(name)) return *type;
  return static_cast<dtype>(nb::cast<int>(call_python(helpers.type_number, name)));
}

void find_python_helpers() {
  const auto keep = [](const char* module, const char* name) {
    return nb::object(nb::module_::import_(module).attr(name)).release();
  };
  helpers.export_array = keep("samebits._libraries", "export_array");
  helpers.type_number = keep("samebits._dtypes", "type_number");
  find_numpy();
}

}  // namespace samebits::python
