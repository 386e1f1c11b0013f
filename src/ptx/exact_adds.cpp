#include "ptx/exact_adds.hpp"

#include <array>
#include <utility>

namespace samebits::ptx {
namespace {

// An add is 40 to 85 instructions. Beyond this many, calls save more in the instruction cache and in compile
// time than they cost.
constexpr std::size_t most_inlined_adds = 64;

constexpr std::array<std::string_view, format_count> format_names{"f16", "bf16", "f32", "f64"};

const std::string shadow = "samebits_shadow";
const std::string slot_mask = "samebits_slot_mask";
const std::string guards_are_on = "samebits_guards_are_on";
const std::string address = "samebits_address";

class add_rewriter {
 public:
  add_rewriter(const program& code, const deferral& plan, editor& copy)
      : code_(code), plan_(plan), copy_(copy) {}

  void rewrite() {
    copy_.add_parameter(shadow, 64);
    copy_.add_parameter(slot_mask, 32);
    copy_.add_parameter(guards_are_on, 32);
    for (const access* one : once_each(plan_.global_guards)) guard_global(*one);
    for (const access* one : once_each(plan_.shared_guards)) guard_shared(*one);
    const std::vector<const access*> adds = once_each(plan_.adds);
    for (const access* one : adds) replace_add(*one, adds.size() <= most_inlined_adds);
    if (plan_.shared_formats != 0) settle_at_barriers();
  }

 private:
  // A function that is called twice has two steps for each statement.
  std::vector<const access*> once_each(const std::vector<const access*>& all) const {
    std::set<std::pair<const statement*, int>> seen;
    std::vector<const access*> kept;
    for (const access* one : all) {
      if (seen.emplace(code_[one->step].code, one->operand).second) kept.push_back(one);
    }
    return kept;
  }

  // The choice is the launch's. Two copies of the kernel might fuse their multiplies and adds differently.
  std::string if_guards_are_on(const std::string& text) {
    const std::string skip = copy_.new_label();
    return joined(line(".reg .pred samebits_is_off"),
                  line("setp.eq.u32 samebits_is_off, ", guards_are_on, ", 0"),
                  line("@samebits_is_off bra.uni ", skip), "{\n", text, "}\n", skip, ":\n");
  }

  void guard_global(const access& one) {
    const statement& instruction = *code_[one.step].code;
    const bool is_coherent = is_strong(instruction) || instruction.has("cg");
    copy_.insert_before(one.step,
                        if_guards_are_on(copy_.generic_address(one, address) +
                                         copy_.inlined("samebits_guard", {shadow, address, joined(one.bytes),
                                                                          is_coherent ? "1" : "0"})));
  }

  void guard_shared(const access& one) {
    copy_.insert_before(one.step,
                        copy_.generic_address(one, address) +
                            copy_.inlined("samebits_guard_in_block", {shadow, address, joined(one.bytes)}));
  }

  // A wrong answer costs only time.
  bool depends_on_lane(const access& one) const {
    std::vector<int> values = code_.values_of(one.step, code_[one.step].code->operands[one.operand]);
    flags is_seen(code_.size());
    while (!values.empty()) {
      for (const int source : code_.slice(std::exchange(values, {}))) {
        const statement& instruction = *code_[source].code;
        if (instruction.text.find("%tid.x") != std::string_view::npos ||
            instruction.text.find("%laneid") != std::string_view::npos)
          return true;
        // A slice ends at a load, and the load's address matters here too.
        if (instruction.opcode == "ld" && !is_seen[source])
          values.insert(values.end(), code_[source].reads.begin(), code_[source].reads.end());
        is_seen[source] = true;
      }
    }
    return false;
  }

  void replace_add(const access& one, bool is_inlined) {
    const statement& instruction = *code_[one.step].code;
    const float_add add = *as_float_add(instruction);
    std::string text = copy_.generic_address(one, address) + packed_values(one);
    if (plan_.shared_formats != 0 && one.in != space::global) {
      text += copy_.inlined("samebits_seated_address", {address, joined(one.bytes)}, address);
    }
    if (!plan_.global_guards.empty() && one.in != space::shared)
      text += if_guards_are_on(copy_.inlined("samebits_mark", {shadow, address}));
    const std::string name = joined(depends_on_lane(one) ? "samebits_add_" : "samebits_pool_",
                                    format_names[static_cast<int>(add.type)], "_", add.count);
    const std::string is_guarded = !plan_.shared_guards.empty()  ? "1"
                                   : plan_.global_guards.empty() ? "0"
                                                                 : guards_are_on;
    const std::vector<std::string> arguments{shadow,           slot_mask,        is_guarded,
                                             address,          "samebits_word0", "samebits_word1",
                                             "samebits_word2", "samebits_word3"};
    copy_.replace(one.step,
                  text + (is_inlined ? copy_.inlined(name, arguments) : copy_.call(name, arguments)));
  }

  // Puts the add's values into four 32-bit words, as they would lie in memory.
  std::string packed_values(const access& one) const {
    const statement& instruction = *code_[one.step].code;
    const std::string_view type = type_of(instruction);
    const int bits = bits_of_type(type);
    const operand& values = instruction.operands[one.operand + 1];
    std::string text = line(".reg .b32 samebits_word<4>") + line(".reg .b", bits, " samebits_value<8>");
    for (int word = 0; word < 4; ++word) text += line("mov.b32 samebits_word", word, ", 0");
    for (int lane = 0; lane < lanes_of(instruction); ++lane) {
      // A literal is a number of the add's type. Only float32 and float64 have literals.
      const std::string_view value =
          values.is == operand::kind::other ? values.text : values.elements[lane].text;
      text += line(type == "f32" || type == "f64" ? joined("mov.", type) : joined("mov.b", bits),
                   " samebits_value", lane, ", ", value);
      if (bits == 64) text += line("mov.b64 {samebits_word0, samebits_word1}, samebits_value0");
      if (bits == 32) text += line("mov.b32 samebits_word", lane, ", samebits_value", lane);
      if (bits == 16 && lane % 2 == 0)
        text += line("cvt.u32.u16 samebits_word", lane / 2, ", samebits_value", lane);
      if (bits == 16 && lane % 2 == 1)
        text += line("mov.b32 samebits_word", lane / 2, ", {samebits_value", lane - 1, ", samebits_value",
                     lane, "}");
    }
    return text;
  }

  void settle_at_barriers() {
    const std::string formats = joined(plan_.shared_formats);
    copy_.start_function(code_.kernel(), copy_.inlined("samebits_enter_block", {shadow}));
    std::set<const statement*> seen;
    for (const int step : code_.steps_where([&](int at) { return seen.insert(code_[at].code).second; })) {
      const statement& one = *code_[step].code;
      if (synchronization_of(one) == synchronization::block_barrier) {
        copy_.insert_before(step, copy_.inlined("samebits_settle_block", {shadow, formats}));
      } else if (one.opcode == "exit" || (one.opcode == "ret" && code_[step].frame == 0)) {
        copy_.insert_before(step, copy_.inlined("samebits_leave_block", {shadow, formats}));
      }
    }
    // A kernel may also end by reaching its last brace.
    const int last = static_cast<int>(code_.kernel().body.size()) - 1;
    copy_.insert_after(last, copy_.inlined("samebits_leave_block", {shadow, formats}));
  }

  const program& code_;
  const deferral& plan_;
  editor& copy_;
};

}  // namespace

void make_adds_exact(const program& code, const deferral& plan, editor& copy) {
  add_rewriter(code, plan, copy).rewrite();
}

}  // namespace samebits::ptx
