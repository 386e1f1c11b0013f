// PTX as it is parsed. Every view points into the module's text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace samebits::ptx {

inline constexpr int none = -1;

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// What PTX calls a state space. An instruction that names none takes a generic address.
enum class space : std::uint8_t { generic, reg, param, local, shared, global, constant, texture };

// The space that a word such as "shared::cta" names, or generic if it names none.
space space_named(std::string_view word);

// The size of a type such as "f16x2", or 0 if the word is no type. A predicate counts as one bit.
int bits_of_type(std::string_view word);

struct variable {
  std::string_view name;
  space lives_in = space::generic;
  int element_bits = 0;
  std::uint64_t bytes = 0;
  std::uint64_t alignment = 1;
  // For `.reg .b32 %r<9>`, which declares %r0 to %r8.
  std::int64_t numbered = 0;
  bool is_extern = false;
  // The whole declaration, without its linkage or its semicolon.
  std::string_view text;
};

// A name that a function's body uses. Equal names in different scopes are different symbols.
struct symbol {
  enum class kind : std::uint8_t {
    // Declared in the body, or among the function's parameters.
    own_variable,
    label,
    // Such as %tid.x.
    special_register,
    // A variable or a function of the module.
    outer_name,
  };
  kind is = kind::outer_name;
  variable declared;
  // For a label, the statement that it is.
  int statement = none;

  bool is_register() const { return declared.lives_in == space::reg; }
};

// A name, a number, or a name plus a number.
struct element {
  std::string_view text;
  int symbol = none;
  std::int64_t number = 0;
};

struct operand {
  enum class kind : std::uint8_t {
    single,
    // `[element]`
    address,
    // `{a, b}`, `(a, b)` or `a|b`
    list,
    // Anything else. Its elements are the names in it.
    other,
  };
  kind is = kind::single;
  std::string_view text;
  std::vector<element> elements;
};

struct source_place {
  int file = 0;
  int line = 0;
  // The place from which this code was inlined.
  int caller = none;
};

struct statement {
  enum class kind : std::uint8_t { instruction, label, other };
  kind is = kind::other;
  std::string_view text;
  int line = 0;
  int place = none;

  std::string_view opcode;
  std::vector<std::string_view> modifiers;
  // For `.branchtargets`, one list of the labels.
  std::vector<operand> operands;
  // The predicate of `@p` or `@!p`.
  element predicate;
  bool is_negated = false;

  bool has(std::string_view modifier) const {
    return std::ranges::find(modifiers, modifier) != modifiers.end();
  }
  bool has_any(std::initializer_list<std::string_view> some) const {
    return std::ranges::any_of(some, [&](std::string_view modifier) { return has(modifier); });
  }
  bool is_predicated() const { return predicate.symbol != none; }
};

struct function {
  std::string_view name;
  bool is_kernel = false;
  bool has_body = false;
  // Symbols, in their order.
  std::vector<int> results;
  std::vector<int> parameters;
  // Such as `.maxntid 256, 1, 1`.
  std::vector<std::string_view> directives;
  std::vector<statement> body;
  std::vector<symbol> symbols;
  std::vector<source_place> places;
};

}  // namespace samebits::ptx
