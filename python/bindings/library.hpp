// An array library, as a Library of samebits/_libraries.py describes it.
#pragma once

#include <memory>
#include <optional>

#include "interpreter.hpp"
#include "samebits/allocator.hpp"
#include "samebits/array.hpp"

namespace samebits::python {

// Null for NumPy's arrays and our own. Libraries last as long as the process.
class library {
 public:
  library() = default;
  explicit library(nb::handle adapter) : adapter_(adapter) {}

  explicit operator bool() const { return adapter_.is_valid(); }
  bool operator==(const library& other) const { return adapter_.is(other.adapter_); }

  // Refuses a call that the library would record wrongly. Gives its stream on a GPU, unless it hides that.
  std::optional<std::uintptr_t> begin_call(int device) const;
  bool has_64_bits() const;
  // An array and its address, or None.
  nb::object empty(dtype type, const extents& shape, int device) const;
  nb::object finish(nb::handle result) const;
  void note_write(nb::handle array) const;
  // Lends GPU memory from the library's own cache.
  std::shared_ptr<scratch_allocator> allocator() const;

 private:
  nb::handle adapter_;
};

nb::tuple tuple_of(const extents& shape);

// Has every library that is in use give its unused GPU memory back.
void empty_library_caches();

}  // namespace samebits::python
