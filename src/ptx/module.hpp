// A PTX module. Its outline is read at once, and a function's body when it is first asked for.
#pragma once

#include <map>
#include <optional>

#include "ptx/lexer.hpp"
#include "ptx/syntax.hpp"

namespace samebits::ptx {

class module {
 public:
  // These throw syntax_error.
  explicit module(std::string text);
  const function* find_function(std::string_view name) const;

  module(const module&) = delete;
  module& operator=(const module&) = delete;

  // PTX 8.5 is 85.
  int version() const { return version_; }
  // Such as "sm_90a", and 90 for it.
  std::string_view target() const { return target_; }
  int architecture() const;

  const variable* find_variable(std::string_view name) const;
  std::string_view file_name(int number) const;
  std::vector<std::string_view> kernel_names() const { return names(true); }
  std::vector<std::string_view> device_function_names() const { return names(false); }

 private:
  struct outline {
    std::string_view text;
    int line = 0;
    std::optional<function> parsed;
  };

  void read_item(lexer& tokens);
  void read_file_name(lexer& tokens);
  void read_outline(lexer& tokens);
  std::vector<std::string_view> names(bool of_kernels) const;

  std::string text_;
  int version_ = 0;
  std::string_view target_;
  mutable std::map<std::string_view, outline> functions_;
  std::map<std::string_view, std::string_view> aliases_;
  std::map<std::string_view, variable> variables_;
  std::map<int, std::string> files_;
};

}  // namespace samebits::ptx
