#include "torch_shortcuts.hpp"

#include <algorithm>
#include <vector>

#include "torch_kernel.hpp"
#include "torch_pooling.hpp"

namespace samebits::python::torch {
namespace {

using detail::is_float;

enum class form : std::uint8_t { functional, in_place };

// The tensors of an operator that updates `self` through an index.
struct operands {
  tensor_view self;
  tensor_view index;
  tensor_view values;

  static std::optional<operands> of(const value& self, const value& index, const value& values) {
    const std::optional<tensor_view> found[] = {self.tensor(), index.tensor(), values.tensor()};
    return found[0] && found[1] && found[2] ? if_alike({*found[0], *found[1], *found[2]}) : std::nullopt;
  }

  static std::optional<operands> if_alike(const operands& all) {
    const dtype index_type = all.index.array.type();
    const bool agree = all.values.array.type() == all.self.array.type() &&
                       all.values.device == all.self.device && all.index.device == all.self.device;
    return agree && (index_type == dtype::int64 || index_type == dtype::int32) ? std::optional(all)
                                                                               : std::nullopt;
  }
};

outcome update_self(std::span<value> arguments, form kind, const operands& given, std::int64_t dim,
                    update_options how) {
  const dtype type = given.self.array.type();
  const bool is_exact = how.way != update_way::write && is_float(type);
  // Under the deterministic flag PyTorch sorts the index of a write or an integer sum, but only on a GPU.
  if (!is_exact && given.self.device < 0) return outcome::for_pytorch;
  if (!is_exact && how.way != update_way::write) {
    if (how.way != update_way::with_old || how.reduce != reduction::sum || size_of(type) < 4)
      return outcome::for_pytorch;
    how.way = update_way::wrapping_add;
  }
  if (!given.self.is_contiguous || given.values.array.size() == 0 || std::abs(dim) > max_rank)
    return outcome::for_python;
  how.axis = static_cast<int>(dim);

  owned_value copy(kind == form::functional ? arguments[0].clone() : value{});
  const std::optional<tensor_view> out = kind == form::functional ? copy->tensor() : given.self;
  if (!out) return outcome::for_python;
  update(context_of(out->device), given.values.array, given.index.array, out->array, how);
  if (kind == form::functional) set_result(arguments, copy);
  return is_exact ? outcome::exact : outcome::done;
}

// (self, dim, index, src, ...), with an index for each element.
outcome update_elements(std::span<value> arguments, form kind, const update_options& how) {
  const std::optional<operands> given = operands::of(arguments[0], arguments[2], arguments[3]);
  const std::optional<std::int64_t> dim = arguments[1].integer();
  if (!given || !dim || given->index.array.shape() != given->values.array.shape()) return outcome::for_python;
  return update_self(arguments, kind, *given, *dim, how);
}

template <form Kind>
outcome scatter_add(std::span<value> arguments) {
  return update_elements(arguments, Kind, {});
}

template <form Kind>
outcome scatter_src(std::span<value> arguments) {
  return update_elements(arguments, Kind, {.way = update_way::write});
}

// (self, dim, index, src, reduce, include_self)
template <form Kind>
outcome scatter_reduce(std::span<value> arguments) {
  constexpr std::pair<std::string_view, reduction> reductions[] = {
      {"sum", reduction::sum}, {"mean", reduction::mean}, {"amax", reduction::max}, {"amin", reduction::min}};
  const update_way way = arguments[5].is_true() ? update_way::with_old : update_way::without_old;
  for (const auto& [name, reduce] : reductions) {
    if (name == arguments[4].text()) return update_elements(arguments, Kind, {.way = way, .reduce = reduce});
  }
  return outcome::for_python;
}

// (self, dim, index, source, alpha)
template <form Kind>
outcome index_add(std::span<value> arguments) {
  const std::optional<operands> given = operands::of(arguments[0], arguments[2], arguments[3]);
  const std::optional<std::int64_t> dim = arguments[1].integer();
  if (!given || !dim || given->index.array.rank() != 1 || arguments[4].integer() != 1)
    return outcome::for_python;
  return update_self(arguments, Kind, *given, *dim, {});
}

// (self, dim, index, source)
template <form Kind>
outcome index_copy(std::span<value> arguments) {
  const std::optional<operands> given = operands::of(arguments[0], arguments[2], arguments[3]);
  const std::optional<std::int64_t> dim = arguments[1].integer();
  if (!given || !dim || given->index.array.rank() != 1 || given->index.array.type() != dtype::int64)
    return outcome::for_python;
  return update_self(arguments, Kind, *given, *dim, {.way = update_way::write});
}

// `values` broadcast to `self`, with the axes of `index` in place of axis `dim`, and those axes then merged.
std::optional<mutable_array_view> slices_for(const operands& given, int dim) {
  const extents& whole = given.self.array.shape();
  const extents& places = given.index.array.shape();
  const mutable_array_view& values = given.values.array;
  extents shape = whole;
  extents strides = whole;
  shape[dim] = 1;
  int own = values.rank();
  bool fits = true;
  // Takes the last axis of `values` that is left.
  const auto stride_for = [&](std::int64_t length) -> std::int64_t {
    if (--own < 0 || values.shape()[own] == 1) return 0;
    fits = fits && values.shape()[own] == length;
    return values.strides()[own];
  };
  for (int axis = whole.size() - 1; axis > dim; --axis) strides[axis] = stride_for(whole[axis]);
  for (int axis = places.size() - 1; axis >= 0; --axis) {
    const std::int64_t stride = stride_for(places[axis]);
    if (shape[dim] == 1) strides[dim] = stride;
    fits = fits && (places[axis] == 1 || stride == strides[dim] * shape[dim]);
    shape[dim] *= places[axis];
  }
  for (int axis = dim - 1; axis >= 0; --axis) strides[axis] = stride_for(whole[axis]);
  if (!fits || own > 0) return std::nullopt;
  return mutable_array_view{values.data(), values.type(), shape, strides};
}

// The shape that they all broadcast to, if there is one.
std::optional<extents> common_shape(std::span<const tensor_view> indices) {
  extents shape =
      std::ranges::max(indices, {}, [](const tensor_view& x) { return x.array.rank(); }).array.shape();
  for (const tensor_view& index : indices) {
    const int missing = shape.size() - index.array.rank();
    for (int axis = missing; axis < shape.size(); ++axis) {
      const std::int64_t length = index.array.shape()[axis - missing];
      if (length != 1 && shape[axis] != 1 && length != shape[axis]) return std::nullopt;
      if (length != 1) shape[axis] = length;
    }
  }
  return shape;
}

array_view broadcast(const array_view& array, const extents& shape) {
  extents strides = shape;
  for (int axis = 0, own = array.rank() - shape.size(); axis < shape.size(); ++axis, ++own)
    strides[axis] = own < 0 || array.shape()[own] == 1 ? 0 : array.strides()[own];
  return {array.data(), array.type(), shape, strides};
}

// Merges the axes of `self` that the indices name, from `dim` on, and gives the index along the merged axis.
value join_axes(tensor_view& self, int dim, std::span<const tensor_view> indices) {
  const std::optional<extents> places = common_shape(indices);
  owned_value joint(places ? value::empty(dtype::int64, *places, self.device) : value{});
  const std::optional<tensor_view> positions = joint->tensor();
  if (!positions) return {};
  const context where = context_of(self.device);
  const extents whole = self.array.shape();
  const int end = dim + static_cast<int>(indices.size());
  std::int64_t step = 1;
  for (int axis = end - 1; axis >= dim; step *= whole[axis--]) {
    const auto earlier = axis == end - 1 ? std::nullopt : std::optional<array_view>(positions->array);
    detail::join_index(where, {broadcast(indices[axis - dim].array, *places), whole[axis], step, true},
                       earlier, positions->array);
  }
  extents merged;
  for (int axis = 0; axis < whole.size(); ++axis) {
    if (axis <= dim || axis >= end) merged.push_back(axis == dim ? step : whole[axis]);
  }
  self.array = {self.array.data(), self.array.type(), merged};
  return joint.take();
}

// (self, indices, values, accumulate, unsafe), for indices along axes that are neighbours.
outcome index_put(std::span<value> arguments) {
  const bool accumulates = arguments[3].is_true();
  std::optional<tensor_view> self = arguments[0].tensor();
  if (self && self->device < 0 && !(accumulates && is_float(self->array.type()))) return outcome::for_pytorch;
  std::optional<tensor_view> values = arguments[2].tensor();
  const std::span<const value> listed = arguments[1].items();
  if (!self || !values || !self->is_contiguous || std::ssize(listed) > self->array.rank() ||
      self->array.size() == 0)
    return outcome::for_python;
  const auto dim = static_cast<int>(std::ranges::find_if(listed, &value::is_tensor) - listed.begin());
  std::vector<tensor_view> indices;
  for (const value& item : listed.subspan(dim)) {
    const std::optional<tensor_view> index = item.tensor();
    if (!index) return outcome::for_python;
    indices.push_back(*index);
  }
  const bool is_one_value = !accumulates && values->array.size() == 1;
  // PyTorch turns this into masked_fill, which does not wait.
  if (is_one_value && indices.size() == 1 && indices[0].array.type() == dtype::boolean)
    return outcome::for_pytorch;
  // A number from Python comes in a tensor on the CPU.
  if (is_one_value && values->array.rank() == 0 && values->device < 0) values->device = self->device;
  const auto fits = [&](const tensor_view& index) {
    return operands::if_alike({*self, index, *values}).has_value();
  };
  if (indices.empty() || !std::ranges::all_of(indices, fits)) return outcome::for_python;

  const bool is_joined = indices.size() > 1;
  const owned_value joint(is_joined ? join_axes(*self, dim, indices) : value{});
  const std::optional<tensor_view> index = is_joined ? joint->tensor() : indices[0];
  if (!index || index->array.rank() == 0) return outcome::for_python;
  operands given{*self, *index, *values};
  const std::optional<mutable_array_view> slices = slices_for(given, dim);
  mutable_array_view& keys = given.index.array;
  if (!slices || (keys.rank() > 1 && !given.index.is_contiguous)) return outcome::for_python;
  given.values.array = *slices;
  if (keys.rank() > 1) keys = {keys.data(), keys.type(), {keys.size()}};
  return update_self(arguments, form::in_place, given, dim,
                     {.way = accumulates ? update_way::with_old : update_way::write,
                      .indices = is_joined ? index_rule::from_start : index_rule::from_either_end});
}

// (grad_output, indices, num_weights, padding_idx, scale_grad_by_freq)
outcome embedding_backward(std::span<value> arguments) {
  const std::optional<operands> given = operands::of(arguments[0], arguments[1], arguments[0]);
  const std::optional<std::int64_t> rows = arguments[2].integer();
  const std::optional<std::int64_t> padding = arguments[3].integer();
  if (!given || !rows || !padding || *rows <= 0 || arguments[4].is_true()) return outcome::for_python;
  const auto& [grad, device, is_contiguous] = given->values;
  const mutable_array_view& index = given->index.array;
  if (!is_float(grad.type()) || grad.rank() == 0 || !is_contiguous || !given->index.is_contiguous)
    return outcome::for_python;
  const std::int64_t width = grad.shape()[grad.rank() - 1];
  if (grad.size() == 0 || grad.size() != index.size() * width) return outcome::for_python;

  owned_value result(value::empty(grad.type(), {*rows, width}, device));
  const std::optional<tensor_view> table = result->tensor();
  if (!table) return outcome::for_python;
  const context where = context_of(device);
  update(where, {grad.data(), grad.type(), {index.size(), width}},
         {index.data(), index.type(), {index.size()}}, table->array, {.way = update_way::all_bins});
  if (*padding >= 0 && *padding < *rows) {
    void* const row = static_cast<std::byte*>(table->array.data()) + *padding * table->array.strides()[0];
    detail::zero_dense(where, {row, grad.type(), {width}});
  }
  set_result(arguments, result);
  return outcome::exact;
}

// (self, bins, min, max)
outcome histc(std::span<value> arguments) {
  const std::optional<tensor_view> x = arguments[0].tensor();
  const std::int64_t bins = arguments[1].integer().value_or(0);
  const std::optional<double> low = arguments[2].number();
  const std::optional<double> high = arguments[3].number();
  if (!x || bins <= 0 || !low || !high) return outcome::for_python;
  const dtype type = x->array.type();
  if (!is_float(type)) return outcome::for_pytorch;
  if (x->array.size() == 0 || (x->device >= 0 && size_of(type) == 2)) return outcome::for_python;
  owned_value result(value::empty(type, {bins}, x->device));
  const std::optional<tensor_view> counts = result->tensor();
  if (!counts) return outcome::for_python;
  detail::count_in_scaled_bins(context_of(x->device), x->array, *low, *high, counts->array);
  set_result(arguments, result);
  return outcome::exact;
}

// (self, weights, minlength)
outcome bincount(std::span<value> arguments) {
  return arguments[1].is_tensor() ? outcome::for_python : outcome::for_pytorch;
}

// (self, dim, ...). Only the scan of a single line is shared among a GPU's blocks.
outcome scan(std::span<value> arguments) {
  const std::optional<tensor_view> x = arguments[0].tensor();
  const auto is_long = [](std::int64_t length) { return length > 1; };
  return x && std::ranges::count_if(x->array.shape(), is_long) != 1 ? outcome::for_pytorch
                                                                    : outcome::for_python;
}

// (grad, query, ...). With many heads or few queries, to cut the queries into parts would gain little.
outcome attention_backward(std::span<value> arguments) {
  const std::optional<tensor_view> query = arguments[1].tensor();
  if (!query || query->array.rank() != 4) return outcome::for_pytorch;
  const extents& shape = query->array.shape();
  return shape[0] * shape[1] <= 64 && shape[2] >= 512 ? outcome::for_python : outcome::for_pytorch;
}

}  // namespace

context context_of(int device) {
  if (device < 0) return kernel_context(device, nullptr, nullptr);
  return kernel_context(device, current_stream(device), allocator());
}

void set_result(std::span<value> arguments, owned_value& result) {
  arguments[0].release();
  arguments[0] = result.take();
}

shortcut shortcut_for(std::string_view overload) {
  constexpr std::pair<std::string_view, shortcut> shortcuts[] = {
      {"scatter_add", scatter_add<form::functional>},
      {"scatter_add_", scatter_add<form::in_place>},
      {"scatter.src", scatter_src<form::functional>},
      {"scatter_.src", scatter_src<form::in_place>},
      {"scatter_reduce.two", scatter_reduce<form::functional>},
      {"scatter_reduce_.two", scatter_reduce<form::in_place>},
      {"index_add", index_add<form::functional>},
      {"index_add_", index_add<form::in_place>},
      {"index_copy", index_copy<form::functional>},
      {"index_copy_", index_copy<form::in_place>},
      {"_index_put_impl_", index_put},
      {"embedding_dense_backward", embedding_backward},
      {"adaptive_max_pool2d_backward", adaptive_max_pool<2>},
      {"adaptive_max_pool3d_backward", adaptive_max_pool<3>},
      {"fractional_max_pool2d_backward", fractional_max_pool<2>},
      {"fractional_max_pool3d_backward", fractional_max_pool<3>},
      {"max_pool3d_with_indices_backward", max_pool3d},
      {"_scaled_dot_product_efficient_attention_backward", attention_backward},
      {"histc", histc},
      {"bincount", bincount},
      {"cumprod", scan},
      {"cumprod_", scan},
      {"_logcumsumexp", scan}};
  const auto* const found =
      std::ranges::find(shortcuts, overload, &std::pair<std::string_view, shortcut>::first);
  return found == std::end(shortcuts) ? nullptr : found->second;
}

}  // namespace samebits::python::torch
