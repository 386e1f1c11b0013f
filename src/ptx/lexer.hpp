// Cuts PTX into tokens.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace samebits::ptx {

// PTX that is malformed, or that uses syntax unknown here.
class syntax_error : public std::runtime_error {
 public:
  syntax_error(int line, const std::string& cause)
      : runtime_error("line " + std::to_string(line) + ": " + cause) {}
};

// A word keeps its dots, so `ld.global.f32`, `.reg` and `%tid.x` are one word each.
enum class token_kind : std::uint8_t { word, number, string, punctuation, end };

struct token {
  token_kind kind = token_kind::end;
  std::string_view text;
  int line = 0;

  bool is(std::string_view other) const { return text == other; }
};

// The text from the start of one token to the end of another.
inline std::string_view spanning(const token& first, const token& last) {
  return {first.text.data(), last.text.data() + last.text.size()};
}

// The value of an integer literal, or the bits of a hexadecimal float. False for any other number.
bool read_integer(std::string_view text, std::int64_t& value);

class lexer {
 public:
  explicit lexer(std::string_view text, int first_line = 1);

  const token& peek() const { return next_; }
  // The token that was taken last.
  const token& last() const { return last_; }
  bool at_end() const { return next_.kind == token_kind::end; }

  // These throw at the end of the text, so no loop over tokens can run away.
  token take();
  token take(token_kind kind);
  void expect(std::string_view text);
  std::int64_t take_integer();

  bool take_if(std::string_view text);
  // Takes tokens up to and including this one.
  void skip_past(std::string_view text);
  // Takes the tokens that remain on the line of the last one.
  void skip_line();
  // Takes an opening brace, and everything up to the one that closes it.
  void skip_block();

 private:
  void skip_blanks();
  void read_next();

  std::string_view text_;
  std::size_t at_ = 0;
  int line_;
  token next_;
  token last_;
};

}  // namespace samebits::ptx
