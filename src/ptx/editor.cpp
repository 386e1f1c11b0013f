#include "ptx/editor.hpp"

#include "ptx/device_code.hpp"

namespace samebits::ptx {
namespace {

// The first version in which kernels may have more than 4 KiB of parameters.
constexpr int least_version = 81;
constexpr std::string_view register_limit_mark = "// samebits: limit\n";
constexpr std::string_view dynamic_shared = "samebits_dynamic_shared";

const module& pasted_module(int architecture) {
  if (architecture >= 80) {
    static const module newer{std::string(pasted_ptx_for_sm_80)};
    return newer;
  }
  static const module older{std::string(pasted_ptx_for_sm_75)};
  return older;
}

std::string opcode_of(const statement& one) {
  std::string text(one.opcode);
  for (const std::string_view modifier : one.modifiers) {
    // Borrowed constants are read where they lie, in global memory.
    text += modifier != "const" ? joined(".", modifier) : one.opcode == "ld" ? ".global.nc" : ".global";
  }
  return text;
}

std::string predicate_of(const statement& one) {
  return one.is_predicated() ? joined(one.is_negated ? "@!" : "@", one.predicate.text, " ") : "";
}

std::string listed(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += text.empty() ? item : ", " + item;
  return text;
}

std::string passing(const std::string& name, int bits, const std::string& value) {
  return line(".param .b", bits, " ", name) + line("st.param.b", bits, " [", name, "], ", value);
}

int bits_of(const function& code, int parameter) { return code.symbols[parameter].declared.element_bits; }

}  // namespace

editor::editor(const program& code, gpu device)
    : code_(code), device_(device), library_(pasted_module(device.architecture)) {
  if (!code.indirect_calls().empty()) uncopyable_step_ = code.indirect_calls()[0];
  for (int step = 0; step < code.size(); ++step) borrow_variables(step);
}

const variable* editor::borrowed(int step, const element& name) const {
  if (name.symbol == none || code_.symbol_of(step, name).is != symbol::kind::outer_name) return nullptr;
  const variable* const found = code_.source().find_variable(name.text);
  return found != nullptr && (found->lives_in == space::global || found->lives_in == space::constant)
             ? found
             : nullptr;
}

void editor::borrow_variables(int step) {
  const statement& one = *code_[step].code;
  bool differs = one.has("const");
  for (const operand& each : one.operands) {
    for (const element& name : each.elements) {
      if (name.symbol == none) continue;
      const symbol& named = code_.symbol_of(step, name);
      const variable* const outer =
          named.is == symbol::kind::outer_name ? code_.source().find_variable(name.text) : nullptr;
      if (named.declared.lives_in == space::global || named.declared.lives_in == space::constant)
        uncopyable_step_ = step;
      if (outer == nullptr) continue;
      if (borrowed(step, name) == nullptr) {
        if (outer->lives_in != space::shared && outer->lives_in != space::local) uncopyable_step_ = step;
        own_variables_[outer->name] = outer;
        continue;
      }
      const bool is_wide = each.is == operand::kind::address ||
                           (each.is == operand::kind::single && bits_of_type(type_of(one)) == 64);
      if (!is_wide || outer->element_bits == 0) uncopyable_step_ = step;
      const auto number = std::ranges::find(variables_, outer->name) - variables_.begin();
      if (number == std::ssize(variables_)) variables_.push_back(outer->name);
      const function& owner = *code_.frame_of(step).code;
      if (const std::string held = text_of(step, name); loaded_variables_.emplace(&owner, held).second) {
        start_function(owner, line(".reg .b64 ", held) +
                                  line("ld.const.u64 ", held, ", [samebits_variables+", 8 * number, "]") +
                                  line("add.s64 ", held, ", ", held, ", ", name.number));
      }
      differs = true;
    }
  }
  if (differs) changes_[&one].instead = predicate_of(one) + instruction_text(step);
}

std::string editor::text_of(int step, const element& name) const {
  if (const variable* const outer = borrowed(step, name)) {
    const auto number = std::ranges::find(variables_, outer->name) - variables_.begin();
    return joined("samebits_variable_", number, "_", static_cast<std::uint64_t>(name.number));
  }
  return name.symbol != none && name.number != 0 ? joined(name.text, "+", name.number)
                                                 : std::string(name.text);
}

std::string editor::instruction_text(int step) const {
  const statement& one = *code_[step].code;
  std::vector<std::string> operands;
  for (const operand& each : one.operands) {
    if (each.elements.size() != 1 || borrowed(step, each.elements[0]) == nullptr) {
      operands.emplace_back(each.text);
    } else {
      const std::string held = text_of(step, each.elements[0]);
      operands.push_back(each.is == operand::kind::address ? joined("[", held, "]") : held);
    }
  }
  return line(opcode_of(one), " ", listed(operands));
}

std::string editor::generic_address(const access& one, std::string_view name) const {
  const element& base = code_[one.step].code->operands[one.operand].elements[0];
  std::string text = line(".reg .b64 ", name);
  if (base.symbol == none || borrowed(one.step, base) != nullptr) {
    text += line("mov.b64 ", name, ", ", text_of(one.step, base));
  } else if (const symbol& named = code_.symbol_of(one.step, base);
             named.is_register() && named.declared.element_bits < 64) {
    // A 32-bit address wraps in 32 bits.
    text += joined("{\n", line(".reg .b32 samebits_short"),
                   line("add.s32 samebits_short, ", base.text, ", ", base.number),
                   line("cvt.u64.u32 ", name, ", samebits_short"), "}\n");
  } else {
    text += line("mov.b64 ", name, ", ", base.text) + line("add.s64 ", name, ", ", name, ", ", base.number);
    // A variable's name stands for its address in its own space.
    if (!named.is_register() && one.in == space::generic)
      return text + line("cvta.shared.u64 ", name, ", ", name);
  }
  if (one.in == space::generic) return text;
  return text + line(one.in == space::shared ? "cvta.shared.u64 " : "cvta.global.u64 ", name, ", ", name);
}

void editor::add_parameter(std::string name, int bits) {
  added_parameters_.emplace_back(std::move(name), bits);
}

std::string editor::under_predicate(int step, const std::string& text) {
  const statement& one = *code_[step].code;
  if (!one.is_predicated()) return joined("{\n", text, "}\n");
  const std::string skip = new_label();
  return joined(line(one.is_negated ? "@" : "@!", one.predicate.text, " bra ", skip), "{\n", text, "}\n",
                skip, ":\n");
}

void editor::insert_before(int step, const std::string& text) {
  changes_[code_[step].code].before += under_predicate(step, text);
}
void editor::replace(int step, const std::string& text) {
  changes_[code_[step].code].instead = under_predicate(step, text);
}

const function& editor::pasted(std::string_view name) {
  const function* const found = library_.find_function(name);
  if (found == nullptr) throw std::logic_error(joined("no pasted function is called ", name));
  return *found;
}

// Notes all that a pasted function refers to.
void editor::need(const function& code) {
  for (const symbol& name : code.symbols) {
    if (name.is != symbol::kind::outer_name) continue;
    const variable* const used = library_.find_variable(name.declared.name);
    if (used != nullptr) pasted_variables_[used->name] = used;
    // A variable may hold a function's address.
    const function* const callee = library_.find_function(
        used != nullptr ? used->text.substr(used->text.rfind(' ') + 1) : name.declared.name);
    if (callee != nullptr) need_whole(*callee);
  }
}

void editor::need_whole(const function& code) {
  if (std::ranges::find(pasted_functions_, &code) != pasted_functions_.end()) return;
  pasted_functions_.push_back(&code);
  need(code);
}

std::string editor::call(std::string_view name, const std::vector<std::string>& arguments,
                         std::string_view result) {
  const function& callee = pasted(name);
  need_whole(callee);
  std::string text = "{\n";
  std::vector<std::string> names;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    text += passing(names.emplace_back(joined("samebits_argument_", at)),
                    bits_of(callee, callee.parameters.at(at)), arguments[at]);
  }
  if (result.empty()) return text + line("call ", name, ", (", listed(names), ")") + "}\n";
  const int bits = bits_of(callee, callee.results.at(0));
  return text + line(".param .b", bits, " samebits_result") +
         line("call (samebits_result), ", name, ", (", listed(names), ")") +
         line("ld.param.b", bits, " ", result, ", [samebits_result]") + "}\n";
}

