// What the PyTorch kernels in Python and their shortcuts in C++ share. They lie below PyTorch's autograd and
// tracers, which have seen the call already, so they ask nothing about gradients and count no write.
#pragma once

#include "api/front_end.hpp"

namespace samebits::python {

// samebits/torch/_kernels/engine.py numbers these two alike.
enum class update_way : std::uint8_t {
  with_old,      // the old value is one more element of each bin that is named
  without_old,   // a bin that is not named keeps its value
  all_bins,      // a bin that is not named gets the reduction's identity, or 0 for a mean
  write,         // the last element wins
  wrapping_add,  // of integers
};

// A bad index throws on the CPU. On a GPU it fails an assertion, so that nobody need wait.
enum class index_rule : std::uint8_t {
  from_start,
  from_either_end,
  drop_bad,
  // From the start. The call waits for a GPU, and throws there too.
  checked,
};

struct update_options {
  update_way way = update_way::with_old;
  reduction reduce = reduction::sum;
  int axis = 0;
  index_rule indices = index_rule::from_start;
  std::optional<array_view> gather = std::nullopt;
  std::optional<array_view> weights = std::nullopt;
};

// With the settings that Python has made. -1 is the CPU.
context kernel_context(int device, CUstream_st* stream, std::shared_ptr<scratch_allocator> allocator);

void update(const context& where, const array_view& values, const array_view& index,
            const mutable_array_view& out, const update_options& how);

}  // namespace samebits::python
