#include "samebits/accumulator.hpp"

#include "accumulator/contents.hpp"
#include "accumulator/upload.hpp"
#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/index_keys.hpp"
#include "api/products.hpp"

namespace samebits {
namespace {

using namespace detail;

void require_own_type(const accumulator_description& description, const array_view& values) {
  if (!description.row().reads_values() || values.type() == description.type) return;
  throw type_error("values is " + text_of(values.type()) + ", but the accumulator takes " +
                   text_of(description.type) + "; convert the values, or make it with their type");
}

void add_products(accumulator_contents& contents, call& running, product_job& given, const array_view& values,
                  const array_view& factors) {
  growing_table& sums = contents.tables[0];
  growing_table& products = contents.tables[1];
  const auto bounds_of = [&](const array_view& numbers) {
    return bounds_of_values(running, products.kind(), given.work.bins(), numbers, given.work.shape.length);
  };
  const total_bounds bounds = bounds_of(factors);
  sums.make_room(bounds);
  products.make_room(bounds.times(given.weights.present ? bounds_of(values) : bounds));
  // No receipt comes for this batch.
  contents.scratch.receipt = 0;
  multiply_into_tables(running, given, {sums.table(), products.table()});
  running.end();
}

void add_batch(accumulator_contents& contents, call& running, job& work, const array_view& values,
               bool skip_nan) {
  const accumulator_description& description = contents.description;
  require_own_type(description, values);
  if (description.row().multiplies()) {
    product_job given = product_job_for(work, description.row(), skip_nan);
    return add_products(contents, running, given, values, values);
  }
  set_totals(work, description.row(), skip_nan);
  growing_table& table = contents.tables.front();
  table.make_room(bounds_of_values(running, table.kind(), work.bins(), values, work.shape.length));
  running.borrow(contents.scratch);
  table.run(running, work);
  running.end();
}

void add_indexed(accumulator_contents& contents, const array_view& values, const given_index& index,
                 const add_options& options) {
  const extents& shape = contents.description.shape;
  require_rank(values, "values", shape.size());
  extents expected = shape;
  expected[0] = values.shape()[0];
  require_shape(values, "values", expected);

  call running(contents.where);
  const given_index keys = index.groups != nullptr ? index : on_device(running, index.array, "index");
  const array_view batch =
      is_same_array(values, index.array) ? keys.array : on_device(running, values, "values");
  job work = scatter_job(running, batch, keys, shape[0], {.on_bad_index = options.on_bad_index});
  add_batch(contents, running, work, batch, options.skip_nan);
}

void require_distinct_bins(std::span<const int64_t> bins, int64_t size) {
  std::vector<bool> taken(size);
  for (std::size_t at = 0; at < bins.size(); ++at) {
    const auto named = [&] { return "bins[" + std::to_string(at) + "] is " + std::to_string(bins[at]); };
    if (bins[at] < 0 || bins[at] >= size)
      throw index_error(named() + ", outside an accumulator of size " + std::to_string(size));
    if (taken[bins[at]]) throw value_error(named() + ", which was named before");
    taken[bins[at]] = true;
  }
}

}  // namespace

accumulator::accumulator(accumulator_contents&& contents) : basic_accumulator(std::move(contents)) {}

accumulator::accumulator(const context& where, const extents& shape, dtype values, reduction reduce,
                         std::int64_t ddof)
    : accumulator(accumulator_contents(where, describe_accumulator(shape, values, reduce, ddof))) {}

dtype accumulator::type() const { return contents_->description.type; }
reduction accumulator::reduce() const { return contents_->description.reduce; }
std::int64_t accumulator::ddof() const { return contents_->description.ddof; }

void accumulator::add(const array_view& values, const array_view& index, const add_options& options) {
  add_indexed(*contents_, values, index, options);
}

void accumulator::add(const array_view& values, const grouping& index, const add_options& options) {
  add_indexed(*contents_, values, index, options);
}

void accumulator::add(const array_view& values, const add_options& options) {
  if (contents_->description.slots() != 1)
    throw value_error("an accumulator of shape " + text_of(shape()) + " needs an index with its values");
  call running(where());
  const array_view batch = on_device(running, values, "values");
  running.admit(batch, "values");
  job work;
  work.shape.length = batch.size();
  work.terms.values = line_of(batch);
  add_batch(*contents_, running, work, batch, options.skip_nan);
}

void accumulator::result(const mutable_array_view& out) const {
  if (out.size() != 1 || contents_->description.slots() != 1) require_shape(out, "out", shape());
  contents_->finish(contents_->tables, out);
}

buffer accumulator::result() const {
  buffer out(where(), result_type(reduce(), type()), shape());
  result(out);
  return out;
}

void accumulator::_wait_for_inputs() const { where()._engine().wait_for_inputs(contents_->scratch.receipt); }

void accumulator::_add_products(const array_view& values, const array_view& weights,
                                const std::optional<array_view>& index) {
  if (!contents_->description.row().multiplies() || shape().size() != 1 || (!index && shape()[0] != 1))
    throw value_error("this accumulator cannot take products");
  call running(where());
  const auto admitted = [&](const array_view& numbers, std::string_view name) {
    require_own_type(contents_->description, numbers);
    require_shape(numbers, name, {values.size()});
    const array_view placed = on_device(running, numbers, name);
    running.admit(placed, name);
    return placed;
  };
  const array_view batch = admitted(values, "values");
  const array_view factors = admitted(weights, "weights");
  job work;
  work.shape.length = batch.size();
  work.terms.values = line_of(batch);
  if (index) work = scatter_job(running, batch, on_device(running, *index, "index"), shape()[0], {});
  product_job given = product_job_for(work, contents_->description.row(), false);
  given.weights = line_of(factors);
  add_products(*contents_, running, given, batch, factors);
}

void accumulator::_resize(std::int64_t size) {
  extents resized = shape();
  resized[0] = size;
  accumulator_description description = describe_accumulator(resized, type(), reduce(), ddof());
  std::vector<growing_table> tables;
  for (const growing_table& table : contents_->tables) tables.push_back(table.resized(description.slots()));
  contents_->tables = std::move(tables);
  contents_->description = std::move(description);
}

void accumulator::_merge_into_bins(const accumulator& other, std::span<const std::int64_t> bins) {
  contents_->require_mergeable(*other.contents_, true);
  require_shape(bins, "bins", {other.shape()[0]});
  require_distinct_bins(bins, shape()[0]);
  const int64_t slots = other.contents_->description.slots();
  if (slots == 0) return;
  call running(where());
  const auto* const targets = static_cast<const int64_t*>(on_device(running, bins, "bins").data());
  contents_->merge(*other.contents_, {slots, targets, slots / std::ssize(bins)});
}

}  // namespace samebits