// The body gets a scope of its own, so its names hide the kernel's. Arguments must therefore be numbers, or
// registers whose names start with "samebits".
std::string editor::inlined(std::string_view name, const std::vector<std::string>& arguments,
                            std::string_view result) {
  const function& callee = pasted(name);
  need(callee);
  const std::string end = new_label();
  std::string text = "{\n";
  for (const statement& one : callee.body) {
    const bool is_load = one.opcode == "ld";
    const std::vector<int>& formals = is_load ? callee.parameters : callee.results;
    const bool is_move = (is_load || one.opcode == "st") && space_of(one) == space::param;
    const auto formal =
        is_move ? std::ranges::find(formals, one.operands[is_load].elements[0].symbol) : formals.end();
    if (formal != formals.end()) {
      const std::string_view held = one.operands[!is_load].text;
      const int bits = bits_of(callee, *formal);
      if (!is_load) {
        text += line("mov.b", bits, " ", result, ", ", held);
      } else {
        // The body may read only the low part of a parameter, and into a register of any width.
        const int width = callee.symbols[one.operands[0].elements[0].symbol].declared.element_bits;
        const int read = bits_of_type(type_of(one));
        const std::uint64_t shift = 8 * one.operands[1].elements[0].number;
        text += joined("{\n", line(".reg .b", bits, " samebits_moved"),
                       line("mov.b", bits, " samebits_moved, ", arguments.at(formal - formals.begin())),
                       line("bfe.u", bits, " samebits_moved, samebits_moved, ", shift, ", ", read),
                       line("cvt.u", width, ".u", bits, " ", held, ", samebits_moved"), "}\n");
      }
    } else {
      text += one.opcode == "ret" ? line(predicate_of(one), "bra ", end) : joined(one.text, "\n");
    }
  }
  return joined(text, "}\n", end, ":\n");
}

