// What the bindings of Accumulator and Histogram share.
#pragma once

#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include <mutex>

#include "array_call.hpp"
#include "samebits/accumulator.hpp"

namespace samebits::python {

inline context context_on(int device) { return device < 0 ? context::cpu() : context::cuda(nullptr, device); }

inline std::span<const std::byte> span_of(const nb::bytes& data) {
  return {static_cast<const std::byte*>(data.data()), data.size()};
}

// An accumulator that Python's threads may share. On a GPU it keeps to the default stream, which unlike a
// caller's stream is sure to outlive it.
template <class Totals>
class guarded {
 public:
  explicit guarded(Totals totals) : device_(totals.where().device()), totals_(std::move(totals)) {}

  template <class Make>
  static guarded* made_by(const Make& make) {
    const nb::gil_scoped_release unlocked;
    return new guarded(make());
  }

  int device() const { return device_; }

  // The GIL goes before the lock is taken, or a thread that holds one could wait for the other.
  template <class Work>
  auto use(const Work& work) {
    const nb::gil_scoped_release unlocked;
    const std::scoped_lock lock(mutex_);
    return work(totals_);
  }

  template <class Work>
  void use_with(guarded& other, const Work& work) {
    if (&other == this) return use([&](Totals& totals) { work(totals, totals); });
    const nb::gil_scoped_release unlocked;
    const std::scoped_lock lock(mutex_, other.mutex_);
    work(totals_, other.totals_);
  }

  // For work on the arrays that `call` has read.
  template <class Work>
  void feed(array_call& call, const Work& work) {
    if (const int from = call.where().device(); from >= 0 && from != device_) {
      throw value_error("the arrays are on " + device_name(from) + ", but the accumulator is on " +
                        device_name(device_) + "; move them, or move it with to()");
    }
    const bool other_stream = !call.is_on_default_stream();
    call.run([&](const context& callers) {
      if (other_stream) callers.wait();
      const std::scoped_lock lock(mutex_);
      work(totals_);
      if (other_stream) totals_.where().wait();
    });
  }

  // A new array, which write(totals, view) fills.
  template <class Write>
  nb::object result(dtype type, const extents& shape, const Write& write) {
    array_call call(device_, "the accumulator");
    const output out = call.allocate(type, shape);
    use([&](const Totals& totals) {
      write(totals, out.view);
      totals.where().wait();
    });
    return call.finish(out);
  }

 private:
  int device_;
  std::mutex mutex_;
  Totals totals_;
};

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
        const array_view state = call.read(array, "state", role::keys);
        held.feed(call, [&](Totals& totals) { totals.set_state(state, agreed); });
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
    held.use_with(other, [](Totals& totals, const Totals& more) { totals += more; });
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
