#include "import_array.hpp"

#include <array>
#include <string>

#include "device_array.hpp"
#include "dlpack.hpp"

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

// The capsule is left unconsumed, so its own destructor gives the tensor back.
imported_array from_capsule(nb::handle capsule, const char* name, role use) {
  const nb::dlpack::dltensor& tensor = tensor_in(capsule, name, use == role::out);
  const dtype type = dtype_from_dlpack(tensor.dtype, name);
  const int device = device_from_dlpack(tensor.device, name);
  void* const data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  const extents shape(std::span<const std::int64_t>(tensor.shape, tensor.ndim));
  if (tensor.strides == nullptr) return {{data, type, shape}, device};
  extents strides;
  for (int axis = 0; axis < tensor.ndim; ++axis) strides.push_back(tensor.strides[axis] * size_of(type));
  return {{data, type, shape, strides}, device};
}

imported_array from_export(nb::handle exported, const char* name, role use) {
  if (PyCapsule_CheckExact(exported.ptr())) return from_capsule(exported, name, use);
  if (nb::isinstance<nb::tuple>(exported)) return from_description(exported);
  return {view_of_numpy(exported, dtype_from(exported.attr(helpers.dtype_attribute)), name, use)};
}

}  // namespace

imported_array import_array(nb::handle array, const char* name, role use) {
  if (array.type().is(helpers.ndarray)) {
    if (const auto type = find_numpy_dtype(array.attr(helpers.dtype_attribute)))
      return {view_of_numpy(array, *type, name, use), -1, {}, nb::borrow(array)};
  } else if (nb::isinstance<device_array>(array)) {
    const auto& own = nb::cast<const device_array&>(array);
    return {own.elements.view(), own.where.device(), {}, nb::borrow(array)};
  }
  const nb::object pair = helpers.export_array(array, name, static_cast<int>(use));
  const nb::object library = pair[0];
  imported_array result = from_export(pair[1], name, use);
  if (!library.is_none()) result.library = library;
  result.owner = pair;
  return result;
}

dtype dtype_from(nb::handle name) {
  if (const auto type = find_numpy_dtype(name)) return *type;
  return static_cast<dtype>(nb::cast<int>(helpers.type_number(name)));
}

nb::object numpy_dtype(dtype type) {
  const nb::handle known = helpers.dtypes[static_cast<int>(type)];
  return known.is_valid() ? nb::borrow(known) : helpers.numpy_dtype(static_cast<int>(type));
}

nb::tuple tuple_of(const extents& shape) {
  auto result = nb::steal<nb::tuple>(PyTuple_New(shape.size()));
  if (!result.is_valid()) throw nb::python_error();
  for (int axis = 0; axis < shape.size(); ++axis)
    PyTuple_SET_ITEM(result.ptr(), axis, nb::int_(shape[axis]).release().ptr());
  return result;
}

nb::object empty_numpy_array(dtype type, const extents& shape) {
  return helpers.empty(tuple_of(shape), numpy_dtype(type));
}

nb::object zeroed_numpy_array(dtype type, const extents& shape) {
  return helpers.zeros(tuple_of(shape), numpy_dtype(type));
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
