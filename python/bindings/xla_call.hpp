// One call from a program that XLA compiled. It comes on XLA's thread, without the GIL.
#pragma once

#include <string_view>

#include "samebits/array.hpp"
#include "samebits/context.hpp"
#include "xla_abi.hpp"

namespace samebits::python {

class xla_call {
 public:
  // On a GPU, the context has XLA's stream and takes its scratch from XLA's allocator.
  xla_call(const xla::frame& frame, bool on_gpu);

  const context& where() const { return where_; }
  array_view input(int position) const;
  mutable_array_view output() const;
  std::int64_t integer(std::string_view name) const;
  std::string_view text(std::string_view name) const;

 private:
  const void* attribute(std::string_view name) const;

  const xla::frame& frame_;
  context where_;
};

// Runs `work`, and turns what it throws into XLA's error. Also answers XLA's question about the ABI version.
xla::error* serve(const xla::frame& frame, bool on_gpu, void (*work)(const xla_call&)) noexcept;

}  // namespace samebits::python
