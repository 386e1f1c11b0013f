#include "accumulator/state.hpp"

#include "accumulator/checksum.hpp"
#include "accumulator/file_format.hpp"
#include "accumulator/possible_totals.hpp"
#include "accumulator/upload.hpp"
#include "api/checks.hpp"

namespace samebits::detail {
namespace {

// Under a maximum, a number and its negation give the greatest and the least that any party had.
struct number_range {
  int64_t negated_least;
  int64_t greatest;

  static number_range of(int64_t number) { return {-number, number}; }
  bool operator==(const number_range&) const = default;
};

// The limbs of a table whose totals are all zero, which any other range outweighs.
constexpr number_range no_limbs{-1024, 0};

struct layout_fields {
  number_range kind;
  number_range reduce;
  number_range type;
  number_range slots;
  number_range digest;
  // The first limb and the end of each table's window.
  std::array<number_range, 2> limbs{no_limbs, no_limbs};
  int64_t weighted = 0;
  int64_t spare = 0;
};

// The numbers before a state's planes. They are reduced with it.
struct state_header {
  // How many states were added up.
  int64_t parties = 1;
  // A checksum of the agreed layout.
  number_range digest;
  // The greatest count / 2^31, whose sum shows whether counts can have wrapped.
  int64_t scaled_count = 0;
};

constexpr int64_t header_length = sizeof(state_header) / sizeof(int64_t);
constexpr int count_scale_bits = 31;

layout_fields fields_for(const accumulator_description& description) {
  return {number_range::of(description.is_histogram() ? 1 : 0),
          number_range::of(static_cast<int>(description.reduce)),
          number_range::of(static_cast<int>(description.type)), number_range::of(description.slots()),
          number_range::of(digest_of(description))};
}

number_range limbs_in_use(const table_survey& found) {
  const limb_window window = window_in_use(found);
  return found.top_bit == 0 ? no_limbs : number_range{-window.first, window.end()};
}

// What an agreed layout means for one accumulator.
struct state_plan {
  std::vector<table_kind> kinds;
  std::vector<limb_window> windows;
  // Where each table's planes start, and at the end, the state's length.
  std::vector<int64_t> offsets{header_length};
  int64_t digest = 0;
};

value_error foreign_layout() {
  return value_error(
      "the layout does not cover this accumulator; pass the element-wise maximum of every "
      "party's layout(), taken after its last batch");
}

state_plan plan_for(const accumulator_description& description, const state_layout& agreed) {
  const auto fields = bit_cast<layout_fields>(agreed);
  const layout_fields own = fields_for(description);
  const auto require_agreement = [&](number_range layout_fields::*field, const std::string& what) {
    if (fields.*field != own.*field) throw value_error("the accumulators to be combined differ in " + what);
  };
  require_agreement(&layout_fields::kind, "kind: some are histograms and some are not");
  require_agreement(&layout_fields::reduce,
                    "operation; this one keeps a " + std::string(name_of(description.reduce)));
  require_agreement(&layout_fields::type, "type; this one takes " + text_of(description.type));
  const std::string shape = "; this one has shape " + text_of(description.shape);
  require_agreement(&layout_fields::slots, "shape" + shape);
  const char* const rest = description.is_histogram()             ? "edges"
                           : is_spread(description.spec().finish) ? "ddof"
                                                                  : "weights";
  require_agreement(&layout_fields::digest, "shape or " + (rest + shape));

  state_plan plan{description.table_kinds(description.is_histogram() && fields.weighted != 0)};
  plan.digest = crc32(std::as_bytes(std::span(agreed)));
  for (const table_kind kind : plan.kinds) {
    const number_range limbs = fields.limbs[plan.windows.size()];
    limb_window window;
    if (kind.is_sum() && limbs != no_limbs) {
      if (limbs.greatest < 1 || limbs.greatest > scale_of(kind).limb_limit() || limbs.negated_least > 0 ||
          limbs.negated_least <= -limbs.greatest) {
        throw foreign_layout();
      }
      window = {static_cast<int>(-limbs.negated_least),
                static_cast<int>(limbs.greatest + limbs.negated_least)};
    }
    plan.windows.push_back(window);
    const int planes = 1 + (kind.counted ? 1 : 0) + window.count;
    plan.offsets.push_back(plan.offsets.back() + planes * description.slots());
  }
  return plan;
}

void check_header(const state_header& header, const state_plan& plan) {
  const int64_t most_parties = plan.kinds.front().is_fold() ? 1 : (int64_t{1} << flag_field_bits) - 1;
  if (header.parties < 1 || header.parties > most_parties ||
      header.digest != number_range::of(header.parties * plan.digest)) {
    throw value_error(std::string("the state is not the element-wise ") +
                      (most_parties == 1 ? "maximum of states" : "sum of fewer than 2^21 states") +
                      " that were all made with this layout");
  }
  if (header.scaled_count > static_cast<int64_t>(max_terms >> count_scale_bits)) throw too_many_terms();
}

}  // namespace

state_layout layout_of(const accumulator_contents& contents) {
  contents.where.wait();
  layout_fields fields = fields_for(contents.description);
  fields.weighted = contents.weighted() ? 1 : 0;
  if (contents.description.is_histogram() && !contents.weighted()) {
    // Another party may have weights. These counts are then sums like its own.
    const uint64_t greatest = contents.tables.front().survey().greatest_count;
    const limb_window window =
        bounds_of_counts(greatest).shifted(-scale_of(total_kind::float64_sum).unit_exponent).window();
    if (greatest != 0) fields.limbs.fill({-window.first, window.end()});
  } else {
    for (std::size_t at = 0; at < contents.tables.size(); ++at)
      fields.limbs[at] = limbs_in_use(contents.tables[at].survey());
  }
  return bit_cast<state_layout>(fields);
}

buffer state_of(const accumulator_contents& contents, const state_layout& agreed) {
  contents.where.wait();
  const state_plan plan = plan_for(contents.description, agreed);
  if (plan.kinds.size() < contents.tables.size()) throw foreign_layout();
  const std::vector<growing_table> tables =
      plan.kinds.size() > contents.tables.size() ? contents.counts_as_weights() : contents.tables;

  buffer state(contents.where, dtype::int64, {plan.offsets.back()});
  auto* const numbers = static_cast<int64_t*>(state.data());
  state_header header{.digest = number_range::of(plan.digest)};
  const call running(contents.where);
  for (std::size_t at = 0; at < tables.size(); ++at) {
    const table_survey found = tables[at].survey();
    if (found.top_bit != 0 && !covers(plan.windows[at], window_in_use(found))) throw foreign_layout();
    header.scaled_count =
        std::max(header.scaled_count, static_cast<int64_t>(found.greatest_count >> count_scale_bits));
    const bin_table& table = tables[at].table();
    running.for_each(table.bins,
                     table_state_task{table, numbers + plan.offsets[at], plan.windows[at], false});
  }
  contents.where._engine().copy_from_host(numbers, &header, sizeof(header));
  contents.where.wait();
  return state;
}

std::vector<growing_table> tables_from_state(const accumulator_contents& contents, const array_view& state,
                                             const state_layout& agreed) {
  const context& where = contents.where;
  where.wait();
  const state_plan plan = plan_for(contents.description, agreed);
  if (state.type() != dtype::int64) throw type_error("state must be int64, not " + text_of(state.type()));
  require_shape(state, "state", {plan.offsets.back()});
  call running(where);
  const array_view dense = running.admit_packed(on_device(running, state, "state"), "state");
  // The step only reads it, in this direction.
  auto* const numbers = static_cast<int64_t*>(const_cast<void*>(dense.data()));

  state_header header{};
  where._engine().copy_to_host(&header, numbers, sizeof(header));
  check_header(header, plan);
  std::vector<growing_table> tables;
  for (std::size_t at = 0; at < plan.kinds.size(); ++at) {
    const limb_window window = plan.windows[at];
    growing_table wide(where, plan.kinds[at], contents.description.slots(), {window.first, window.count + 2});
    const bin_table& table = wide.table();
    running.for_each(table.bins, table_state_task{table, numbers + plan.offsets[at], window, true});
    wide.find_bounds();
    tables.push_back(wide.canonical());
  }
  where.wait();
  // Any state gives a sum or a mean of some kind, but a wrong one could give a negative variance.
  if (const accumulator_description& description = contents.description;
      is_spread(description.spec().finish)) {
    const accumulator_contents found(where, description, tables);
    require_possible_totals(description, where.is_cuda() ? found.copy_to(context::cpu()).tables : tables);
  }
  return tables;
}

}  // namespace samebits::detail
