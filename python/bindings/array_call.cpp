#include "array_call.hpp"

#include "device_array.hpp"
#include "groups.hpp"
#include "numpy_array.hpp"

namespace samebits::python {
namespace {

constexpr std::int64_t bins_per_element_when_sparse = 32;

context context_for(int device, std::uintptr_t stream) {
  return device < 0 ? context::cpu() : context::cuda(reinterpret_cast<CUstream_st*>(stream), device);
}

}  // namespace

std::string device_name(int device) { return device < 0 ? "cpu" : "cuda:" + std::to_string(device); }

array_view array_call::read(nb::handle array, const char* name, role use) {
  return admit(import_array(array, name, use), name);
}

array_view array_call::read_index(nb::handle array, const char* name, role use) {
  return read_groups_or_index(array, name, use).array;
}

detail::given_index array_call::read_groups_or_index(nb::handle array, const char* name, role use) {
  static const nb::handle groups_type = nb::type<groups_object>();
  if (PyObject_TypeCheck(array.ptr(), reinterpret_cast<PyTypeObject*>(groups_type.ptr())) != 0) {
    const auto& [groups, made_from] = nb::cast<const groups_object&>(array);
    const bool is_first = !device_;
    require_device(groups.device(), name);
    // They are ready on every stream, so they name one only if nothing else has.
    if (is_first) follow_library(made_from);
    owners_.push_back(nb::borrow(array));
    return groups;
  }
  const array_view keys = read(array, name, use);
  if (keys.size() != 0 || nb::hasattr(array, "dtype")) return keys;
  return array_view{keys.data(), dtype::int64, keys.shape()};
}

std::optional<array_view> array_call::read_if_given(nb::handle array, const char* name, role use) {
  if (array.is_none()) return std::nullopt;
  return use == role::index ? read_index(array, name) : read(array, name, use);
}

mutable_array_view array_call::write(nb::handle array, const char* name) {
  imported_array found = import_array(array, name, role::out);
  found.from.note_write(array);
  return admit(std::move(found), name);
}

mutable_array_view array_call::admit(imported_array array, const char* name) {
  require_device(array.device, name);
  follow_library(array.from);
  owners_.reserve(4);
  owners_.push_back(std::move(array.owner));
  return array.view;
}

void array_call::require_device(int device, const char* name) {
  if (!device_) {
    device_ = device;
    first_name_ = name;
  } else if (device != *device_) {
    throw value_error(std::string(name) + " is on " + device_name(device) + ", but " + first_name_ +
                      " is on " + device_name(*device_) + "; move one of them");
  }
}

void array_call::follow_library(const library& owner) {
  if (device() >= 0) return follow_stream_of(owner);
  if (!owner || owner == library_) return;
  owner.begin_call(-1);
  if (!library_) library_ = owner;
}

void array_call::follow_stream_of(const library& owner) {
  if (stream_ && owner == library_) return;
  const std::optional<std::uintptr_t> stream = owner.begin_call(*device_);
  must_wait_ = must_wait_ || !stream;
  if (!stream_) {
    stream_ = stream.value_or(0);
    library_ = owner;
  } else if (stream.value_or(0) != *stream_) {
    must_wait_ = true;
    const released_gil unlocked;
    context_for(*device_, stream.value_or(0)).wait();
  }
}

void array_call::lend_to(const context& other) const {
  other.set_scratch_limit(settings.scratch_limit);
  other.set_allocator(device() >= 0 ? library_.allocator() : nullptr);
}

const context& array_call::where() {
  if (!where_) {
    where_ = context_for(device(), stream_.value_or(0));
    lend_to(*where_);
    detail::force_strategy(*where_, settings.forced_strategy);
  }
  return *where_;
}

detail::result_wish array_call::wish(nb::handle type) const {
  if (!type.is_none()) return {dtype_from(type)};
  return {.has_64_bits = library_.has_64_bits()};
}

output array_call::allocate(dtype type, const extents& shape, std::int64_t elements) {
  if (const nb::object made = library_.empty(type, shape, device()); !made.is_none())
    return {made[0], {PyLong_AsVoidPtr(nb::object(made[1]).ptr()), type, shape}};
  const bool zeroed =
      device() < 0 && elements < array_view(nullptr, type, shape).size() / bins_per_element_when_sparse;
  nb::object array = device() >= 0 ? nb::cast(new device_array{where(), {where(), type, shape}},
                                              nb::rv_policy::take_ownership)
                     : zeroed      ? zeroed_numpy_array(type, shape)
                                   : empty_numpy_array(type, shape);
  output result{array, import_array(array, "the result", role::out).view};
  if (device() < 0) detail::note_zeroed_output(where(), zeroed ? result.view.data() : nullptr);
  return result;
}

detail::array_maker array_call::maker(std::vector<output>& made, std::int64_t elements) {
  return [this, &made, elements](dtype type, const extents& shape) {
    const held_gil locked;
    return made.emplace_back(allocate(type, shape, elements)).view;
  };
}

output array_call::copy(const array_view& original, std::optional<dtype> type) {
  output result = allocate(type.value_or(original.type()), original.shape());
  run([&](const context& place) { detail::copy_array(place, original, result.view); });
  return result;
}

nb::object array_call::finish(const output& result) const {
  if (library_) return library_.finish(result.array);
  if (result.view.rank() == 0 && device() < 0) return result.array[nb::tuple()];
  return result.array;
}

}  // namespace samebits::python
