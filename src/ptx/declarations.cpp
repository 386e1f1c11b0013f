#include "ptx/declarations.hpp"

namespace samebits::ptx {
namespace {

// Far more than any memory, and small enough that products of sizes cannot wrap.
constexpr std::int64_t largest_size = std::int64_t{1} << 40;

std::uint64_t checked_size(const lexer& tokens, std::int64_t count, std::uint64_t each) {
  if (count < 0 || count > largest_size / std::max<std::int64_t>(static_cast<std::int64_t>(each), 1)) {
    throw syntax_error(tokens.last().line, "a size is too large");
  }
  return static_cast<std::uint64_t>(count) * each;
}

variable read_type(lexer& tokens) {
  variable type;
  std::uint64_t lanes = 1;
  std::uint64_t alignment = 0;
  // What follows `.ptr` describes the memory that a parameter points to.
  bool is_of_pointee = false;
  while (tokens.peek().text.starts_with('.')) {
    for (const std::string_view word : split_at_dots(tokens.take().text)) {
      if (word == "align") {
        const std::uint64_t bytes = checked_size(tokens, tokens.take_integer(), 1);
        if (!is_of_pointee) alignment = bytes;
      } else if (word == "attribute") {
        tokens.skip_past(")");
        while (tokens.take_if(")")) continue;
      } else if (is_one_of(word, {"v2", "v4"})) {
        lanes = word[1] - '0';
      } else if (bits_of_type(word) != 0) {
        type.element_bits = bits_of_type(word);
      } else if (!is_of_pointee && space_named(word) != space::generic) {
        type.lives_in = space_named(word);
      }
      is_of_pointee |= word == "ptr";
    }
  }
  type.bytes = lanes * ((type.element_bits + 7) / 8);
  type.alignment = std::max<std::uint64_t>({alignment, type.bytes, 1});
  return type;
}

void skip_initializer(lexer& tokens) {
  if (tokens.peek().is("{")) return tokens.skip_block();
  while (!tokens.peek().is(";") && !tokens.peek().is(",")) tokens.take();
}

}  // namespace

space space_named(std::string_view word) {
  word = word.substr(0, word.find("::"));
  if (word == "reg") return space::reg;
  if (word == "param") return space::param;
  if (word == "local") return space::local;
  if (word == "shared") return space::shared;
  if (word == "global") return space::global;
  if (word == "const") return space::constant;
  return is_one_of(word, {"tex", "texref", "samplerref", "surfref"}) ? space::texture : space::generic;
}

int bits_of_type(std::string_view word) {
  if (word == "pred") return 1;
  if (is_one_of(word, {"f16x2", "bf16x2"})) return 32;
  if (word == "bf16") return 16;
  if (word.empty() || !is_one_of(word.substr(0, 1), {"b", "s", "u", "f"})) return 0;
  std::int64_t bits = 0;
  const bool is_width =
      read_integer(word.substr(1), bits) && bits >= 8 && bits <= 128 && (bits & (bits - 1)) == 0;
  return is_width ? static_cast<int>(bits) : 0;
}

std::vector<std::string_view> split_at_dots(std::string_view word) {
  std::vector<std::string_view> parts;
  while (!word.empty()) {
    const std::size_t dot = std::min(word.find('.'), word.size());
    if (dot != 0) parts.push_back(word.substr(0, dot));
    word.remove_prefix(std::min(dot + 1, word.size()));
  }
  return parts;
}

bool starts_declaration(const token& first) {
  if (!first.text.starts_with('.')) return false;
  const std::vector<std::string_view> parts = split_at_dots(first.text);
  return !parts.empty() && space_named(parts[0]) != space::generic;
}

std::vector<variable> read_declaration(lexer& tokens, bool several) {
  const token first = tokens.peek();
  const variable type = read_type(tokens);
  std::vector<variable> declared;
  do {
    variable& one = declared.emplace_back(type);
    one.name = tokens.take(token_kind::word).text;
    if (tokens.take_if("<")) {
      one.numbered = tokens.take_integer();
      tokens.expect(">");
    }
    while (tokens.take_if("[")) {
      one.bytes = checked_size(tokens, tokens.peek().is("]") ? 0 : tokens.take_integer(), one.bytes);
      tokens.expect("]");
    }
    if (tokens.take_if("=")) skip_initializer(tokens);
  } while (several && tokens.take_if(","));
  for (variable& one : declared) one.text = spanning(first, tokens.last());
  return declared;
}

}  // namespace samebits::ptx
