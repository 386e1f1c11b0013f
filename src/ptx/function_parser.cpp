#include "ptx/function_parser.hpp"

#include <array>
#include <map>
#include <span>
#include <unordered_map>

#include "ptx/declarations.hpp"

namespace samebits::ptx {
namespace {

using tokens_view = std::span<const token>;

int nesting_step(const token& one) {
  if (one.kind != token_kind::punctuation) return 0;
  return is_one_of(one.text, {"{", "[", "("}) - is_one_of(one.text, {"}", "]", ")"});
}

std::vector<tokens_view> split_at(tokens_view tokens, std::string_view separator) {
  std::vector<tokens_view> pieces;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    depth += nesting_step(tokens[at]);
    if (depth != 0 || !tokens[at].is(separator)) continue;
    pieces.push_back(tokens.subspan(start, at - start));
    start = at + 1;
  }
  if (!tokens.empty()) pieces.push_back(tokens.subspan(start));
  return pieces;
}

// Reads a name, a number, or a name with numbers added. Until names are resolved, `text` is the name alone.
bool read_element(tokens_view tokens, element& read) {
  if (!tokens.empty() && tokens[0].is("!")) tokens = tokens.subspan(1);
  if (tokens.empty()) return false;
  const bool has_name = tokens[0].kind == token_kind::word;
  read = {has_name ? tokens[0].text : spanning(tokens.front(), tokens.back())};
  bool is_negative = false;
  for (const token& next : tokens.subspan(has_name)) {
    std::int64_t number = 0;
    if (next.kind == token_kind::number && read_integer(next.text, number)) {
      const auto bits = static_cast<std::uint64_t>(number);
      read.number = static_cast<std::int64_t>(static_cast<std::uint64_t>(read.number) +
                                              (is_negative ? 0 - bits : bits));
      is_negative = false;
    } else if (next.is("-")) {
      is_negative = !is_negative;
    } else if (!next.is("+")) {
      return false;
    }
  }
  return true;
}

operand read_operand(tokens_view tokens) {
  operand read{operand::kind::single, spanning(tokens.front(), tokens.back())};
  std::vector<tokens_view> pieces = split_at(tokens, "|");
  if (nesting_step(tokens.front()) == 1 && nesting_step(tokens.back()) == -1 && pieces.size() == 1) {
    read.is = tokens[0].is("[") ? operand::kind::address : operand::kind::list;
    pieces = split_at(tokens.subspan(1, tokens.size() - 2), ",");
  } else if (pieces.size() > 1) {
    read.is = operand::kind::list;
  }
  const bool is_plain = std::ranges::all_of(
      pieces, [&](tokens_view piece) { return read_element(piece, read.elements.emplace_back()); });
  if (is_plain && (read.is != operand::kind::address || pieces.size() == 1)) return read;

  read.is = operand::kind::other;
  read.elements.clear();
  for (const token& one : tokens) {
    if (one.kind == token_kind::word && !one.text.starts_with('.')) read.elements.push_back({one.text});
  }
  return read;
}

class function_parser {
 public:
  function_parser(std::string_view text, int first_line) : tokens_(text, first_line) {}

  function parse() && {
    parsed_.is_kernel = tokens_.take().is(".entry");
    if (tokens_.peek().is("(")) parsed_.results = read_parameters();
    parsed_.name = tokens_.take(token_kind::word).text;
    if (tokens_.peek().is("(")) parsed_.parameters = read_parameters();
    while (tokens_.peek().text.starts_with('.')) read_directive();
    parsed_.has_body = tokens_.take_if("{");
    if (parsed_.has_body) read_body();
    // A label may be used before it stands, so names are resolved last.
    for (std::size_t at = 0; at < parsed_.body.size(); ++at)
      resolve(parsed_.body[at], scope_of_statement_[at]);
    return std::move(parsed_);
  }

 private:
  struct scope {
    int outer = none;
    std::unordered_map<std::string_view, int> symbols;
    std::vector<variable> numbered;
  };

  int declare(int in_scope, const symbol& declared) {
    parsed_.symbols.push_back(declared);
    return scopes_[in_scope].symbols[declared.declared.name] = static_cast<int>(parsed_.symbols.size()) - 1;
  }

  std::vector<int> read_parameters() {
    std::vector<int> symbols;
    tokens_.expect("(");
    while (!tokens_.take_if(")")) {
      if (!symbols.empty()) tokens_.expect(",");
      symbols.push_back(declare(0, {symbol::kind::own_variable, read_declaration(tokens_, false)[0]}));
    }
    return symbols;
  }

  void read_directive() {
    const token first = tokens_.take();
    if (first.is(".pragma")) tokens_.skip_past(";");
    while (tokens_.peek().kind == token_kind::number || tokens_.peek().is(",")) tokens_.take();
    parsed_.directives.push_back(spanning(first, tokens_.last()));
  }

