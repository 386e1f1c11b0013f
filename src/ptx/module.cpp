#include "ptx/module.hpp"

#include <charconv>

#include "ptx/declarations.hpp"
#include "ptx/function_parser.hpp"

namespace samebits::ptx {
namespace {

int leading_number(std::string_view text) {
  short number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

module::module(std::string text) :text_(std::move(text)) {
  lexer tokens(text_);
  tokens.expect(".version");
  const std::string_view version = tokens.take(token_kind::number).text;
  version_ = 10 * leading_number(version) + leading_number(version.substr(version.find('.') + 1));
  tokens.expect(".target");
  do {
    if (tokens.take(token_kind::word).text.starts_with("sm_")) target_ = tokens.last().text;
  } while (tokens.take_if(","));
  tokens.expect(".address_size");
  tokens.expect("64");
  if (target_.empty()) throw syntax_error(tokens.last().line, "no architecture is named");
  while (!tokens.at_end()) read_item(tokens);
}

int module::architecture() const { return leading_number(target_.substr(3)); }

void module::read_item(lexer& tokens) {
  bool is_extern = false;
  while (is_one_of(tokens.peek().text, {".visible", ".extern", ".weak", ".common"}))
    is_extern |= tokens.take().is(".extern");
  const token first = tokens.peek();
  if (first.is(".entry") || first.is(".func")) {
    read_outline(tokens);
  } else if (starts_declaration(first)) {
    for (variable one : read_declaration(tokens, true)) {
      one.is_extern = is_extern;
      variables_[one.name] = one;
    }
    tokens.expect(";");
  } else if (tokens.take_if(".file")) {
    read_file_name(tokens);
  } else if (tokens.take_if(".section")) {
    tokens.take();
    tokens.skip_block();
  } else if (tokens.take_if(".alias")) {
    const std::string_view alias = tokens.take().text;
    tokens.expect(",");
    aliases_[alias] = tokens.take().text;
  } else if (tokens.take_if(".pragma")) {
    tokens.skip_past(";");
  } else if (first.is("{")) {
    // A cubin's copy of its PTX keeps the braces of a section, and drops its name.
    tokens.skip_block();
  } else if (!tokens.take_if(";")) {
    throw syntax_error(first.line, "unexpected " + std::string(first.text.substr(0, 40)));
  }
}

// `.file NUMBER "NAME"`, which may have a folder before the name, and a time and a size after it.
void module::read_file_name(lexer& tokens) {
  std::string& path = files_[static_cast<int>(tokens.take_integer())];
  while (tokens.peek().kind == token_kind::string) {
    const std::string_view quoted = tokens.take().text;
    const std::string part(quoted.substr(1, quoted.size() - 2));
    path = path.empty() || part.starts_with('/') ? part : path + '/' + part;
  }
  tokens.skip_line();
}

void module::read_outline(lexer& tokens) {
  const token first = tokens.take();
  if (tokens.peek().is("(")) tokens.skip_past(")");
  const std::string_view name = tokens.take(token_kind::word).text;
  while (!tokens.peek().is("{") && !tokens.peek().is(";")) {
    if (tokens.take().is(".pragma")) tokens.skip_past(";");
  }
  const bool is_declaration = tokens.take_if(";");
  if (!is_declaration) tokens.skip_block();
  if (!is_declaration || !functions_.contains(name))
    functions_[name] = {spanning(first, tokens.last()), first.line};
}

const function* module::find_function(std::string_view name) const {
  const auto alias = aliases_.find(name);
  const auto found = functions_.find(alias == aliases_.end() ? name : alias->second);
  if (found == functions_.end()) return nullptr;
  outline& known = found->second;
  if (!known.parsed) known.parsed = parse_function(known.text, known.line);
  return &*known.parsed;
}

const variable* module::find_variable(std::string_view name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? nullptr : &found->second;
}

std::string_view module::file_name(int number) const {
  const auto found = files_.find(number);
  return found == files_.end() ? std::string_view() : found->second;
}

std::vector<std::string_view> module::names(bool of_kernels) const {
  std::vector<std::string_view> found;
  for (const auto& [name, known] : functions_) {
    if (known.text.ends_with('}') && known.text.starts_with(".entry") == of_kernels) found.push_back(name);
  }
  return found;
}

}  // namespace samebits::ptx