std::string editor::header_of(const function& code, bool is_pasted) const {
  const auto declared = [&](const std::vector<int>& symbols) {
    std::vector<std::string> texts;
    for (const int one : symbols) texts.emplace_back(code.symbols[one].declared.text);
    return texts;
  };
  std::vector<std::string> parameters = declared(code.parameters);
  for (const auto& [name, bits] : added_parameters_) {
    if (code.has_body && !is_pasted) parameters.push_back(joined(".param .b", bits, " ", name, "_parameter"));
  }
  std::string text = code.is_kernel ? ".visible .entry " : code.has_body ? ".func " : ".extern .func ";
  if (!code.results.empty()) text += joined("(", listed(declared(code.results)), ") ");
  text += joined(code.name, "(", listed(parameters), ")\n");
  for (const std::string_view directive : code.directives) text += joined(directive, "\n");
  return code.is_kernel ? joined(text, register_limit_mark) : text;
}

std::string editor::with_added_arguments(const statement& call) const {
  const std::size_t named_at = callee_operand(call);
  std::string text = "{\n";
  std::vector<std::string> operands;
  std::vector<std::string> arguments;
  for (std::size_t at = 0; at <= named_at; ++at) operands.emplace_back(call.operands[at].text);
  if (named_at + 1 < call.operands.size()) {
    for (const element& argument : call.operands[named_at + 1].elements)
      arguments.emplace_back(argument.text);
  }
  for (const auto& [name, bits] : added_parameters_)
    text += passing(arguments.emplace_back(name + "_argument"), bits, name);
  return text +
         line(predicate_of(call), opcode_of(call), " ", listed(operands), ", (", listed(arguments), ")") +
         "}\n";
}

std::string editor::body_of(const function& code) const {
  std::string text = "{\n";
  for (const auto& [name, bits] : added_parameters_) {
    text +=
        line(".reg .b", bits, " ", name) + line("ld.param.b", bits, " ", name, ", [", name, "_parameter]");
  }
  if (const auto prologue = prologues_.find(&code); prologue != prologues_.end()) text += prologue->second;
  for (const statement& one : code.body) {
    const auto found = changes_.find(&one);
    const change& changed = found == changes_.end() ? change{} : found->second;
    text += changed.before;
    const function* const callee =
        one.opcode == "call" ? code_.source().find_function(one.operands[callee_operand(one)].text) : nullptr;
    if (changed.instead) {
      text += *changed.instead;
    } else {
      text += callee != nullptr && callee->has_body ? with_added_arguments(one) : joined(one.text, "\n");
    }
    text += changed.after;
  }
  return text + "}\n";
}

std::string editor::module_header() const {
  const module& source = code_.source();
  // Newer PTX mostly holds nothing new, so it is offered to an older driver under that driver's version.
  const int version = std::min(std::max(source.version(), least_version), device_.ptx_version);
  const bool is_older = source.architecture() < library_.architecture();
  return with_version(joined("\n.target ", (is_older ? library_ : source).target(), "\n.address_size 64\n"),
                      version);
}

std::string editor::finish() const {
  std::string text = module_header() + declarations_;
  if (!variables_.empty())
    text += line(".visible .const .align 8 .u64 samebits_variables[", variables_.size(), "]");
  std::uint64_t alignment = 16;
  std::set<std::string_view> declarations;
  for (const auto& [name, one] : own_variables_) {
    if (declarations.insert(one->text).second) text += line(one->is_extern ? ".extern " : "", one->text);
    if (one->is_extern) alignment = std::max(alignment, one->alignment);
  }
  for (const function* one : pasted_functions_) text += line(header_of(*one, true));
  for (const auto& [name, one] : pasted_variables_) {
    text += one->name == dynamic_shared ? line(".extern .shared .align ", alignment, " .b8 ", one->name, "[]")
                                        : line(one->text);
  }

  for (const function* one : code_.functions()) text += one->is_kernel ? "" : line(header_of(*one, false));
  for (const function* one : code_.functions())
    text += one->has_body ? header_of(*one, false) + body_of(*one) : "";
  for (const function* one : pasted_functions_) {
    text += header_of(*one, true) + "{\n";
    for (const statement& each : one->body) text += joined(each.text, "\n");
    text += "}\n";
  }
  return text;
}

std::string with_version(const std::string& copy, int version) {
  return joined(".version ", version / 10, ".", version % 10, copy.substr(copy.find('\n')));
}

std::string with_register_limit(std::string copy, int registers) {
  return copy.insert(copy.find(register_limit_mark), joined(".maxnreg ", registers, "\n"));
}

}  // namespace samebits::ptx
