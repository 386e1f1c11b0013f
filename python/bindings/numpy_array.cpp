#include "numpy_array.hpp"

#include <array>
#include <string>

#include "dlpack.hpp"

namespace samebits::python {
namespace {

// The start of PyArrayObject, which NumPy keeps as it is for every compiled extension.
struct array_fields {
  PyObject head;
  void* data;
  int rank;
  const std::int64_t* shape;
  const std::int64_t* strides;
  PyObject* base;
  PyObject* type;
  unsigned flags;
};

constexpr unsigned writeable_flag = 0x400;
// On the results of broadcast_arrays, which NumPy's own buffers call read-only.
constexpr unsigned warn_on_write_flag = 1U << 31;

// PyArray_Zeros and PyArray_Empty take the reference to the type.
using array_factory = PyObject* (*)(int rank, const std::int64_t* shape, PyObject* type, int is_fortran);
constexpr int zeros_slot = 183;
constexpr int empty_slot = 184;

// These references last as long as the process.
struct {
  nb::handle ndarray;
  array_factory zeros;
  array_factory empty;
  nb::handle dtype_of_number;
  // Null for bfloat16, which NumPy lacks.
  std::array<nb::handle, dtype_count> dtypes;
} numpy;

const array_fields& fields_of(nb::handle array) {
  return *reinterpret_cast<const array_fields*>(array.ptr());
}

nb::object make_array(array_factory make, dtype type, const extents& shape) {
  PyObject* const array = make(shape.size(), shape.begin(), numpy_dtype(type).release().ptr(), 0);
  if (array == nullptr) throw nb::python_error();
  return nb::steal(array);
}

}  // namespace

std::optional<mutable_array_view> view_of_plain_numpy(nb::handle array, const char* name, role use) {
  if (!array.type().is(numpy.ndarray)) return std::nullopt;
  const std::optional<dtype> type = find_numpy_dtype(fields_of(array).type);
  if (!type) return std::nullopt;
  return view_of_numpy(array, *type, name, use);
}

mutable_array_view view_of_numpy(nb::handle array, dtype type, const char* name, role use) {
  if (!PyObject_TypeCheck(array.ptr(), reinterpret_cast<PyTypeObject*>(numpy.ndarray.ptr())))
    throw type_error(std::string(name) + " is not a NumPy array");
  const array_fields& fields = fields_of(array);
  if (use == role::out && (fields.flags & (writeable_flag | warn_on_write_flag)) != writeable_flag)
    throw value_error(std::string(name) + " is read-only");
  const auto rank = static_cast<std::size_t>(fields.rank);
  return {fields.data, type, std::span(fields.shape, rank), std::span(fields.strides, rank)};
}

std::optional<dtype> find_numpy_dtype(nb::handle candidate) {
  for (int number = 0; number < dtype_count; ++number) {
    if (numpy.dtypes[number].is(candidate)) return static_cast<dtype>(number);
  }
  return std::nullopt;
}

nb::object numpy_dtype(dtype type) {
  const nb::handle known = numpy.dtypes[static_cast<int>(type)];
  return known.is_valid() ? nb::borrow(known) : call_python(numpy.dtype_of_number, static_cast<int>(type));
}

nb::object empty_numpy_array(dtype type, const extents& shape) {
  return make_array(numpy.empty, type, shape);
}
nb::object zeroed_numpy_array(dtype type, const extents& shape) {
  return make_array(numpy.zeros, type, shape);
}

void find_numpy() {
  const nb::module_ multiarray = nb::module_::import_("numpy._core.multiarray");
  auto* const* const slots =
      static_cast<void**>(PyCapsule_GetPointer(nb::object(multiarray.attr("_ARRAY_API")).ptr(), nullptr));
  if (slots == nullptr) throw nb::python_error();
  numpy.ndarray = nb::object(multiarray.attr("ndarray")).release();
  numpy.zeros = reinterpret_cast<array_factory>(slots[zeros_slot]);
  numpy.empty = reinterpret_cast<array_factory>(slots[empty_slot]);
  numpy.dtype_of_number = nb::object(nb::module_::import_("samebits._dtypes").attr("numpy_dtype")).release();
  for (int number = 0; number < dtype_count; ++number) {
    if (static_cast<dtype>(number) != dtype::bfloat16)
      numpy.dtypes[number] = numpy.dtype_of_number(number).release();
  }
}

}  // namespace samebits::python
