#include "accumulator/contents.hpp"

#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/run_job.hpp"

namespace samebits::detail {
namespace {

// All the room is made before anything is added, so that a failure leaves every total as it was.
void merge_tables(std::span<growing_table> into, std::span<const growing_table> from) {
  // A histogram's counts stand for both its weights and their squares.
  const auto partner = [&](const growing_table& table) -> const growing_table& {
    return from[std::min<std::size_t>(&table - into.data(), from.size() - 1)];
  };
  for (growing_table& table : into) table.make_room(table.bounds_of(partner(table)));
  for (growing_table& table : into) table.merge(partner(table));
}

std::vector<growing_table> empty_tables(const context& where, const accumulator_description& description,
                                        bool weighted) {
  std::vector<growing_table> tables;
  for (const table_kind kind : description.table_kinds(weighted))
    tables.emplace_back(where, kind, description.slots());
  return tables;
}

}  // namespace

accumulator_contents::accumulator_contents(const context& where, accumulator_description description,
                                           std::vector<growing_table> tables)
    : where(where), description(std::move(description)), tables(std::move(tables)) {}

accumulator_contents::accumulator_contents(const context& where, const accumulator_description& description)
    : accumulator_contents(where, description, empty_tables(where, description, false)) {}

accumulator_contents accumulator_contents::copy() const {
  std::vector<growing_table> copies;
  for (const growing_table& table : tables) copies.push_back(table.copy());
  accumulator_contents same(where, description, std::move(copies));
  same.axes = axes;
  same.listed_edges = listed_edges;
  return same;
}

accumulator_contents accumulator_contents::copy_to(const context& other) const {
  where.wait();
  std::vector<growing_table> copies;
  for (const growing_table& table : tables) {
    const growing_table narrow = table.canonical();
    std::vector<std::byte> bytes(narrow.bytes());
    narrow.copy_to_host(bytes.data());
    copies.emplace_back(other, narrow.kind(), narrow.table().bins, narrow.table().window)
        .copy_from_host(bytes.data());
  }
  return {other, description, std::move(copies)};
}

std::vector<growing_table> accumulator_contents::counts_as_weights() const {
  std::vector<growing_table> weights = empty_tables(where, description, true);
  merge_tables(weights, tables);
  return weights;
}

void accumulator_contents::merge(const accumulator_contents& other) {
  if (this == &other) return merge(copy());
  // Another stream must have written its table before we read it, and may free it as soon as we return.
  const bool other_stream = &where._engine() != &other.where._engine();
  if (other_stream) {
    other.where.wait();
    where.wait();
  }
  if (other.weighted()) {
    merge_weights(other.tables);
  } else {
    merge_tables(tables, other.tables);
  }
  if (other_stream) where.wait();
}

void accumulator_contents::merge_weights(std::span<const growing_table> from) {
  std::vector<growing_table> weights = weighted() ? tables : counts_as_weights();
  // The copies share memory with `tables` until one grows, and replace them only if all goes well.
  merge_tables(weights, from);
  tables = std::move(weights);
}

void accumulator_contents::finish(std::span<const growing_table> from, const mutable_array_view& out,
                                  bool cropped) const {
  const reduction_spec& spec = weighted() ? spec_of(reduction::sum) : description.spec();
  const dtype type = weighted() ? dtype::float64 : description.term_type();
  // Without counts, an empty bin cannot be told from one that holds the identity of the values' type.
  if (spec.empty == empty_value::identity && out.type() != type) {
    throw type_error("an accumulator's " + std::string(spec.name) + " keeps the type " + text_of(type) +
                     ", so it cannot be stored as " + text_of(out.type()));
  }
  finish_table_task step{weighted() ? total_for(total_of::sum, type) : description.total(), from[0].table(),
                         finish_for(spec, type, out.type(), {.ddof = description.ddof})};
  if (cropped) {
    step.cropped_axes = description.shape.size();
    std::ranges::copy(description.shape, step.axis_bins);
  }
  call running(where, out);
  step.finish.fault = running.shared_fault();
  running.deliver(
      !is_float(out.type()) && spec.reaches != result_size::value, false, [&](std::byte* results) {
        step.finish.out.data = results;
        if (!spec.multiplies()) return running.for_each(out.size(), step);
        running.for_each(
            out.size(),
            finish_products_task{{from[0].table(), from[1].table()}, step.total.products, step.finish});
      });
  running.end();
}

}  // namespace samebits::detail
