#include "samebits/accumulator.hpp"

#include "accumulator/contents.hpp"
#include "accumulator/exact_totals.hpp"
#include "accumulator/upload.hpp"
#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/index_keys.hpp"
#include "api/weights.hpp"

namespace samebits {
namespace {

using namespace detail;

void require_type(const array_view& numbers, const std::string& name, dtype own) {
  if (numbers.type() == own) return;
  throw type_error(name + " is " + text_of(numbers.type()) + ", but the accumulator takes " + text_of(own) +
                   "; convert the " + name + ", or make it with their type");
}

void require_own_types(const accumulator_description& description, const array_view& values,
                       const add_options& options) {
  if (description.spec().reads_values()) require_type(values, "values", description.type);
  if (description.weights && !options.weights)
    throw value_error("this accumulator is weighted, so each batch needs weights");
  if (options.weights && !description.weights) {
    throw value_error(
        "this accumulator takes no weights; make a sum or a mean with the weights' type, which is " +
        text_of(options.weights->type()));
  }
  if (options.weights) require_type(*options.weights, "weights", *description.weights);
}

// `groups` says how the job reads the values' axes. Its middle group holds the axes that are reduced.
void add_products(accumulator_contents& contents, call& running, job& work, const array_view& values,
                  const axis_groups& groups, const add_options& options) {
  growing_table& factors = contents.tables[0];
  growing_table& products = contents.tables[1];
  const auto bounds_of = [&](const array_view& numbers) {
    return bounds_of_values(running, products.kind(), work.bins(), numbers, work.shape.length);
  };
  const total_bounds value_bounds = bounds_of(values);
  total_bounds factor_bounds = value_bounds;
  if (options.weights) {
    const array_view weights = on_device(running, *options.weights, "weights");
    running.admit(weights, "weights");
    work.terms.weights = make_column(spread_weights(weights, "weights", values.shape(), groups[1]), groups);
    factor_bounds = bounds_of(weights);
  }
  factors.make_room(factor_bounds);
  products.make_room(factor_bounds.times(value_bounds));
  // Products do not run in kept scratch, so the caller must wait for the whole batch.
  contents.scratch.receipt = 0;
  set_total(work, contents.description.spec(), options.skip_nan);
  work.total.products.sums_factors = true;
  work.finish = job_finish(product_tables{factors.table(), products.table()});
  running.run(work);
  running.end();
}

void add_batch(accumulator_contents& contents, call& running, job& work, const array_view& values,
               const axis_groups& groups, const add_options& options) {
  const accumulator_description& description = contents.description;
  require_own_types(description, values, options);
  if (description.spec().multiplies()) return add_products(contents, running, work, values, groups, options);
  set_total(work, description.spec(), options.skip_nan);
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
  add_batch(contents, running, work, batch, groups_around(0, batch.rank()), options);
}

}  // namespace

accumulator::accumulator(accumulator_contents&& contents) : basic_accumulator(std::move(contents)) {}

accumulator::accumulator(const context& where, const extents& shape, dtype values, reduction reduce,
                         std::int64_t ddof)
    : accumulator(accumulator_contents(where, describe_accumulator(shape, values, reduce, ddof))) {}

accumulator::accumulator(const context& where, const extents& shape, dtype values, dtype weights,
                         reduction reduce)
    : accumulator(accumulator_contents(where, describe_accumulator(shape, values, reduce, 0, weights))) {}

dtype accumulator::type() const { return contents_->description.type; }
std::optional<dtype> accumulator::weight_type() const { return contents_->description.weights; }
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
  axis_groups groups;
  for (int axis = 0; axis < batch.rank(); ++axis) groups[1].push_back(axis);
  work.terms.values = make_column(batch, groups);
  add_batch(*contents_, running, work, batch, groups, options);
}

void accumulator::result(const mutable_array_view& out) const {
  if (out.size() != 1 || contents_->description.slots() != 1) require_shape(out, "out", shape());
  contents_->finish(contents_->tables, out);
}

buffer accumulator::result() const {
  buffer out(where(), result_type(), shape());
  result(out);
  return out;
}

dtype accumulator::result_type() const {
  return contents_->description.spec().result_type(contents_->description.term_type());
}

exact_totals accumulator::exact() const { return exact_totals_of(*contents_); }

void accumulator::_wait_for_inputs() const { where()._engine().wait_for_inputs(contents_->scratch.receipt); }

void accumulator::_resize(std::int64_t size) {
  extents resized = shape();
  resized[0] = size;
  accumulator_description description =
      describe_accumulator(resized, type(), reduce(), ddof(), weight_type());
  std::vector<growing_table> tables;
  for (const growing_table& table : contents_->tables) tables.push_back(table.resized(description.slots()));
  contents_->tables = std::move(tables);
  contents_->description = std::move(description);
}

}  // namespace samebits
