// Lets host arrays feed an accumulator on a GPU.
#pragma once

#include <vector>

#include "api/call.hpp"
#include "samebits/buffer.hpp"

namespace samebits::detail {

// Admits an array that is not empty. Unless it is dense and aligned, gives a copy that is, in the call's
// scratch.
array_view packed(call& running, const array_view& array, std::string_view name);

// Owns the copies for one batch.
class uploads {
 public:
  explicit uploads(const context& where) : where_(where) {}

  // The array itself, or if the context's GPU cannot read it, a copy that it can.
  array_view on_device(const array_view& array, std::string_view name);

 private:
  context where_;
  std::vector<buffer> copies_;
};

}  // namespace samebits::detail
