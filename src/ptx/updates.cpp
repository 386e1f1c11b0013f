#include "ptx/updates.hpp"

namespace samebits::ptx {
namespace {

// The most loads that are watched for one store. Each holds registers until the store.
constexpr std::size_t most_sure_loads = 8;
constexpr std::size_t most_other_loads = 2;

// How likely a load is to have a store's address. Running decides, so this only picks what to watch.
enum class likeness : std::uint8_t { same_register, same_origin, same_field, unrelated };

struct candidate {
  likeness rank;
  plain_update update;
};

bool is_plain(const program& code, const access& one, std::string_view opcode) {
  const statement& instruction = *code[one.step].code;
  if (instruction.opcode != opcode || one.bytes == 0 || instruction.operands.size() < 2) return false;
  const operand& values = instruction.operands[1 - one.operand];
  return one.operand == (opcode == "ld") && std::ssize(values.elements) == lanes_of(instruction) &&
         values.is != operand::kind::other && !instruction.has_any({"acquire", "release", "mmio", "async"}) &&
         std::ranges::none_of(values.elements, [](const element& value) { return value.text == "_"; });
}

bool may_share_origin(const access& a, const access& b) {
  return a.form.may_be_anything || b.form.may_be_anything ||
         std::ranges::find_first_of(a.form.origins, b.form.origins) != a.form.origins.end();
}

candidate compare(const program& code, const access& load, const access& store) {
  candidate found{likeness::unrelated, {&load, &store}};
  if (code[load.step].frame != code[store.step].frame) return found;
  if (!(load.may_be_global && store.may_be_global) && !(load.may_be_shared && store.may_be_shared))
    return found;
  const element& from = code[load.step].code->operands[1].elements[0];
  const element& to = code[store.step].code->operands[0].elements[0];
  const bool is_same_register = from.symbol == to.symbol;
  const auto distance = static_cast<std::int64_t>(
      is_same_register ? static_cast<std::uint64_t>(to.number) - static_cast<std::uint64_t>(from.number)
                       : store.form.offset - load.form.offset);
  const bool overlaps = distance < load.bytes && distance > -std::int64_t{store.bytes} &&
                        distance % std::min(load.bytes, store.bytes) == 0;
  const bool is_related = may_share_origin(load, store);
  if (overlaps) {
    found.rank = is_same_register ? likeness::same_register
                 : is_related     ? likeness::same_origin
                                  : likeness::same_field;
    found.update.distance = distance;
  } else if (is_related && !is_same_register && load.bytes == store.bytes) {
    found.rank = likeness::same_field;
  }
  return found;
}

bool keeps_a_value(const statement& one) {
  return is_one_of(one.opcode, {"mov", "cvt", "min", "max", "or", "and", "selp", "setp", "prmt"});
}

// What a load's value leads to.
struct influence {
  flags values;
  // Those that come through arithmetic, and through float arithmetic.
  flags changed;
  flags summed;
  // The steps that it may switch on or off.
  flags decided;
  flags later;

