#include "device_array.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include <bit>

#include "array_call.hpp"
#include "dlpack.hpp"
#include "module.hpp"
#include "numpy_array.hpp"

namespace samebits::python {
namespace {

using namespace nb::literals;

device_array to_device(nb::handle array, int device) {
  array_call call(-1, "the source of a copy to the GPU");
  const array_view original = call.read(array, "array");
  const released_gil unlocked;
  const context where = context::cuda(nullptr, device);
  device_array copy{where, buffer::from_host(where, original)};
  where.wait();
  return copy;
}

nb::object to_host(const device_array& array) {
  array_call call;
  const output copy = call.allocate(array.elements.type(), array.elements.shape());
  call.run([&](const context&) { array.elements.to_host(copy.view); });
  return call.finish(copy);
}

// Waiting here makes the elements ready for whichever stream the consumer names.
nb::object to_capsule(nb::pointer_and_handle<device_array> self, nb::handle /*stream*/,
                      const nb::kwargs& options) {
  auto& [where, elements, is_shared] = *self.p;
  is_shared = true;
  {
    const released_gil unlocked;
    where.wait();
  }
  const std::vector<std::size_t> shape(elements.shape().begin(), elements.shape().end());
  nb::ndarray<nb::array_api> tensor(elements.data(), shape.size(), shape.data(), self.h, nullptr,
                                    std::bit_cast<nb::dlpack::dtype>(to_dlpack(elements.type())), kDLCUDA,
                                    where.device());
  return tensor.cast().attr("__dlpack__")(**options);
}

}  // namespace

void bind_device_array(nb::module_& module) {
  using array = const device_array&;
  nb::class_<device_array>(module, "DeviceArray", "A dense array on a GPU, which DLPack consumers can take.")
      .def_prop_ro("shape", [](array self) { return tuple_of(self.elements.shape()); })
      .def_prop_ro("size", [](array self) { return self.elements.size(); })
      .def_prop_ro("dtype", [](array self) { return numpy_dtype(self.elements.type()); })
      .def_prop_ro("device", [](array self) { return device_name(self.where.device()); })
      .def("to_host", to_host)
      .def("__dlpack__", to_capsule, nb::kw_only(), "stream"_a = nb::none(), "options"_a)
      .def("__dlpack_device__", [](array self) { return nb::make_tuple(int{kDLCUDA}, self.where.device()); });
  module.def("to_device", to_device);
}

}  // namespace samebits::python
