// Each call is the real one, on arrays with one more axis.
#include "samebits/complex.hpp"

#include "api/checks.hpp"
#include "api/front_end.hpp"
#include "api/run_job.hpp"
#include "api/weights.hpp"

namespace samebits {
namespace {

using namespace detail;

// An array with an element for each complex number gives it to both parts. One for each slice stays as it is.
array_view for_both_parts(const array_view& array, std::string_view name, int rank) {
  if (array.rank() > rank) {
    throw value_error(std::string(name) + " has shape " + text_of(array.shape()) +
                      ", which is more axes than the complex values have");
  }
  if (array.rank() != rank || rank == 1) return array;
  extents shape = array.shape();
  extents strides = array.strides();
  shape.push_back(2);
  strides.push_back(0);
  return {array.data(), array.type(), shape, strides};
}

void reduce_parts(const context& where, reduction operation, const complex_view& x,
                  const mutable_complex_view& out, reduce_options options) {
  options.axes = named_axes(options.axes, x.rank());
  if (options.weights) {
    extents shape;
    for (int axis = 0; axis < x.rank(); ++axis) shape.push_back(x.parts().shape()[axis]);
    const array_view spread = spread_weights(*options.weights, "weights", shape, *options.axes);
    options.weights = for_both_parts(spread, "weights", x.rank());
  }
  reduce(where, operation, x.parts(), out.parts(), options);
}

void scatter_parts(const context& where, const complex_view& values, given_index index,
                   const mutable_complex_view& out, scatter_options options) {
  if (options.reduce != reduction::sum && options.reduce != reduction::mean)
    throw type_error("complex values have a sum and a mean, but no other reduction");
  options.axis = checked_axis(options.axis, values.rank());
  index.array = for_both_parts(index.array, "index", values.rank());
  if (options.weights) options.weights = for_both_parts(*options.weights, "weights", values.rank());
  scatter_by_rules(where, values.parts(), index, out.parts(), options, {});
}

}  // namespace

void sum(const context& where, const complex_view& x, const mutable_complex_view& out,
         const reduce_options& options) {
  reduce_parts(where, reduction::sum, x, out, options);
}

void mean(const context& where, const complex_view& x, const mutable_complex_view& out,
          const reduce_options& options) {
  reduce_parts(where, reduction::mean, x, out, options);
}

void scatter(const context& where, const complex_view& values, const array_view& index,
             const mutable_complex_view& out, const scatter_options& options) {
  scatter_parts(where, values, index, out, options);
}

void scatter(const context& where, const complex_view& values, const grouping& index,
             const mutable_complex_view& out, const scatter_options& options) {
  scatter_parts(where, values, index, out, options);
}

}  // namespace samebits
