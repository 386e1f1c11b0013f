#include "array_call.hpp"

#include "api/call.hpp"
#include "api/checks.hpp"
#include "api/columns.hpp"
#include "device_array.hpp"

namespace samebits::python {
namespace {

constexpr std::int64_t bins_per_element_when_sparse = 32;

detail::strategy forced_strategy = detail::strategy::automatic;

context context_for(int device, std::uintptr_t stream) {
  return device < 0 ? context::cpu() : context::cuda(reinterpret_cast<CUstream_st*>(stream), device);
}

}  // namespace

std::string device_name(int device) { return device < 0 ? "cpu" : "cuda:" + std::to_string(device); }

void force_strategy(detail::strategy method) { forced_strategy = method; }

array_view array_call::read(nb::handle array, const char* name, role use) {
  return admit(import_array(array, name, use), name);
}

array_view array_call::read_keys(nb::handle array, const char* name) {
  const array_view keys = read(array, name, role::keys);
  if (keys.size() != 0 || nb::hasattr(array, "dtype")) return keys;
  return {keys.data(), dtype::int64, keys.shape()};
}

mutable_array_view array_call::write(nb::handle array, const char* name) {
  return admit(import_array(array, name, role::out), name);
}

mutable_array_view array_call::admit(imported_array array, const char* name) {
  if (!device_) {
    device_ = array.device;
    first_name_ = name;
  } else if (array.device != *device_) {
    throw value_error(std::string(name) + " is on " + device_name(array.device) + ", but " + first_name_ +
                      " is on " + device_name(*device_) + "; move one of them");
  }
  if (array.device >= 0) {
    follow_stream_of(array.library);
  } else if (!library_.is_valid()) {
    library_ = array.library;
  }
  owners_.reserve(4);
  owners_.push_back(std::move(array.owner));
  return array.view;
}

void array_call::follow_stream_of(nb::handle library) {
  if (stream_ && library.is(library_)) return;
  std::uintptr_t stream = 0;
  if (library.is_valid()) {
    const nb::object current = library.attr("stream")(*device_);
    must_wait_ = must_wait_ || current.is_none();
    if (!current.is_none()) stream = nb::cast<std::uintptr_t>(current);
  }
  if (!stream_) {
    stream_ = stream;
    library_ = library;
  } else if (stream != *stream_) {
    must_wait_ = true;
    const nb::gil_scoped_release unlocked;
    context_for(*device_, stream).wait();
  }
}

const context& array_call::where() {
  if (!where_) {
    where_ = context_for(device_.value_or(-1), stream_.value_or(0));
    where_->_engine().request.forced = forced_strategy;
  }
  return *where_;
}

dtype array_call::usual(dtype type) const {
  if (size_of(type) < 8 || !library_.is_valid() || nb::cast<bool>(library_.attr("has_64_bits")()))
    return type;
  if (type == dtype::float64) return dtype::float32;
  return type == dtype::int64 ? dtype::int32 : dtype::uint32;
}

output array_call::allocate(dtype type, const extents& shape, std::int64_t elements) {
  const std::int64_t size = array_view(nullptr, type, shape).size();
  if (size > detail::max_job_elements)
    throw value_error("a result of shape " + detail::text_of(shape) + " is past the limit of 2^40 elements");
  const int device = device_.value_or(-1);
  if (library_.is_valid()) {
    const nb::object made = library_.attr("empty")(tuple_of(shape), static_cast<int>(type), device);
    if (!made.is_none()) return {made[0], {PyLong_AsVoidPtr(nb::object(made[1]).ptr()), type, shape}};
  }
  const bool zeroed = device < 0 && elements < size / bins_per_element_when_sparse;
  nb::object array = device >= 0 ? nb::cast(device_array{where(), {where(), type, shape}})
                     : zeroed    ? zeroed_numpy_array(type, shape)
                                 : empty_numpy_array(type, shape);
  output result{array, import_array(array, "the result", role::out).view};
  if (device < 0) where()._engine().request.zeroed_output = zeroed ? result.view.data() : nullptr;
  return result;
}

output array_call::copy(const array_view& source) {
  output result = allocate(source.type(), source.shape());
  run([&](const context& place) {
    detail::call running(place);
    running.for_each(source.size(), detail::copy_task{detail::line_of(source), detail::line_of(result.view),
                                                      running.shared_fault()});
  });
  return result;
}

output array_call::copy_from_host(const array_view& source) {
  output result = allocate(source.type(), source.shape());
  if (source.size() == 0) return result;
  run([&](const context& place) {
    place._engine().copy_from_host(result.view.data(), source.data(), source.size() * size_of(source.type()));
  });
  return result;
}

nb::object array_call::finish(const output& result) const {
  if (library_.is_valid()) return library_.attr("finish")(result.array);
  if (result.view.rank() == 0 && device_.value_or(-1) < 0) return result.array[nb::tuple()];
  return result.array;
}

}  // namespace samebits::python
