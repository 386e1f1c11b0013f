// Exact totals that outlive a call. They take batches, merge, save and cross machines, and always give the
// bits of one call on all the data.
#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "samebits/buffer.hpp"
#include "samebits/exact_totals.hpp"
#include "samebits/histogram.hpp"
#include "samebits/scatter.hpp"

namespace samebits {

// What the parties to an all-reduce must agree on first. Layouts combine by an element-wise maximum.
using state_layout = std::array<std::int64_t, 16>;

namespace detail {

class accumulator_contents;

// What both kinds of accumulator offer. A copy is independent of its original. One thread at a time may use
// an accumulator, or any number if none changes it. Whatever throws leaves it as it was.
template <class Derived>
class basic_accumulator {
 public:
  basic_accumulator(const basic_accumulator& other);
  basic_accumulator(basic_accumulator&& other) noexcept;
  basic_accumulator& operator=(const basic_accumulator& other);
  basic_accumulator& operator=(basic_accumulator&& other) noexcept;
  ~basic_accumulator();

  const context& where() const;
  const extents& shape() const;
  // The memory that the bins take now.
  std::int64_t nbytes() const;

  // Both must be on one device, and alike in everything but their totals.
  Derived& operator+=(const Derived& other);
  friend Derived operator+(Derived a, const Derived& b) { return std::move(a += b); }

  // A copy on another device or stream. This and all that follow wait for the context, as context::wait does.
  Derived to(const context& where) const;

  // Equal totals give equal bytes, on every device. Bytes that are cut or damaged throw value_error.
  std::vector<std::byte> to_bytes() const;
  static Derived from_bytes(const context& where, std::span<const std::byte> bytes);

  // The same bytes in a file, written beside `path` and then renamed. What the system refuses throws
  // std::filesystem::filesystem_error.
  void save(const std::filesystem::path& path) const;
  static Derived load(const context& where, const std::filesystem::path& path);

  // To combine accumulators with any engine: all-reduce layout() by maximum, all-reduce state(agreed) by
  // state_reduction(), which is sum or max, and pass the outcome to set_state. If the accumulators differ in
  // kind, state throws value_error for every one of them. A state is int64, in the context's memory.
  state_layout layout() const;
  buffer state(const state_layout& agreed) const;
  reduction state_reduction() const;
  void set_state(const array_view& state, const state_layout& agreed);

 protected:
  explicit basic_accumulator(accumulator_contents&& contents);

  std::unique_ptr<accumulator_contents> contents_;
};

}  // namespace detail

struct add_options {
  bool skip_nan = false;
  bad_index on_bad_index = bad_index::raise;
  // For an accumulator that was made with a type of weights: one for each slice, or one for each value.
  std::optional<array_view> weights = std::nullopt;
};

// The sum, mean, count, min, max, var or std of the values that each bin has taken.
class accumulator : public detail::basic_accumulator<accumulator> {
 public:
  // An index names a place along the first axis of `shape`. Further axes make each bin a row.
  accumulator(const context& where, const extents& shape, dtype values, reduction reduce = reduction::sum,
              std::int64_t ddof = 0);
  accumulator(const context& where, std::int64_t size, dtype values, reduction reduce = reduction::sum,
              std::int64_t ddof = 0)
      : accumulator(where, extents{size}, values, reduce, ddof) {}
  // A weighted sum or mean, whose products are exact. Every batch must then have weights of this type.
  accumulator(const context& where, const extents& shape, dtype values, dtype weights,
              reduction reduce = reduction::sum);
  accumulator(const context& where, std::int64_t size, dtype values, dtype weights,
              reduction reduce = reduction::sum)
      : accumulator(where, extents{size}, values, weights, reduce) {}

  dtype type() const;
  std::optional<dtype> weight_type() const;
  reduction reduce() const;
  std::int64_t ddof() const;

  // As scatter along the first axis. The values have the accumulator's type, unless it only counts them. Host
  // arrays may feed a GPU; there, a bad index is thrown by the next wait, and its batch adds nothing.
  void add(const array_view& values, const array_view& index, const add_options& options = {});
  void add(const array_view& values, const grouping& index, const add_options& options = {});
  // For an accumulator of one bin, which takes every element.
  void add(const array_view& values, const add_options& options = {});

  // The type of `out` sets the one rounding. Min and max keep the values' type.
  void result(const mutable_array_view& out) const;
  // Of the type that scatter would give.
  buffer result() const;
  dtype result_type() const;

  // The totals before any rounding, copied to the host. It waits for the context. Min and max have none.
  exact_totals exact() const;

  // After `add`: waits until the batch has been read, though not yet merged, and throws its error.
  void _wait_for_inputs() const;
  // Grows or cuts the first axis.
  void _resize(std::int64_t size);

 private:
  friend basic_accumulator;
  explicit accumulator(detail::accumulator_contents&& contents);
};

struct histogram_result_options {
  // Gives each axis three more slots after its bins: for coordinates below them, above them, and NaN.
  bool outside = false;
};

// Counts, or exact sums of weights and of their squares, between fixed edges.
class histogram_accumulator : public detail::basic_accumulator<histogram_accumulator> {
 public:
  // The edges of each axis, which never decrease. Those from histogram_edges are the fastest.
  histogram_accumulator(const context& where, std::vector<std::vector<double>> edges);

  const std::vector<std::vector<double>>& edges() const;
  // Whether any batch had weights. The elements of the others then weigh 1.
  bool weighted() const;

  // One array of coordinates for each axis. Arrays may be of any type, and host arrays may feed a GPU.
  void fill(std::span<const array_view> coordinates, const std::optional<array_view>& weights = std::nullopt);
  void fill(std::initializer_list<array_view> coordinates,
            const std::optional<array_view>& weights = std::nullopt) {
    fill(std::span{coordinates.begin(), coordinates.size()}, weights);
  }

  // The shape that results have with these options.
  extents result_shape(const histogram_result_options& options = {}) const;

  void result(const mutable_array_view& out, const histogram_result_options& options = {}) const;
  // int64, or float64 if weighted.
  buffer result(const histogram_result_options& options = {}) const;

  // For error bars: the exact sum of the weights' squares, each square rounded to float64.
  void squared_weights(const mutable_array_view& out, const histogram_result_options& options = {}) const;
  // float64.
  buffer squared_weights(const histogram_result_options& options = {}) const;

  // The counts, or if weighted the sums of the weights and of their squares, copied to the host before any
  // rounding. It waits for the context.
  exact_totals exact(const histogram_result_options& options = {}) const;

 private:
  friend basic_accumulator;
  explicit histogram_accumulator(detail::accumulator_contents&& contents);
};

}  // namespace samebits
