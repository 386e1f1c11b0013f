// Lets host arrays feed an accumulator on a GPU.
#pragma once

#include <vector>

#include "samebits/buffer.hpp"

namespace samebits::detail {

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