  void read_body() {
    for (int open = 0;;) {
      if (tokens_.take_if(".loc")) {
        read_place();
        continue;
      }
      if (open == 0 && tokens_.take_if("}")) return;
      const token first = tokens_.peek();
      statement next{.line = first.line, .place = place_};
      scope_of_statement_.push_back(open);
      if (tokens_.take_if("{")) {
        scopes_.push_back({open});
        open = static_cast<int>(scopes_.size()) - 1;
      } else if (tokens_.take_if("}")) {
        open = scopes_[open].outer;
      } else if (starts_declaration(first)) {
        for (const variable& one : read_declaration(tokens_, true)) {
          one.numbered != 0 ? scopes_[open].numbered.push_back(one)
                            : void(declare(open, {symbol::kind::own_variable, one}));
        }
        tokens_.expect(";");
      } else if (tokens_.take_if(".branchtargets")) {
        operand& labels = next.operands.emplace_back(operand{operand::kind::list});
        for (const operand& label : read_operands()) labels.elements.push_back({label.text});
      } else if (is_one_of(first.text, {".pragma", ".callprototype", ".calltargets"})) {
        tokens_.skip_past(";");
      } else if (!tokens_.take_if(";")) {
        read_instruction_or_label(next, open);
      }
      next.text = spanning(first, tokens_.last());
      parsed_.body.push_back(std::move(next));
    }
  }

  void read_instruction_or_label(statement& next, int in_scope) {
    if (tokens_.take_if("@")) {
      next.is_negated = tokens_.take_if("!");
      next.predicate = {tokens_.take(token_kind::word).text};
    }
    const token word = tokens_.take(token_kind::word);
    if (word.text.starts_with('.'))
      throw syntax_error(word.line, "unknown directive " + std::string(word.text));
    if (tokens_.take_if(":")) {
      next.is = statement::kind::label;
      declare(in_scope, {symbol::kind::label, {word.text}, static_cast<int>(parsed_.body.size())});
      return;
    }
    next.is = statement::kind::instruction;
    next.modifiers = split_at_dots(word.text);
    next.opcode = next.modifiers[0];
    next.modifiers.erase(next.modifiers.begin());
    while (tokens_.peek().text.starts_with('.')) {
      for (const std::string_view more : split_at_dots(tokens_.take().text)) next.modifiers.push_back(more);
    }
    next.operands = read_operands();
  }

  std::vector<operand> read_operands() {
    std::vector<token> all;
    while (!tokens_.take_if(";")) all.push_back(tokens_.take());
    std::vector<operand> operands;
    for (const tokens_view piece : split_at(all, ",")) {
      if (piece.empty()) throw syntax_error(tokens_.last().line, "an operand is missing");
      operands.push_back(read_operand(piece));
    }
    return operands;
  }

  // `.loc FILE LINE COLUMN`, then perhaps `, function_name LABEL, inlined_at FILE LINE COLUMN`. The latter
  // names the latest place with those numbers, which may have been inlined in its turn.
  void read_place() {
    const auto read_numbers = [&] {
      std::array<int, 3> numbers{};
      for (int& number : numbers) number = static_cast<int>(tokens_.take_integer());
      return numbers;
    };
    const auto add = [&](std::array<int, 3> numbers, int caller) {
      parsed_.places.push_back({numbers[0], numbers[1], caller});
      return latest_place_[numbers] = static_cast<int>(parsed_.places.size()) - 1;
    };
    const std::array<int, 3> own = read_numbers();
    int caller = none;
    if (tokens_.take_if(",")) {
      tokens_.skip_past("inlined_at");
      const std::array<int, 3> outer = read_numbers();
      caller = latest_place_.contains(outer) ? latest_place_[outer] : add(outer, none);
    }
    place_ = add(own, caller);
  }

  void resolve(statement& one, int in_scope) {
    if (!one.predicate.text.empty()) one.predicate.symbol = symbol_for(one.predicate.text, in_scope);
    for (operand& each : one.operands) {
      for (element& part : each.elements) {
        const bool is_name = !part.text.empty() &&
                             std::string_view("+-0123456789").find(part.text[0]) == std::string_view::npos;
        if (is_name && part.text != "_") part.symbol = symbol_for(part.text, in_scope);
      }
    }
  }

  int symbol_for(std::string_view written, int in_scope) {
    // What follows a dot picks a part of the register.
    const std::string_view name = written.substr(0, written.find('.'));
    for (int at = in_scope; at != none; at = scopes_[at].outer) {
      if (const auto found = scopes_[at].symbols.find(name); found != scopes_[at].symbols.end())
        return found->second;
      for (variable family : scopes_[at].numbered) {
        std::int64_t number = 0;
        if (!name.starts_with(family.name) || !read_integer(name.substr(family.name.size()), number) ||
            number >= family.numbered)
          continue;
        family.name = name;
        return declare(at, {symbol::kind::own_variable, family});
      }
    }
    const bool is_special = name.starts_with('%') || name == "WARP_SZ";
    return declare(0, {is_special ? symbol::kind::special_register : symbol::kind::outer_name, {name}});
  }

  lexer tokens_;
  function parsed_;
  std::vector<scope> scopes_{1};
  std::vector<int> scope_of_statement_;
  std::map<std::array<int, 3>, int> latest_place_;
  int place_ = none;
};

}  // namespace

function parse_function(std::string_view text, int first_line) {
  return function_parser(text, first_line).parse();
}

}  // namespace samebits::ptx
