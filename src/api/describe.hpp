// What a call's result will be, without running it. A front end asks, makes an array of its own kind, and
// passes that to the public call.
#pragma once

#include <optional>

#include "samebits/histogram.hpp"
#include "samebits/reduce.hpp"
#include "samebits/scatter.hpp"

namespace samebits::detail {

// An index, and its groups if they were made beforehand.
struct given_index {
  array_view array;
  const grouping* groups = nullptr;

  given_index(const array_view& index) : array(index) {}
  given_index(const grouping& index) : array(index.index()), groups(&index) {}

  // Groups were checked when they were made, so only a gather beside them can be bad.
  scatter_options options_for(scatter_options options) const {
    if (groups != nullptr && !options.gather) options.on_bad_index = bad_index::drop;
    return options;
  }
};

struct result_wish {
  // By default the usual one.
  std::optional<dtype> type = std::nullopt;
  // If not, the usual types stop at 32 bits.
  bool has_64_bits = true;

  dtype type_for(dtype usual) const;
};

struct result_description {
  dtype type;
  extents shape;
  // The data can make the call fail, so a caller that reports errors at once must wait for a GPU.
  bool can_fail;
};

// Whether the context's stream is being captured in a CUDA graph. A call that can fail cannot then wait.
bool is_capturing(const context& where);

// Copies words from the context's memory to the host, which waits for its stream.
void read_words(const context& where, std::span<const std::uint64_t> words, std::span<std::uint64_t> on_host);

result_description describe_reduce(reduction operation, const array_view& x, const reduce_options& options,
                                   bool keeps_axes, const result_wish& wish);

result_description describe_dot(const array_view& a, const array_view& b, const dot_options& options,
                                bool keeps_axes, const result_wish& wish);

result_description describe_add_sum(const array_view& a, const result_wish& wish);

result_description describe_scatter(const array_view& values, std::int64_t size,
                                    const scatter_options& options, const result_wish& wish);

// For a scatter into the caller's array, which must agree with `size` and the wish's type if they are given.
result_description describe_scatter_into(const array_view& values, const array_view& out,
                                         std::optional<std::int64_t> size, const scatter_options& options,
                                         const result_wish& wish);

// Without regard to listed edges, whose order only the call can check.
result_description describe_histogram(std::span<const array_view> coordinates, std::span<const axis> axes,
                                      const histogram_options& options, const result_wish& wish);

}  // namespace samebits::detail
