// An array that owns its memory, on the host or on a GPU. Code that g++ compiles can use it to reach a GPU.
#pragma once

#include <memory>
#include <vector>

#include "samebits/array.hpp"
#include "samebits/context.hpp"

namespace samebits {

// Dense and row-major. Copies share the memory. On a GPU it is taken and given back in the order of the
// context's stream, so that stream must outlive it.
class buffer {
 public:
  // The elements start undefined.
  buffer(const context& where, dtype type, const extents& shape);

  // A copy of a dense host array.
  static buffer from_host(const context& where, const array_view& source);

  // Waits for the context, as context::wait does, then copies to a dense host array of this type and size.
  void to_host(const mutable_array_view& target) const;

  template <class T>
  std::vector<T> to_vector() const {
    std::vector<T> elements(static_cast<std::size_t>(size()));
    to_host(elements);
    return elements;
  }

  void* data() const { return view_.data(); }
  dtype type() const { return view_.type(); }
  const extents& shape() const { return view_.shape(); }
  std::int64_t size() const { return view_.size(); }

  const mutable_array_view& view() const { return view_; }
  operator mutable_array_view() const { return view_; }
  operator array_view() const { return view_; }

 private:
  context where_;
  std::shared_ptr<void> memory_;
  mutable_array_view view_;
};

}  // namespace samebits
