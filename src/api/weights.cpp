#include "api/weights.hpp"

namespace samebits::detail {

array_view spread_weights(const array_view& weights, std::string_view name, const extents& shape,
                          const extents& reduced) {
  extents along;
  axis_set is_reduced;
  for (const int64_t axis : reduced) {
    along.push_back(shape[static_cast<int>(axis)]);
    is_reduced.set(axis);
  }
  extents strides;
  bool has_every_axis = weights.rank() == shape.size();
  for (int axis = 0; axis < shape.size(); ++axis) {
    const bool is_shared = has_every_axis && weights.shape()[axis] == 1;
    has_every_axis =
        has_every_axis && (weights.shape()[axis] == shape[axis] || (is_shared && !is_reduced[axis]));
    strides.push_back(has_every_axis && !is_shared ? weights.strides()[axis] : 0);
  }
  if (has_every_axis) return {weights.data(), weights.type(), shape, strides};
  if (weights.shape() != along) {
    throw value_error(std::string(name) + " has shape " + text_of(weights.shape()) +
                      ", but must have shape " + text_of(along) +
                      (along == shape ? "" : " or " + text_of(shape)));
  }
  // As in numpy.average, the weights' axes are the reduced ones in the order that the caller named them.
  for (int axis = 0; axis < shape.size(); ++axis) strides[axis] = 0;
  for (int own = 0; own < along.size(); ++own)
    strides[static_cast<int>(reduced[own])] = along[own] == 1 ? 0 : weights.strides()[own];
  return {weights.data(), weights.type(), shape, strides};
}

extents dot_axes(const array_view& a, const array_view& b, const dot_options& options) {
  if (options.axes) return *options.axes;
  if (a.rank() == 1 && b.rank() == 1) return {0};
  throw value_error("a has shape " + text_of(a.shape()) + " and b has shape " + text_of(b.shape()) +
                    ", but dot is never a matrix product; pass 1-D arrays, or name the axis to sum along");
}

}  // namespace samebits::detail
