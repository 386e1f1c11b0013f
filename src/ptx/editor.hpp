// Writes a changed copy of one kernel, with all that it calls, as a module of its own.
//
// The original module stays loaded, and keeps its variables. The copy borrows them by address, from the table
// `samebits_variables`, which the launcher fills.
#pragma once

#include <set>

#include "ptx/addresses.hpp"

namespace samebits::ptx {

// What the copy is for.
struct gpu {
  // sm_90 is 90.
  int architecture = 0;
  // The newest PTX that its driver reads. PTX 8.5 is 85.
  int ptx_version = 0;
};

template <class... Parts>
std::string joined(const Parts&... parts) {
  std::string text;
  const auto append = [&](const auto& part) {
    if constexpr (std::is_arithmetic_v<std::remove_cvref_t<decltype(part)>>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

// One instruction, on a line of its own.
template <class... Parts>
std::string line(const Parts&... parts) {
  return joined(parts..., ";\n");
}

class editor {
 public:
  editor(const program& code, gpu device);

  // A step that the copy cannot have, if there is one.
  int uncopyable_step() const { return uncopyable_step_; }
  // The variables that the copy borrows, in the table's order.
  const std::vector<std::string_view>& variables() const { return variables_; }

  // Gives the kernel one more parameter. Every function of the copy has it in a register of that name.
  void add_parameter(std::string name, int bits);
  void declare_in_module(const std::string& text) { declarations_ += text; }
  // Declarations and instructions that come before the function's own.
  void start_function(const function& owner, const std::string& text) { prologues_[&owner] += text; }

  // A change to a step holds for every call of its function. The text runs only if the step's predicate
  // holds, and may declare registers of its own.
  void insert_before(int step, const std::string& text);
  void replace(int step, const std::string& text);
  // This one runs whatever the predicate.
  void insert_after(int step, const std::string& text) { changes_[code_[step].code].after += text; }

  // As they are written in the copy.
  std::string text_of(int step, const element& name) const;
  std::string instruction_text(int step) const;

  // Declares a 64-bit register, and puts an access's generic address in it.
  std::string generic_address(const access& one, std::string_view name) const;

  // A call of a function of device/pasted.cu, or that function's body.
  std::string call(std::string_view name, const std::vector<std::string>& arguments,
                   std::string_view result = {});
  std::string inlined(std::string_view name, const std::vector<std::string>& arguments,
                      std::string_view result = {});

  // A label that no other text has.
  std::string new_label() { return joined("samebits_label_", labels_++); }

  std::string finish() const;

 private:
  struct change {
    std::string before;
    std::optional<std::string> instead;
    std::string after;
  };

  void borrow_variables(int step);
  const variable* borrowed(int step, const element& name) const;
  std::string under_predicate(int step, const std::string& text);
  const function& pasted(std::string_view name);
  void need(const function& code);
  void need_whole(const function& code);
  std::string header_of(const function& code, bool is_pasted) const;
  std::string body_of(const function& code) const;
  std::string with_added_arguments(const statement& call) const;
  std::string module_header() const;

  const program& code_;
  gpu device_;
  const module& library_;
  int uncopyable_step_ = none;
  std::vector<std::string_view> variables_;
  std::map<std::string_view, const variable*> own_variables_;
  std::vector<const function*> pasted_functions_;
  std::map<std::string_view, const variable*> pasted_variables_;
  std::vector<std::pair<std::string, int>> added_parameters_;
  std::string declarations_;
  std::map<const function*, std::string> prologues_;
  std::map<const statement*, change> changes_;
  std::set<std::pair<const function*, std::string>> loaded_variables_;
  int labels_ = 0;
};

// The same module, under another version of PTX. Its first line must give the version.
std::string with_version(const std::string& copy, int version);

// The same module, with a limit on its kernel's registers.
std::string with_register_limit(std::string copy, int registers);

}  // namespace samebits::ptx
