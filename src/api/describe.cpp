#include "api/describe.hpp"

#include "api/checks.hpp"
#include "api/run_job.hpp"
#include "api/weights.hpp"

namespace samebits::detail {
namespace {

result_description description_of(reduction operation, dtype values, int64_t length, const extents& shape,
                                  const result_wish& wish, bool accumulate,
                                  const std::optional<array_view>& weights = std::nullopt) {
  const reduction_spec& spec = spec_for(operation, weights.has_value());
  if (weights) values = type_of_products(values, weights->type());
  const dtype type = wish.type_for(spec.result_type(values));
  checked_bytes(type, shape);
  return {type, shape, may_overflow(spec, values, type, length, accumulate)};
}

}  // namespace

dtype result_wish::type_for(dtype usual) const {
  if (type) return *type;
  if (has_64_bits || size_of(usual) < 8) return usual;
  if (usual == dtype::float64) return dtype::float32;
  return usual == dtype::int64 ? dtype::int32 : dtype::uint32;
}

result_description describe_reduce(reduction operation, const array_view& x, const reduce_options& options,
                                   bool keeps_axes, const result_wish& wish) {
  const extents shape = reduced_shape(x.shape(), reduced_axes(options.axes, x.rank()), keeps_axes);
  return description_of(operation, x.type(), x.size(), shape, wish, options.accumulate, options.weights);
}

result_description describe_dot(const array_view& a, const array_view& b, const dot_options& options,
                                bool keeps_axes, const result_wish& wish) {
  return describe_reduce(reduction::sum, a, {.axes = dot_axes(a, b, options), .weights = b}, keeps_axes,
                         wish);
}

result_description describe_add_sum(const array_view& a, const result_wish& wish) {
  return {wish.type_for(result_type(reduction::sum, a.type())), {}, !is_float(a.type())};
}

result_description describe_scatter(const array_view& values, std::int64_t size,
                                    const scatter_options& options, const result_wish& wish) {
  extents shape = values.shape();
  const int axis = checked_axis(options.axis, values.rank());
  const int64_t length = options.gather ? options.gather->size() : shape[axis];
  shape[axis] = size;
  result_description result =
      description_of(options.reduce, values.type(), length, shape, wish, options.accumulate, options.weights);
  result.can_fail = result.can_fail || options.on_bad_index == bad_index::raise;
  return result;
}

result_description describe_scatter_into(const array_view& values, const array_view& out,
                                         std::optional<std::int64_t> size, const scatter_options& options,
                                         const result_wish& wish) {
  const int axis = checked_axis(options.axis, values.rank());
  require_rank(out, "out", values.rank());
  const int64_t bins = out.shape()[axis];
  if (size && *size != bins)
    throw value_error("size is " + std::to_string(*size) + ", but out has " + std::to_string(bins) + " bins");
  if (wish.type && *wish.type != out.type())
    throw type_error("dtype is " + text_of(*wish.type) + ", but out is " + text_of(out.type()));
  return describe_scatter(values, bins, options, {out.type()});
}

result_description describe_histogram(std::span<const array_view> coordinates, std::span<const axis> axes,
                                      const histogram_options& options, const result_wish& wish) {
  extents shape;
  for (const axis& along : axes) {
    const auto* const even = std::get_if<even_bins>(&along);
    shape.push_back(even != nullptr ? even->count : std::get<listed_bins>(along).edges.size() - 1);
  }
  const int64_t length = coordinates.empty() ? 0 : coordinates[0].size();
  if (!options.weights)
    return description_of(reduction::count, dtype::int64, length, shape, wish, options.accumulate);
  return description_of(reduction::sum, options.weights->type(), length, shape, wish, options.accumulate);
}

}  // namespace samebits::detail
