#include "import_array.hpp"

#include <array>
#include <string>

#include "device_array.hpp"
#include "dlpack.hpp"
#include "plain_tensor.hpp"

namespace samebits::python {
namespace {

// These references last as long as the process.
struct python_helpers {
  nb::handle ndarray;
  nb::handle empty;
  nb::handle zeros;
  nb::handle dtype_attribute;
  nb::handle export_array;
  nb::handle type_number;
  nb::handle numpy_dtype;
  // Null for bfloat16, which NumPy lacks.
  std::array<nb::handle, dtype_count> dtypes;
} helpers;

mutable_array_view view_of_numpy(nb::handle array, dtype type, const char* name, role use) {
  Py_buffer memory;
  if (PyObject_GetBuffer(array.ptr(), &memory, PyBUF_STRIDES) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&memory, PyBuffer_Release);
  if (use == role::out && memory.readonly != 0) throw value_error(std::string(name) + " is read-only");
  extents shape;
  extents strides;
  for (int axis = 0; axis < memory.ndim; ++axis) {
    shape.push_back(memory.shape[axis]);
    strides.push_back(memory.strides[axis]);
  }
  return {memory.buf, type, shape, strides};
}

std::optional<dtype> find_numpy_dtype(nb::handle candidate) {
  for (int number = 0; number < dtype_count; ++number) {
    if (helpers.dtypes[number].is(candidate)) return static_cast<dtype>(number);
  }
  return std::nullopt;
}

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
  return {view_of_numpy(exported, dtype_from(exported.attr(helpers.dtype_attribute)), name, use)};
}

}  // namespace

imported_array import_array(nb::handle array, const char* name, role use) {
  if (array.type().is(helpers.ndarray)) {
    if (const auto type = find_numpy_dtype(array.attr(helpers.dtype_attribute)))
      return {view_of_numpy(array, *type, name, use), -1, {}, nb::borrow(array)};
  } else if (std::optional<imported_array> tensor = import_plain_tensor(array, name, use)) {
    return std::move(*tensor);
  } else if (nb::isinstance<device_array>(array)) {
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

nb::object numpy_dtype(dtype type) {
  const nb::handle known = helpers.dtypes[static_cast<int>(type)];
  return known.is_valid() ? nb::borrow(known) : call_python(helpers.numpy_dtype, static_cast<int>(type));
}

nb::object empty_numpy_array(dtype type, const extents& shape) {
  return call_python(helpers.empty, tuple_of(shape), numpy_dtype(type));
}

nb::object zeroed_numpy_array(dtype type, const extents& shape) {
  return call_python(helpers.zeros, tuple_of(shape), numpy_dtype(type));
}

void find_python_helpers() {
  const auto keep = [](const char* module, const char* name) {
    return nb::object(nb::module_::import_(module).attr(name)).release();
  };
  helpers.ndarray = keep("numpy", "ndarray");
  helpers.empty = keep("numpy", "empty");
  helpers.zeros = keep("numpy", "zeros");
  helpers.dtype_attribute = PyUnicode_InternFromString("dtype");
  helpers.export_array = keep("samebits._libraries", "export_array");
  helpers.type_number = keep("samebits._dtypes", "type_number");
  helpers.numpy_dtype = keep("samebits._dtypes", "numpy_dtype");
  for (int number = 0; number < dtype_count; ++number) {
    if (static_cast<dtype>(number) != dtype::bfloat16)
      helpers.dtypes[number] = helpers.numpy_dtype(number).release();
  }
}

}  // namespace samebits::python
