#include "ptx/instructions.hpp"

namespace samebits::ptx {
namespace {

bool is_bracketed(const operand& one) { return one.text.starts_with('['); }

bool is_numbered_barrier(const statement& one) {
  return is_one_of(one.opcode, {"bar", "barrier"}) && !one.has_any({"warp", "cluster"});
}

// The barrier's number, if it is a constant. A reduction has its result first.
std::optional<std::int64_t> barrier_number(const statement& one) {
  const std::size_t at = one.has("red") ? 1 : 0;
  if (at >= one.operands.size()) return std::nullopt;
  const operand& number = one.operands[at];
  if (number.is != operand::kind::single || number.elements[0].symbol != none) return std::nullopt;
  return number.elements[0].number;
}

std::optional<format> format_named(std::string_view type) {
  if (type == "f32") return format::f32;
  if (type == "f64") return format::f64;
  if (is_one_of(type, {"f16", "f16x2"})) return format::f16;
  if (is_one_of(type, {"bf16", "bf16x2"})) return format::bf16;
  return std::nullopt;
}

bool is_of_interest(space in) { return in == space::generic || in == space::global || in == space::shared; }

// A copy names the space of its destination, then that of its source.
std::vector<memory_operand> operands_of_copy(const statement& one) {
  std::vector<space> spaces;
  for (const std::string_view modifier : one.modifiers) {
    if (space_named(modifier) != space::generic) spaces.push_back(space_named(modifier));
  }
  if (spaces.size() != 2 || one.operands.size() < 2 || one.has("prefetch")) return {};
  const bool is_small =
      !one.has("bulk") && one.operands.size() > 2 && one.operands[2].is == operand::kind::single;
  const auto bytes = static_cast<std::uint32_t>(is_small ? one.operands[2].elements[0].number : 0);
  std::vector<memory_operand> found;
  for (const int at : {0, 1}) {
    // The copy engine sees a tensor only through a proxy fence, and that fence is examined instead.
    if (one.operands[at].is == operand::kind::address)
      found.push_back({at, spaces[at], bytes, at == 1, at == 0});
  }
  return found;
}

}  // namespace

bool has_result(const statement& one) {
  if (one.is != statement::kind::instruction || one.operands.empty() || is_bracketed(one.operands[0]))
    return false;
  if (is_one_of(one.opcode, {"bar", "barrier"})) return one.has("red");
  return !is_one_of(one.opcode,
                    {"bra", "brx", "call", "nanosleep", "pmevent", "setmaxnreg", "stackrestore"}) &&
         !one.has("dealloc");
}

bool has_effect(const statement& one) {
  // The carry of `.cc` is a second result, which has no name.
  return one.is == statement::kind::instruction &&
         (!has_result(one) || one.has("cc") ||
          is_one_of(one.opcode, {"atom", "bar", "barrier", "mbarrier", "wgmma", "alloca"}));
}

space space_of(const statement& one) {
  for (const std::string_view modifier : one.modifiers) {
    if (space_named(modifier) != space::generic) return space_named(modifier);
  }
  return space::generic;
}

std::string_view type_of(const statement& one) {
  const auto found = std::find_if(one.modifiers.rbegin(), one.modifiers.rend(), bits_of_type);
  return found == one.modifiers.rend() ? std::string_view() : *found;
}

int lanes_of(const statement& one) { return one.has("v2") ? 2 : one.has("v4") ? 4 : one.has("v8") ? 8 : 1; }

bool is_float_arithmetic(const statement& one) {
  return is_one_of(one.opcode, {"add", "sub", "mul", "fma", "mad", "div"}) && format_named(type_of(one));
}

std::optional<float_add> as_float_add(const statement& one) {
  if (!is_atomic(one) || !one.has("add")) return std::nullopt;
  const std::optional<format> type = format_named(type_of(one));
  if (!type) return std::nullopt;
  return float_add{*type, lanes_of(one) * (type_of(one).ends_with("x2") ? 2 : 1)};
}

bool is_bulk_float_add(const statement& one) {
  if (!one.has("add")) return false;
  // A tensor's type is in its descriptor, so it may be a float.
  if (one.opcode == "cp") return one.has("tensor") || format_named(type_of(one));
  return one.opcode == "multimem" && one.has("red") && format_named(type_of(one));
}

std::vector<memory_operand> memory_operands(const statement& one) {
  if (one.is != statement::kind::instruction) return {};
  if (one.opcode == "cp") return operands_of_copy(one);
  if (one.has("mma_async") || (one.opcode == "tcgen05" && one.has_any({"mma", "cp"})))
    return {{none, space::shared, 0, true, false}};
  // Textures do not see a launch's own writes, surfaces are not linear memory, and the rest touch no data.
  if (!is_of_interest(space_of(one)) ||
      is_one_of(one.opcode, {"tex", "tld4", "txq", "suld", "sust", "sured", "suq", "prefetch", "prefetchu",
                             "applypriority", "createpolicy", "mbarrier", "fence", "tcgen05"})) {
    return {};
  }
  const bool is_load = is_one_of(one.opcode, {"ld", "ldu"});
  const bool is_simple = is_load || one.opcode == "st" || is_atomic(one);
  const space in = space_of(one);
  std::vector<memory_operand> found;
  for (int at = 0; at < std::ssize(one.operands); ++at) {
    if (!is_bracketed(one.operands[at])) continue;
    const bool is_plain = one.operands[at].is == operand::kind::address;
    const int bytes =
        is_simple && is_plain && !one.has("bulk") ? lanes_of(one) * bits_of_type(type_of(one)) / 8 : 0;
    const bool only_reads = is_load || one.opcode == "ldmatrix" || one.has("load");
    found.push_back(
        {is_plain ? at : none, in, static_cast<std::uint32_t>(bytes), one.opcode != "st", !only_reads});
  }
  return found;
}

bool is_atomic(const statement& one) { return one.opcode == "atom" || one.opcode == "red"; }

bool is_strong(const statement& one) {
  return is_atomic(one) || one.has_any({"volatile", "relaxed", "acquire", "release", "mmio", "cv"});
}

bool is_release(const statement& one) { return one.has_any({"release", "acq_rel"}); }

bool is_read_only(const statement& one) {
  return one.opcode == "ldu" || (one.opcode == "ld" && one.has("nc"));
}

synchronization synchronization_of(const statement& one) {
  if (is_numbered_barrier(one)) {
    const bool has_thread_count = one.operands.size() > (one.has("red") ? 3U : 1U);
    return barrier_number(one) == 0 && !has_thread_count ? synchronization::block_barrier
                                                         : synchronization::other_barrier;
  }
  if (is_one_of(one.opcode, {"bar", "barrier", "mbarrier"})) return synchronization::other_barrier;
  if (!is_one_of(one.opcode, {"membar", "fence"})) return synchronization::none;
  return one.has_any({"cta", "cluster"}) || space_of(one) == space::shared ? synchronization::block_fence
                                                                           : synchronization::wide_fence;
}

bool may_share_block_barrier(const statement& one) {
  return is_numbered_barrier(one) && barrier_number(one).value_or(0) == 0 &&
         synchronization_of(one) == synchronization::other_barrier;
}

int callee_operand(const statement& call) {
  return !call.operands.empty() && call.operands[0].text.starts_with('(') ? 1 : 0;
}

}  // namespace samebits::ptx
