#include "model.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

namespace samebits::test {
namespace {

bool is_below(long double a, long double b) {
  return a < b || (a == b && std::signbit(a) && !std::signbit(b));
}

// A long double has enough digits to round twice harmlessly for every type but double.
template <class Real>
Real arithmetic(action what, Real a, Real b) {
  if (what == action::mul) return a * b;
  return what == action::add ? a + b : a - b;
}

element_bits after_arithmetic(element_bits old, const step& next, dtype type) {
  if (!facts_of(type).is_float()) return arithmetic(next.what, old, next.operand);
  if (type != dtype::float64) {
    return encode(arithmetic(next.what, value_of(old, type), value_of(next.operand, type)), type);
  }
  return std::bit_cast<element_bits>(
      arithmetic(next.what, std::bit_cast<double>(old), std::bit_cast<double>(next.operand)));
}

element_bits after_unmasked(element_bits old, const step& next, dtype type) {
  const long double held = value_of(old, type);
  const long double operand = value_of(next.operand, type);
  switch (next.what) {
    case action::min:
      return std::isnan(operand) || is_below(operand, held) ? next.operand : old;
    case action::max:
      return std::isnan(operand) || is_below(held, operand) ? next.operand : old;
    case action::inc:
      return held >= operand ? 0 : old + 1;
    case action::dec:
      return held == 0 || held > operand ? next.operand : old - 1;
    case action::bit_and:
      return old & next.operand;
    case action::bit_or:
      return old | next.operand;
    case action::bit_xor:
      return old ^ next.operand;
    case action::exch:
      return next.operand;
    case action::cas:
      return old == next.expected ? next.operand : old;
    case action::update:
      return 5 * old + next.operand;
    case action::load:
      return old;
    default:
      return after_arithmetic(old, next, type);
  }
}

struct node {
  int surplus = 0;
  bool reached = false;
  bit_list successors;
};

}  // namespace

element_bits encode(long double value, dtype type) {
  if (facts_of(type).is_float()) return bits_of(value, type).value_or(0);
  return static_cast<element_bits>(static_cast<std::int64_t>(value)) & facts_of(type).all_ones();
}

element_bits after(element_bits old, const step& next, dtype type) {
  return after_unmasked(old, next, type) & facts_of(type).all_ones();
}

element_bits with_one_nan(element_bits bits, dtype type) {
  const type_facts& facts = facts_of(type);
  return facts.is_float() && (bits & ~facts.top_bit()) > facts.infinity() ? encode(NAN, type) : bits;
}

std::vector<action> actions_of(dtype type) {
  using enum action;
  if (facts_of(type).is_float()) return {add, sub, mul, min, max, exch, cas, update};
  return {add, sub, mul, min, max, exch, cas, update, inc, dec, bit_and, bit_or, bit_xor};
}

// Each step is an edge from the value it returned to the one it left. An order exists exactly when one path
// from the first value to the last takes every edge: when the degrees balance and all are reachable.
bool has_valid_order(const operation_trial& trial, const operation_outcome& outcome, int variable) {
  const auto name = [&](element_bits bits) { return with_one_nan(bits, trial.type); };
  std::unordered_map<element_bits, node> graph;
  ++graph[name(trial.variables[variable])].surplus;
  --graph[name(outcome.variables[variable])].surplus;
  for (std::size_t i = 0; i < trial.steps.size(); ++i) {
    if (trial.steps[i].variable != variable) continue;
    const element_bits left = name(after(outcome.returned[i], trial.steps[i], trial.type));
    ++graph[left].surplus;
    node& from = graph[name(outcome.returned[i])];
    --from.surplus;
    from.successors.push_back(left);
  }
  for (bit_list pending{name(trial.variables[variable])}; !pending.empty();) {
    node& current = graph[pending.back()];
    pending.pop_back();
    if (!current.reached) pending.insert(pending.end(), current.successors.begin(), current.successors.end());
    current.reached = true;
  }
  return std::ranges::all_of(
      graph, [](const auto& entry) { return entry.second.surplus == 0 && entry.second.reached; });
}

}  // namespace samebits::test
