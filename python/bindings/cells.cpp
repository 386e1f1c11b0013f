// The memory behind samebits.Cells. Nothing here knows which stream a user's kernel ran on, so a step that is
// given no array to name one waits for the whole GPU.
#include <nanobind/stl/optional.h>

#include "accumulator.hpp"
#include "device_array.hpp"
#include "module.hpp"
#include "options.hpp"

namespace samebits::python {
namespace {

// Triton and Numba kernels note a bad index in these words, which follow the cells. The first is for a single
// index, and the others for each axis of a tuple. _cell_words.py says what they hold.
constexpr int mark_count = 5;
using bad_marks = std::array<std::uint64_t, mark_count>;

[[noreturn]] void throw_bad_index(const cells_view& cells, int mark, std::int64_t index) {
  const std::int64_t limit =
      mark == 0 ? array_view(nullptr, dtype::uint8, cells.shape()).size() : cells.shape()[mark - 1];
  const std::string what = limit == 0 ? "an index" : "the index " + std::to_string(index);
  throw index_error("a kernel added at " + what + (mark == 0 ? "" : " of axis " + std::to_string(mark - 1)) +
                    (limit == 0 ? ", but there are no cells" : ", outside 0.." + std::to_string(limit - 1)) +
                    "; correct it and clear() the cells, or make them with on_bad_index=\"drop\"");
}

class cell_memory {
 public:
  // `wanted` has no data yet.
  cell_memory(const context& where, const cells_view& wanted, bad_index on_bad_index)
      : memory_{where, {where, dtype::uint64, {wanted.nbytes() / 8 + mark_count}}, where.is_cuda()},
        cells_(memory_.elements.data(), wanted.terms(), wanted.exponent(), wanted.shape()) {
    const auto* const words = static_cast<const std::uint64_t*>(cells_.data());
    if (on_bad_index == bad_index::raise) marks_ = {words + cells_.nbytes() / 8, mark_count};
    zero();
  }

  const cells_view& cells() const { return cells_; }
  // Null if bad indices are dropped.
  const void* marks() const { return marks_.data(); }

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
      require_good_indices(where);
      round(where, cells_, made.view, {clear});
      where.wait();
    });
    return call.finish(made);
  }

  void result_into(nb::handle out, bool clear) const {
    array_call call(memory_.where.device(), "this Cells");
    const mutable_array_view values = call.write(out, "out");
    call.run([&](const context& where) {
      // A CUDA graph cannot raise, so there a bad index turns every result into NaN.
      if (detail::is_capturing(where))
        return detail::round_unless_marked(where, cells_, values, {clear}, marks_);
      require_good_indices(where);
      round(where, cells_, values, {clear});
    });
  }

 private:
  void require_good_indices(const context& where) const {
    if (marks_.empty()) return;
    bad_marks found{};
    detail::read_words(where, marks_, found);
    for (int mark = 0; mark < mark_count; ++mark) {
      if (found[mark] != 0) throw_bad_index(cells_, mark, static_cast<std::int64_t>(found[mark]));
    }
  }

  // To the library, any run of words is as many fixed cells.
  void zero() const {
    detail::clear_cells(memory_.where, {cells_.data(), dtype::float64, 0, memory_.elements.shape()});
    memory_.where.wait();
  }

  device_array memory_;
  cells_view cells_;
  std::span<const std::uint64_t> marks_;
};

cell_memory* make_cells(nb::handle sizes, nb::handle type, nb::handle exponent, nb::handle device,
                        nb::handle on_bad_index) {
  extents shape;
  for (const nb::handle size : sizes) shape.push_back(size_from(size, "shape"));
  const cells_view wanted(nullptr, dtype_from(type), nb::cast<std::optional<int>>(exponent), shape);
  const int number = nb::cast<int>(device);
  const bad_index rule = bad_index_from(on_bad_index);
  const released_gil unlocked;
  return new cell_memory(context_on(number), wanted, rule);
}

}  // namespace

void bind_cells(nb::module_& module) {
  using self = const cell_memory&;
  nb::class_<cell_memory>(module, "CellMemory")
      .def_prop_ro("address", [](self held) { return reinterpret_cast<std::uintptr_t>(held.cells().data()); })
      .def_prop_ro("marks_address", [](self held) { return reinterpret_cast<std::uintptr_t>(held.marks()); })
      .def_prop_ro("shape", [](self held) { return tuple_of(held.cells().shape()); })
      .def_prop_ro("nbytes", [](self held) { return held.cells().nbytes(); })
      .def("clear", &cell_memory::clear)
      .def("result", &cell_memory::result, nb::arg().none(), nb::arg())
      .def("result_into", &cell_memory::result_into);
  bind_function(module, "make_cells", make_cells);
}

}  // namespace samebits::python
