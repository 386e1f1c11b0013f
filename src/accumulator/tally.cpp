#include "accumulator/tally.hpp"

#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/operation.hpp"

namespace samebits::detail {
namespace {

// All the room is made before anything is added, so that a failure leaves every total as it was.
void merge_tables(std::span<totals> into, std::span<const totals> from, const bin_mapping& mapping) {
  const auto source = [&](const totals& table) -> const totals& {
    return &table == into.data() ? from.front() : from.back();
  };
  for (totals& table : into) table.make_room(table.bounds_of(source(table)));
  for (totals& table : into) table.absorb(source(table), mapping);
}

std::vector<totals> empty_tables(const context& where, const tally_description& description, bool weighted) {
  std::vector<totals> tables;
  for (const table_kind kind : description.table_kinds(weighted))
    tables.emplace_back(where, kind, description.slots());
  return tables;
}

}  // namespace

tally::tally(const context& where, tally_description description, std::vector<totals> tables)
    : where(where), description(std::move(description)), tables(std::move(tables)) {}

tally::tally(const context& where, const tally_description& description)
    : tally(where, description, empty_tables(where, description, false)) {}

tally tally::copy() const {
  std::vector<totals> copies;
  for (const totals& table : tables) copies.push_back(table.resized(table.table().bins));
  return {where, description, std::move(copies)};
}

tally tally::copy_to(const context& other) const {
  where.wait();
  std::vector<totals> copies;
  for (const totals& table : tables) {
    const totals narrow = table.canonical();
    std::vector<std::byte> bytes(narrow.bytes());
    narrow.copy_to_host(bytes.data());
    copies.emplace_back(other, narrow.kind(), narrow.table().bins, narrow.table().window)
        .copy_from_host(bytes.data());
  }
  return {other, description, std::move(copies)};
}

std::vector<totals> tally::counts_as_weights() const {
  std::vector<totals> weights = empty_tables(where, description, true);
  merge_tables(weights, tables, {description.slots()});
  return weights;
}

void tally::merge(const tally& other, const bin_mapping& mapping) {
  if (this == &other) return merge(copy(), mapping);
  // Another stream must have written its table before we read it, and may free it as soon as we return.
  const bool other_stream = &where._engine() != &other.where._engine();
  if (other_stream) {
    other.where.wait();
    where.wait();
  }
  if (other.weighted()) {
    merge_weights(other.tables);
  } else {
    merge_tables(tables, other.tables, mapping);
  }
  if (other_stream) where.wait();
}

void tally::merge_weights(std::span<const totals> from) {
  std::vector<totals> weights = weighted() ? tables : counts_as_weights();
  // The copies share memory with `tables` until one grows, and replace them only if all goes well.
  merge_tables(weights, from, {description.slots()});
  tables = std::move(weights);
}

void tally::finish(const totals& from, const mutable_array_view& out, bool cropped) const {
  const table_kind kind = from.kind();
  const reduction reduce = weighted() ? reduction::sum : description.reduce;
  const dtype type = weighted() ? dtype::float64 : description.type;
  if (kind.is_fold() && out.type() != type) {
    throw type_error("an accumulator's " + std::string(name_of(reduce)) + " keeps the type " + text_of(type) +
                     ", so it cannot be stored as " + text_of(out.type()));
  }
  check_result_type(reduce, type, out.type());

  call running(where, out);
  finish_table_task step{from.table(),
                         scale_of(kind.bins_of).unit_exponent,
                         make_fold_code(reduce, type),
                         {.reduce = reduce, .value_type = type, .type = out.type()}};
  if (cropped) {
    step.cropped_axes = description.shape.size();
    std::ranges::copy(description.shape, step.axis_bins);
  }
  const column target = line_of(out);
  const bool staged = !target.dense || (!is_float(out.type()) && !kind.is_fold());
  const mutable_array_view results =
      staged ? mutable_array_view(running.scratch(std::max<int64_t>(out.size(), 1) * size_of(out.type())),
                                  out.type(), {out.size()})
             : out;
  step.result.out = static_cast<std::byte*>(results.data());
  step.result.fault = running.shared_fault();
  running.for_each(out.size(), step);
  if (staged) running.for_each(out.size(), copy_task{line_of(results), target, step.result.fault});
  running.end();
}

}  // namespace samebits::detail
