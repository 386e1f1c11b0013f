#include "ptx/addresses.hpp"

#include <numeric>

namespace samebits::ptx {
namespace {

// Beyond this a constant says nothing about fields, and products of constants could wrap.
constexpr std::int64_t largest_constant = std::int64_t{1} << 30;

const address_form any_integer{.is_known = true, .stride = 1};
const address_form anything{.is_known = true, .may_be_anything = true, .stride = 1};

address_form bounded(address_form form) {
  if (form.offset > largest_constant || form.offset < -largest_constant) {
    form.offset = 0;
    form.stride = 1;
  }
  if (form.stride > largest_constant) form.stride = 1;
  return form;
}

address_form constant(std::int64_t number) { return bounded({.is_known = true, .offset = number}); }

address_form without_fields(address_form form) {
  form.stride = 1;
  return form;
}

void add_origins(address_form& to, const address_form& from) {
  to.may_be_anything |= from.may_be_anything;
  for (const int one : from.origins) {
    if (std::ranges::find(to.origins, one) == to.origins.end()) to.origins.push_back(one);
  }
}

address_form either(address_form a, const address_form& b) {
  if (!a.is_known || !b.is_known) return b.is_known ? b : a;
  if (a.may_be_pointer() != b.may_be_pointer()) {
    // A constant beside a pointer is null. Any other integer is a pointer whose origin was lost.
    address_form pointer = a.may_be_pointer() ? a : b;
    pointer.may_be_anything |= !(a.may_be_pointer() ? b : a).is_constant();
    return pointer;
  }
  a.stride =
      std::gcd(std::gcd(a.stride, b.stride), static_cast<std::uint64_t>(std::abs(a.offset - b.offset)));
  add_origins(a, b);
  return a;
}

address_form sum(address_form a, const address_form& b) {
  if (!a.is_known || !b.is_known) return {};
  // One of two pointers is really a number of bytes.
  a.stride = a.may_be_pointer() && b.may_be_pointer() ? 1 : std::gcd(a.stride, b.stride);
  a.offset += b.offset;
  add_origins(a, b);
  return bounded(a);
}

// Nobody multiplies a pointer, so a product has no origin.
address_form product(address_form a, address_form b) {
  if (!a.is_known || !b.is_known) return {};
  if (a.may_be_pointer()) a = any_integer;
  if (b.may_be_pointer()) b = any_integer;
  const std::uint64_t stride =
      std::gcd(a.stride * b.stride, std::gcd(a.stride * std::abs(b.offset), b.stride * std::abs(a.offset)));
  return bounded({.is_known = true, .stride = stride, .offset = a.offset * b.offset});
}

address_form negative(address_form form) {
  form.offset = -form.offset;
  return form.may_be_pointer() ? without_fields(form) : form;
}

// Compilers write `or` for an add that cannot carry.
address_form bitwise_or(const address_form& a, const address_form& b) {
  const auto low_bits = a.stride | static_cast<std::uint64_t>(a.offset);
  const bool is_add = !a.may_be_pointer() && b.is_constant() && b.offset >= 0 &&
                      static_cast<std::uint64_t>(b.offset) < (low_bits & (0 - low_bits));
  return is_add ? sum(a, b) : without_fields(sum(a, b));
}

address_form bitwise_and(const address_form& a, const address_form& b) {
  address_form result = without_fields(sum(a, b));
  result.offset = a.may_be_pointer() ? a.offset : 0;
  if (!result.may_be_pointer() && b.is_constant() && b.offset != 0) result.stride = b.offset & -b.offset;
  return result;
}

bool is_float(std::string_view type) { return type.starts_with('f') || type.starts_with("bf"); }

}  // namespace

addresses::addresses(const program& code)
    : code_(code), forms_(code.value_count()), is_drivers_(code.size()) {
  std::vector<int> pending(code.size());
  std::iota(pending.rbegin(), pending.rend(), 0);
  while (!pending.empty()) {
    const int at = pending.back();
    pending.pop_back();
    const step& one = code[at];
    for (const auto& [to, from] : one.copies)
      merge(to, from == none ? any_integer : address_form(forms_[from]), pending);
    const bool is_lane_by_lane =
        has_result(*one.code) && one.code->operands[0].elements.size() == one.writes.size();
    for (std::size_t lane = 0; lane < one.writes.size(); ++lane) {
      merge(one.writes[lane], is_lane_by_lane ? result_of(at, lane) : anything, pending);
    }
  }
  const bool shared_is_generic =
      !code.steps_where([&](int at) {
             const statement& one = *code[at].code;
             return one.opcode == "cvta" && !one.has("to") && space_of(one) == space::shared;
           })
           .empty();
  for (int at = 0; at < code.size(); ++at) {
    for (const memory_operand& place : memory_operands(*code[at].code))
      add_access(at, place, shared_is_generic);
  }
}

void addresses::merge(int value, const address_form& form, std::vector<int>& pending) {
  address_form merged = either(forms_[value], form);
  if (merged == forms_[value]) return;
  forms_[value] = std::move(merged);
  pending.insert(pending.end(), code_.readers(value).begin(), code_.readers(value).end());
}

address_form addresses::at_origin(const origin& where) {
  const auto found = std::ranges::find(origins_, where) - origins_.begin();
  if (found == std::ssize(origins_)) origins_.push_back(where);
  return {.is_known = true, .origins = {static_cast<int>(found)}};
}

address_form addresses::form_of(int at, const element& name) {
  if (name.symbol == none) return constant(name.number);
  const symbol& named = code_.symbol_of(at, name);
  if (named.is_register()) return sum(forms_[code_.value_of(at, name)], constant(name.number));
  if (named.is == symbol::kind::special_register) {
    return name.text.starts_with("%envreg") ? at_origin({origin::kind::driver}) : any_integer;
  }
  const variable* const declared =
      named.is == symbol::kind::outer_name ? code_.source().find_variable(name.text) : &named.declared;
  if (declared == nullptr) return anything;
  origin where{origin::kind::unwritable_by_adds};
  if (declared->lives_in == space::global) {
    where = {origin::kind::global_variable, none, 0, declared->name};
  } else if (declared->lives_in == space::shared) {
    where = declared->is_extern ? origin{origin::kind::dynamic_shared}
                                : origin{origin::kind::shared_variable, none, 0, declared->name};
  } else if (const std::vector<int>& all = code_.kernel().parameters; code_[at].frame == 0) {
    const auto index = std::ranges::find(all, name.symbol) - all.begin();
    if (index < std::ssize(all)) where = {origin::kind::parameter, static_cast<int>(index)};
  }
  return sum(at_origin(where), constant(name.number));
}

address_form addresses::form_of(int at, std::size_t operand) {
  const std::vector<ptx::operand>& all = code_[at].code->operands;
  const bool is_plain = operand < all.size() && (all[operand].is == operand::kind::single ||
                                                 all[operand].is == operand::kind::address);
  return is_plain ? form_of(at, all[operand].elements[0]) : anything;
}

address_form addresses::loaded(int at, std::size_t lane) {
  const statement& one = *code_[at].code;
  if (is_float(type_of(one)) || bits_of_type(type_of(one)) < 64) return any_integer;
  const address_form from = form_of(at, 1);
  if (!from.is_known) return {};
  if (from.may_be_anything || from.origins.size() != 1 || from.stride != 0) return anything;
  const origin base = origins_[from.origins[0]];
  if (base.is != origin::kind::parameter || bits_of_type(type_of(one)) != 64) return anything;
  return at_origin(
      {origin::kind::argument, base.parameter, from.offset + 8 * static_cast<std::int64_t>(lane)});
}

address_form addresses::result_of(int at, std::size_t lane) {
  const statement& one = *code_[at].code;
  const std::string_view opcode = one.opcode;
  const auto in = [&](std::size_t operand) { return form_of(at, operand); };
  if (opcode == "ld" || opcode == "ldu") return loaded(at, lane);
  const int bits = code_.symbol_of(at, one.operands[0].elements[lane]).declared.element_bits;
  if (bits < 32 || std::ranges::any_of(one.modifiers, [](std::string_view word) {
        return bits_of_type(word) != 0 && is_float(word);
      })) {
    return any_integer;
  }
  const address_form& unknown = bits >= 64 ? anything : any_integer;

  // A grid's barrier puts its address together from two special registers.
  if (opcode == "bfi" || opcode == "shl" || opcode == "mov") {
    for (const int value : code_[at].reads) {
      const std::vector<int>& from = forms_[value].origins;
      if (from.size() == 1 && origins_[from[0]].is == origin::kind::driver)
        return without_fields(forms_[value]);
      if (!forms_[value].is_known) return {};
    }
  }
  if (one.operands[0].is != operand::kind::single) return unknown;
  if (opcode == "mov" || opcode == "cvta") return in(1);
  if (opcode == "cvt") return one.has_any({"sat", "u8", "s8", "u16", "s16"}) ? any_integer : in(1);
  if (one.has_any({"sat", "hi", "cc"})) return bits >= 64 && one.has("cc") ? anything : any_integer;
  if (opcode == "add") return sum(in(1), in(2));
  if (opcode == "sub") return sum(in(1), negative(in(2)));
  if (opcode == "neg") return negative(in(1));
  if (opcode == "mul") return product(in(1), in(2));
  if (opcode == "mad") return sum(product(in(1), in(2)), in(3));
  if (opcode == "shl") {
    const address_form places = in(2);
    if (!places.is_known) return {};
    // A shift by half the width is how a pointer is put together from its halves.
    if (places.is_constant() && places.offset == 32 && !one.has("b32"))
      return in(1).is_known ? anything : address_form{};
    const bool is_small = places.is_constant() && places.offset >= 0 && places.offset < 30;
    return product(in(1), is_small ? constant(std::int64_t{1} << places.offset) : any_integer);
  }
  if (opcode == "or") return bitwise_or(in(1), in(2));
  if (opcode == "and") return bitwise_and(in(1), in(2));
  if (opcode == "xor") return without_fields(sum(in(1), in(2)));
  if (is_one_of(opcode, {"selp", "min", "max"})) return either(in(1), in(2));
  if (opcode == "mapa") return anything;
  return is_one_of(opcode, {"shr", "div", "rem", "abs", "not", "bfe"}) ? any_integer : unknown;
}

void addresses::add_access(int at, const memory_operand& place, bool shared_is_generic) {
  access found{place, at, place.operand == none ? anything : form_of(at, place.operand)};
  const auto has = [&](auto holds) {
    return std::ranges::any_of(found.form.origins, [&](int one) { return holds(origins_[one]); });
  };
  if (!found.form.may_be_anything && has([](const origin& one) { return one.is == origin::kind::driver; })) {
    is_drivers_[at] = true;
    return;
  }
  const bool is_private = place.in == space::generic &&
                          has([](const origin& one) { return !one.is_global() && !one.is_shared(); });
  std::erase_if(found.form.origins, [&](int one) {
    return !(origins_[one].is_global() && place.in != space::shared) &&
           !(origins_[one].is_shared() && place.in != space::global);
  });
  if (found.form.origins.empty() && !is_private) found.form = anything;
  const bool is_lost = found.form.may_be_anything;
  found.may_be_global = place.in != space::shared && (is_lost || has(std::mem_fn(&origin::is_global)));
  found.may_be_shared = place.in == space::shared ||
                        (is_lost && place.in == space::generic && shared_is_generic) ||
                        has(std::mem_fn(&origin::is_shared));
  if (found.may_be_global || found.may_be_shared) accesses_.push_back(std::move(found));
}

}  // namespace samebits::ptx
