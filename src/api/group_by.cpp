// Sparse keys are ranked, and the ranks are then an index like any other.
#include "api/front_end.hpp"
#include "api/index_keys.hpp"
#include "api/run_job.hpp"

namespace samebits {
namespace {

using namespace detail;

// Floats stand as integers in the same order.
array_view as_integers(call& running, const array_view& keys) {
  if (!is_float(keys.type())) return keys;
  const int bytes = size_of(keys.type());
  const dtype type = bytes == 2 ? dtype::uint16 : bytes == 4 ? dtype::uint32 : dtype::uint64;
  const mutable_array_view words = running.scratch_array(type, keys.shape());
  running.for_each(keys.size(), float_keys_task{line_of(keys), line_of(words),
                                                make_fold_code(fold::max, false, keys.type())});
  return words;
}

void write_keys(call& running, const array_view& integers, const mutable_array_view& keys) {
  if (!is_float(keys.type()))
    return running.device().copy(keys.data(), integers.data(), keys.size() * size_of(keys.type()));
  running.for_each(keys.size(), float_keys_task{line_of(integers), line_of(keys),
                                                make_fold_code(fold::max, false, keys.type())});
}

array_view ranks_of(const ranked_keys& ranked, int64_t length) {
  return {ranked.ranks.get(), ranked.rank_type, {length}};
}

ranked_keys rank_together(call& running, std::span<const array_view> columns) {
  const int64_t length = columns[0].size();
  ranked_keys ranked = running.rank_keys(columns[0]);
  if (columns.size() == 1) return ranked;
  const mutable_array_view joined = running.scratch_array(dtype::uint64, {length});
  for (const array_view& keys : columns.subspan(1)) {
    const ranked_keys next = running.rank_keys(keys);
    if (uint64_t pairs = 0; __builtin_mul_overflow(ranked.count, next.count, &pairs))
      throw value_error("the keys' distinct values make more than 2^64 pairs");
    running.for_each(length,
                     join_ranks_task{line_of(ranks_of(ranked, length)), line_of(ranks_of(next, length)),
                                     next.count, static_cast<uint64_t*>(joined.data())});
    ranked = running.rank_keys(joined);
  }
  return ranked;
}

void check_shapes(std::span<const array_view> keys, const array_view& values) {
  if (keys.empty()) throw value_error("keys needs at least one array");
  for (const array_view& column : keys) {
    require_rank(column, "keys", 1);
    require_shape(column, "an array of keys", keys[0].shape());
  }
  if (values.rank() == 0 || values.shape()[0] != keys[0].size()) {
    throw value_error("values has shape " + text_of(values.shape()) +
                      ", but needs one value or row for each of " + std::to_string(keys[0].size()) + " keys");
  }
}

dtype type_for(const group_by_options& options, dtype values) {
  const reduction_spec& spec = spec_for(options.reduce, options.weights.has_value(), options.ddof);
  return options.type.value_or(
      spec.result_type(options.weights ? type_of_products(values, options.weights->type()) : values));
}

}  // namespace

void detail::group_by_into(const context& where, std::span<const array_view> keys, const array_view& values,
                           std::span<const group_by_options> reductions, const array_maker& make) {
  check_shapes(keys, values);
  for (const group_by_options& options : reductions) type_for(options, values.type());
  call running(where);
  std::vector<array_view> columns;
  for (const array_view& column : keys) {
    running.admit(column, "keys");
    columns.push_back(as_integers(running, column));
  }
  const ranked_keys ranked = rank_together(running, columns);
  const array_view ranks = ranks_of(ranked, keys[0].size());
  const auto reduce_into = [&](const array_view& from, const mutable_array_view& out,
                               const scatter_options& options) {
    running.set_output(out);
    job work = scatter_job(running, from, ranks, ranked.count, {});
    scatter_into_output(running, work, from, options);
  };

  for (std::size_t at = 0; at < keys.size(); ++at) {
    mutable_array_view distinct{ranked.distinct.get(), columns[at].type(), {ranked.count}};
    if (keys.size() > 1) {
      // All the keys of a group are equal, so their greatest is the group's.
      distinct = running.scratch_array(distinct.type(), distinct.shape());
      reduce_into(columns[at], distinct, {.reduce = reduction::max});
    }
    write_keys(running, distinct, make(keys[at].type(), distinct.shape()));
  }
  extents shape = values.shape();
  shape[0] = ranked.count;
  for (const group_by_options& options : reductions) {
    reduce_into(values, make(type_for(options, values.type()), shape),
                {.reduce = options.reduce,
                 .skip_nan = options.skip_nan,
                 .weights = options.weights,
                 .ddof = options.ddof});
  }
  running.end();
  where.wait();
}

group_table group_by_columns(const context& where, const std::vector<array_view>& keys,
                             const array_view& values, const std::vector<group_by_options>& reductions) {
  group_table table;
  detail::group_by_into(where, keys, values, reductions, [&](dtype type, const extents& shape) {
    return (table.keys.size() < keys.size() ? table.keys : table.results)
        .emplace_back(where, type, shape)
        .view();
  });
  return table;
}

groups group_by(const context& where, const array_view& keys, const array_view& values,
                const group_by_options& options) {
  const group_table table = group_by_columns(where, std::vector{keys}, values, std::vector{options});
  return {table.keys[0], table.results[0]};
}

groups group_by(const context& where, const array_view& keys) {
  return group_by(where, keys, keys, {.reduce = reduction::count});
}

groups group_by(const context& where, const grouping& keys, const array_view& values,
                const group_by_options& options) {
  return group_by(where, keys.index(), values, options);
}

groups group_by(const context& where, const grouping& keys) { return group_by(where, keys.index()); }

}  // namespace samebits
