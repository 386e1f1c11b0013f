// Reductions of a whole array, or along some of its axes.
#pragma once

#include <optional>

#include "samebits/array.hpp"
#include "samebits/context.hpp"
#include "samebits/reduction.hpp"

namespace samebits {

struct reduce_options {
  // The axes to reduce, negative ones counted from the end. By default all of them.
  std::optional<extents> axes = std::nullopt;
  bool skip_nan = false;
  // Takes the old contents of `out` as one more element.
  bool accumulate = false;
  // For sum and mean. They have the shape of `x`, or just its reduced axes, or a 1 for any of its others.
  std::optional<array_view> weights = std::nullopt;
  // For var and std, which divide by the count less this.
  std::int64_t ddof = 0;
};

// `out` has the shape of `x` without the reduced axes, or with a 1 for each. Its type sets the one rounding.
void reduce(const context& where, reduction operation, const array_view& x, const mutable_array_view& out,
            const reduce_options& options = {});

void sum(const context& where, const array_view& x, const mutable_array_view& out,
         const reduce_options& options = {});
void mean(const context& where, const array_view& x, const mutable_array_view& out,
          const reduce_options& options = {});
void min(const context& where, const array_view& x, const mutable_array_view& out,
         const reduce_options& options = {});
void max(const context& where, const array_view& x, const mutable_array_view& out,
         const reduce_options& options = {});

// The variance, its root, and the Euclidean norm. Nothing is rounded but the result.
void var(const context& where, const array_view& x, const mutable_array_view& out,
         const reduce_options& options = {});
void std(const context& where, const array_view& x, const mutable_array_view& out,
         const reduce_options& options = {});
void norm(const context& where, const array_view& x, const mutable_array_view& out,
          const reduce_options& options = {});

struct dot_options {
  // The axes of `a` to sum along. Without them, both arrays must be 1-D.
  std::optional<extents> axes = std::nullopt;
  bool accumulate = false;
};

// The sum of the exact products, rounded once. `b` is shaped as weights are.
void dot(const context& where, const array_view& a, const array_view& b, const mutable_array_view& out,
         const dot_options& options = {});

// Positions count through the reduced axes in row-major order.
void argmin(const context& where, const array_view& x, const mutable_array_view& out,
            const reduce_options& options = {});
void argmax(const context& where, const array_view& x, const mutable_array_view& out,
            const reduce_options& options = {});

struct add_sum_options {
  // Receives a + b. It may be exactly `a` or `b`.
  std::optional<mutable_array_view> out = std::nullopt;
};

// The exact sum of a + b, each of which is first rounded to the type that `a` and `b` share.
void add_sum(const context& where, const array_view& a, const array_view& b, const mutable_array_view& total,
             const add_sum_options& options = {});

}  // namespace samebits
