#include "ptx/lexer.hpp"

#include <algorithm>
#include <charconv>

namespace samebits::ptx {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_in_word(char letter) {
  return ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') || is_digit(letter) || letter == '_' ||
         letter == '$' || letter == '%' || letter == '.';
}

}  // namespace

bool read_integer(std::string_view text, std::int64_t& value) {
  if (text.ends_with('U')) text.remove_suffix(1);
  int base = text.starts_with('0') ? 8 : 10;
  if (base == 8 && text.size() > 2 && !is_digit(text[1])) {
    const int prefix = text[1] | 0x20;
    if (prefix != 'x' && prefix != 'f' && prefix != 'd' && prefix != 'b') return false;
    base = prefix == 'b' ? 2 : 16;
    text.remove_prefix(2);
  }
  std::uint64_t bits = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), bits, base);
  value = static_cast<std::int64_t>(bits);
  return error == std::errc() && end == text.data() + text.size();
}

lexer::lexer(std::string_view text, int first_line) : text_(text), line_(first_line) { read_next(); }

token lexer::take() {
  if (at_end()) throw syntax_error(line_, "the text ends too soon");
  last_ = next_;
  read_next();
  return last_;
}

token lexer::take(token_kind kind) {
  if (take().kind != kind)
    throw syntax_error(last_.line, "unexpected " + std::string(last_.text.substr(0, 40)));
  return last_;
}

void lexer::expect(std::string_view text) {
  if (!take().is(text)) throw syntax_error(last_.line, "expected " + std::string(text));
}

std::int64_t lexer::take_integer() {
  std::int64_t value = 0;
  if (!read_integer(take(token_kind::number).text, value))
    throw syntax_error(last_.line, "expected an integer");
  return value;
}

bool lexer::take_if(std::string_view text) {
  if (!next_.is(text)) return false;
  take();
  return true;
}

void lexer::skip_past(std::string_view text) {
  while (!take().is(text)) continue;
}

void lexer::skip_line() {
  while (!at_end() && next_.line == last_.line) take();
}

void lexer::skip_block() {
  expect("{");
  for (int depth = 1; depth > 0;) {
    if (take().kind == token_kind::punctuation) depth += last_.is("{") - last_.is("}");
  }
}

void lexer::skip_blanks() {
  while (at_ < text_.size()) {
    const std::string_view rest = text_.substr(at_);
    if (static_cast<unsigned char>(rest[0]) <= ' ') {
      line_ += rest[0] == '\n';
      ++at_;
    } else if (rest.starts_with("//")) {
      at_ += std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      const std::size_t end = rest.find("*/", 2);
      if (end == std::string_view::npos) throw syntax_error(line_, "a comment never ends");
      line_ += static_cast<int>(std::ranges::count(rest.substr(0, end), '\n'));
      at_ += end + 2;
    } else {
      return;
    }
  }
}

void lexer::read_next() {
  skip_blanks();
  const std::string_view rest = text_.substr(at_);
  token_kind kind = token_kind::punctuation;
  std::size_t length = 1;
  if (rest.empty()) {
    kind = token_kind::end;
    length = 0;
  } else if (rest[0] == '"') {
    kind = token_kind::string;
    while (length < rest.size() && rest[length] != '"') length += rest[length] == '\\' ? 2 : 1;
    if (length++ >= rest.size()) throw syntax_error(line_, "a string never ends");
  } else if (is_in_word(rest[0])) {
    kind = is_digit(rest[0]) ? token_kind::number : token_kind::word;
    // Two colons join the parts of a modifier, as in `.shared::cta`. One ends a label.
    while (length < rest.size() && (is_in_word(rest[length]) || rest.substr(length).starts_with("::"))) {
      length += rest[length] == ':' ? 2 : 1;
    }
  }
  next_ = {kind, rest.substr(0, length), line_};
  at_ += length;
}

}  // namespace samebits::ptx
