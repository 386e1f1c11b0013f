#include "options.hpp"

#include <climits>
#include <string>
#include <string_view>

namespace samebits::python {
namespace {

std::string complaint(const char* name, nb::handle value, std::string_view expected) {
  return std::string(name) + " is " + nb::repr(value).c_str() + ", but must be " + std::string(expected);
}

// Null for anything that is not an integer.
nb::object integer_in(nb::handle value) {
  auto integer = nb::steal(PyNumber_Index(value.ptr()));
  if (!integer.is_valid()) PyErr_Clear();
  return integer;
}

std::int64_t integer_between(nb::handle value, const char* name, std::int64_t low, std::int64_t high,
                             std::string_view range) {
  const nb::object integer = integer_in(value);
  if (!integer.is_valid()) throw type_error(complaint(name, value, "an integer"));
  std::int64_t number = 0;
  if (!nb::try_cast(integer, number) || number < low || number > high)
    throw value_error(complaint(name, value, range));
  return number;
}

std::string_view text_in(nb::handle value) {
  return nb::isinstance<nb::str>(value) ? nb::borrow<nb::str>(value).c_str() : "";
}

}  // namespace

int int_from(nb::handle value, const char* name) {
  return static_cast<int>(integer_between(value, name, INT_MIN, INT_MAX, "a 32-bit integer"));
}

std::int64_t size_from(nb::handle value, const char* name) {
  return integer_between(value, name, 0, std::int64_t{1} << 40, "from 0 to 2^40");
}

std::size_t bytes_from(nb::handle value, const char* name) {
  return integer_between(value, name, 0, INT64_MAX, "a number of bytes, or None");
}

bool flag_from(nb::handle value) { return static_cast<bool>(nb::bool_(value)); }

scalar scalar_from(nb::handle value, const char* name) {
  if (const nb::object integer = integer_in(value); integer.is_valid()) {
    if (std::int64_t number = 0; nb::try_cast(integer, number)) return number;
    if (std::uint64_t number = 0; nb::try_cast(integer, number)) return number;
  }
  if (double number = 0; nb::try_cast(value, number)) return number;
  throw type_error(complaint(name, value, "a real number"));
}

reduction reduction_from(nb::handle name) {
  const std::string_view text = text_in(name);
  for (const detail::reduction_spec& spec : detail::reduction_specs) {
    if (spec.name == text) return static_cast<reduction>(&spec - detail::reduction_specs);
  }
  std::string names;
  for (const detail::reduction_spec& spec : detail::reduction_specs)
    names += (names.empty() ? "one of " : ", ") + std::string(spec.name);
  throw value_error(complaint("reduce", name, names));
}

bad_index bad_index_from(nb::handle name) {
  const std::string_view text = text_in(name);
  if (text == "raise") return bad_index::raise;
  if (text == "drop") return bad_index::drop;
  throw value_error(complaint("on_bad_index", name, "'raise' or 'drop'"));
}

}  // namespace samebits::python