  influence(const program& code, int load)
      : values(code.computed_from(code[load].writes)), later(code.after({&load, 1})) {
    std::vector<int> changes;
    std::vector<int> sums;
    std::vector<int> branches;
    std::vector<int> predicated;
    for (const int at :
         code.steps_where([&](int at) { return later[at] && any_in(values, code[at].reads); })) {
      const statement& one = *code[at].code;
      if (one.is_predicated() && code.value_of(at, one.predicate) != none &&
          values[code.value_of(at, one.predicate)]) {
        (one.opcode == "bra" ? branches : predicated).push_back(at);
      }
      if (!memory_operands(one).empty()) continue;
      if (!keeps_a_value(one)) changes.insert(changes.end(), code[at].writes.begin(), code[at].writes.end());
      if (is_float_arithmetic(one)) sums.insert(sums.end(), code[at].writes.begin(), code[at].writes.end());
    }
    changed = code.computed_from(changes, [&](int at) { return code[at].code->opcode != "setp"; });
    summed = code.computed_from(sums);
    decided = code.after(branches);
    for (const int at : predicated) decided[at] = true;
  }
};

void keep_best(std::vector<candidate>& all, std::vector<plain_update>& kept) {
  // Among equals, the nearest load before the store comes first.
  std::ranges::sort(all, {}, [](const candidate& one) {
    return std::pair(one.rank, static_cast<unsigned>(one.update.store->step - one.update.load->step));
  });
  for (std::size_t at = 0; at < all.size() && all[at].rank == all[0].rank; ++at) {
    if (at < (all[0].rank == likeness::same_register ? most_sure_loads : most_other_loads))
      kept.push_back(all[at].update);
  }
}

}  // namespace

std::vector<plain_update> plain_updates(const program& code, const addresses& memory) {
  std::vector<const access*> stores;
  for (const access& one : memory.accesses()) {
    if (is_plain(code, one, "st")) stores.push_back(&one);
  }
  std::vector<std::vector<candidate>> candidates(stores.size());
  for (const access& load : memory.accesses()) {
    if (!is_plain(code, load, "ld")) continue;
    std::optional<influence> reach;
    for (std::size_t each = 0; each < stores.size(); ++each) {
      candidate found = compare(code, load, *stores[each]);
      if (found.rank == likeness::unrelated) continue;
      if (!reach) reach.emplace(code, load.step);
      const int store = stores[each]->step;
      const std::vector<int> stored = code.values_of(store, code[store].code->operands[1]);
      const bool is_decided = reach->decided[store] && found.rank != likeness::same_field;
      if (!reach->later[store] || !(any_in(reach->values, stored) || is_decided)) continue;
      found.update.is_idempotent = !any_in(reach->changed, stored);
      found.update.adds_floats = any_in(reach->summed, stored) && found.rank != likeness::same_field;
      candidates[each].push_back(found);
    }
  }
  std::vector<plain_update> kept;
  for (std::vector<candidate>& all : candidates) keep_best(all, kept);
  return kept;
}

relayed_updates find_relayed_updates(const program& code, const addresses& memory) {
  std::vector<int> given;
  std::vector<int> taken;
  for (const access& one : memory.accesses()) {
    const step& own = code[one.step];
    // With these, blocks may take turns.
    if (one.may_be_global && is_strong(*own.code)) return {};
    if (one.in != space::shared) continue;
    if (one.writes) given.insert(given.end(), own.reads.begin(), own.reads.end());
    taken.insert(taken.end(), own.writes.begin(), own.writes.end());
  }
  const std::vector<int> sources = code.slice(given);
  const flags relayed = code.computed_from(taken);
  const auto is_watchable = [&](const access& one, std::string_view opcode) {
    return one.in == space::global && is_plain(code, one, opcode) && code[one.step].frame == 0 &&
           !code[one.step].is_in_loop;
  };

  relayed_updates found;
  for (const access& one : memory.accesses()) {
    if (is_watchable(one, "ld") && !is_read_only(*code[one.step].code) &&
        std::ranges::find(sources, one.step) != sources.end())
      found.loads.push_back(&one);
  }
  std::vector<int> store_steps;
  for (const access& one : memory.accesses()) {
    if (!one.writes || !one.may_be_global ||
        std::ranges::none_of(found.loads, [&](const access* load) { return may_share_origin(*load, one); }))
      continue;
    // Any other write of the block's own could explain a change.
    if (!is_watchable(one, "st") ||
        !any_in(relayed, code.values_of(one.step, code[one.step].code->operands[1])))
      return {};
    found.stores.push_back(&one);
    store_steps.push_back(one.step);
  }
  const flags stored = code.after(store_steps);
  const std::vector<int> barriers = code.steps_where(
      [&](int at) { return stored[at] && synchronization_of(*code[at].code) != synchronization::none; });
  const bool take_turns =
      any_in(code.after(barriers), store_steps) ||
      !code.steps_where([&](int at) { return memory.is_drivers(at) || code[at].code->has("cluster"); })
           .empty();
  return found.stores.empty() || take_turns ? relayed_updates{} : found;
}

}  // namespace samebits::ptx
