// The memory behind samebits.Cells. Nothing here knows which stream a user's kernel ran on, so a step that is
// given no array to name one waits for the whole GPU.
#include <nanobind/stl/optional.h>

#include "accumulator.hpp"
#include "device_array.hpp"
#include "module.hpp"
#include "options.hpp"

namespace samebits::python {
namespace {

class cell_memory {
 public:
  // `wanted` has no data yet.
  cell_memory(const context& where, const cells_view& wanted)
      : memory_{where, {where, dtype::uint64, {wanted.nbytes() / 8}}, where.is_cuda()},
        cells_(memory_.elements.data(), wanted.terms(), wanted.exponent(), wanted.shape()) {
    zero();
  }

  const cells_view& cells() const { return cells_; }

  void clear() const {
    const released_gil unlocked;
    detail::wait_for_every_stream(memory_.where);
    zero();
  }

  nb::object result(nb::handle type, bool clear) const {
    array_call call(memory_.where.device(), "this Cells");
    const output made = call.allocate(type.is_none() ? cells_.terms() : dtype_from(type), cells_.shape());
    call.run([&](const context& where) {
      detail::wait_for_every_stream(where);
      round(where, cells_, made.view, {clear});
      where.wait();
    });
    return call.finish(made);
  }

  void result_into(nb::handle out, bool clear) const {
    array_call call(memory_.where.device(), "this Cells");
    const mutable_array_view values = call.write(out, "out");
    call.run([&](const context& where) { round(where, cells_, values, {clear}); });
  }

 private:
  void zero() const {
    detail::clear_cells(memory_.where, cells_);
    memory_.where.wait();
  }

  device_array memory_;
  cells_view cells_;
};

cell_memory* make_cells(nb::handle sizes, nb::handle type, nb::handle exponent, nb::handle device) {
  extents shape;
  for (const nb::handle size : sizes) shape.push_back(size_from(size, "shape"));
  const cells_view wanted(nullptr, dtype_from(type), nb::cast<std::optional<int>>(exponent), shape);
  const int number = nb::cast<int>(device);
  const released_gil unlocked;
  return new cell_memory(context_on(number), wanted);
}

}  // namespace

void bind_cells(nb::module_& module) {
  using self = const cell_memory&;
  nb::class_<cell_memory>(module, "CellMemory")
      .def_prop_ro("address", [](self held) { return reinterpret_cast<std::uintptr_t>(held.cells().data()); })
      .def_prop_ro("shape", [](self held) { return tuple_of(held.cells().shape()); })
      .def_prop_ro("nbytes", [](self held) { return held.cells().nbytes(); })
      .def("clear", &cell_memory::clear)
      .def("result", &cell_memory::result, nb::arg().none(), nb::arg())
      .def("result_into", &cell_memory::result_into);
  bind_function(module, "make_cells", make_cells);
}

}  // namespace samebits::python
