// The shapes that weights may have.
#pragma once

#include "api/checks.hpp"
#include "samebits/reduce.hpp"

namespace samebits::detail {

// The weights with `shape`. They have that shape already, but for a 1 along any axes that are not reduced, or
// else just the reduced axes. `reduced` numbers those from 0, in the order that the weights have them.
array_view spread_weights(const array_view& weights, std::string_view name, const extents& shape,
                          const extents& reduced);

// Throws value_error where the caller may have meant a matrix product.
extents dot_axes(const array_view& a, const array_view& b, const dot_options& options);

}  // namespace samebits::detail
