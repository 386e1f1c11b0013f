// What the bindings of Accumulator and Histogram share.
#pragma once

#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include "guarded.hpp"
#include "samebits/accumulator.hpp"

namespace samebits::python {

inline context context_on(int device) { return device < 0 ? context::cpu() : context::cuda(nullptr, device); }

inline std::span<const std::byte> span_of(const nb::bytes& data) {
  return {static_cast<const std::byte*>(data.data()), data.size()};
}

template <class Totals>
void bind_saving(nb::class_<guarded<Totals>>& type) {
  using self = guarded<Totals>;
  using path = std::filesystem::path;
  type.def("save",
           [](self& held, const path& file) { held.use([&](Totals& totals) { totals.save(file); }); });
  type.def("to_bytes", [](self& held) {
    const std::vector<std::byte> bytes = held.use([](Totals& totals) { return totals.to_bytes(); });
    return nb::bytes(bytes.data(), bytes.size());
  });
  type.def_static("load", [](const path& file, int device) {
    return self::made_by([&] { return Totals::load(context_on(device), file); });
  });
  type.def_static("from_bytes", [](const nb::bytes& data, int device) {
    return self::made_by(
        [bytes = span_of(data), device] { return Totals::from_bytes(context_on(device), bytes); });
  });
}

template <class Totals>
void bind_state(nb::class_<guarded<Totals>>& type) {
  using self = guarded<Totals>;
  type.def("layout", [](self& held) { return held.use([](Totals& totals) { return totals.layout(); }); });
  type.def("state_reduction", [](self& held) {
    return std::string(name_of(held.use([](Totals& totals) { return totals.state_reduction(); })));
  });
  type.def("state", [](self& held, const state_layout& agreed) {
    const buffer state = held.use([&](Totals& totals) { return totals.state(agreed); });
    array_call call(held.device(), "the accumulator");
    return call.finish(call.copy(state));
  });
  type.def(
      "set_state",
      [](self& held, nb::handle array, const state_layout& agreed) {
        array_call call;
        const array_view state = call.read(array, "state", role::constant);
        held.feed(call, state.size(), [&](Totals& totals) { totals.set_state(state, agreed); });
      },
      nb::arg().none(), nb::arg());
}

template <class Totals>
nb::class_<guarded<Totals>> bind_totals(nb::module_& module, const char* name) {
  using self = guarded<Totals>;
  nb::class_<self> type(module, name);
  type.def("device", [](self& held) { return device_name(held.device()); });
  type.def("shape",
           [](self& held) { return tuple_of(held.use([](Totals& totals) { return totals.shape(); })); });
  type.def("nbytes", [](self& held) { return held.use([](Totals& totals) { return totals.nbytes(); }); });
  type.def("merge", [](self& held, self& other) {
    held.change_with(other, [](Totals& totals, const Totals& more) { totals += more; });
  });
  type.def("to", [](self& held, int device) {
    return new self(held.use(
        [&](Totals& totals) { return device == held.device() ? totals : totals.to(context_on(device)); }));
  });
  bind_saving(type);
  bind_state(type);
  return type;
}

}  // namespace samebits::python
