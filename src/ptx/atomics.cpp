#include "ptx/atomics.hpp"

#include "ptx/updates.hpp"

namespace samebits::ptx {
namespace {

class classifier {
 public:
  classifier(const program& code, const addresses& memory) : code_(code), memory_(memory) {}

  std::optional<cause> classify(int at) {
    const statement& one = *code_[at].code;
    if (is_bulk_float_add(one)) return cause::bulk_add;
    if (!is_atomic(one) || memory_.is_drivers(at)) return std::nullopt;
    if (as_float_add(one)) return code_.is_result_used(at) ? cause::result_is_used : cause::float_add;
    if (one.has("cas") && one.operands.size() >= 4) return classify_compare_and_swap(at);
    if (one.has("exch") && one.operands.size() >= 3) return classify_exchange(at, operand_values(at, 2));
    return code_.is_result_used(at) && picks_a_place(at) ? std::optional(cause::ticket) : std::nullopt;
  }

  const std::vector<int>& locks() const { return locks_; }

 private:
  std::vector<int> operand_values(int at, std::size_t operand) const {
    return code_.values_of(at, code_[at].code->operands[operand]);
  }

  bool is_from_memory(int at) const { return !memory_operands(*code_[at].code).empty(); }

  std::optional<cause> classify_compare_and_swap(int at) {
    std::vector<int> loaded;
    for (const int source : code_.slice(operand_values(at, 2))) {
      if (is_from_memory(source))
        loaded.insert(loaded.end(), code_[source].writes.begin(), code_[source].writes.end());
    }
    if (loaded.empty()) return classify_exchange(at, operand_values(at, 3));
    const flags old = code_.computed_from(loaded);
    const bool rounds = std::ranges::any_of(code_.slice(operand_values(at, 3)), [&](int source) {
      return is_float_arithmetic(*code_[source].code) && any_in(old, code_[source].reads);
    });
    return rounds ? std::optional(cause::compare_and_swap_loop) : std::nullopt;
  }

  // Threads that all store the same value leave the same value, whoever comes first.
  std::optional<cause> classify_exchange(int at, const std::vector<int>& stored) {
    const bool differs = std::ranges::any_of(code_.slice(stored), [&](int source) {
      const statement& one = *code_[source].code;
      return (is_from_memory(source) && !is_strong(one)) || one.text.find("%tid") != std::string_view::npos ||
             one.text.find("%ctaid") != std::string_view::npos ||
             one.text.find("%laneid") != std::string_view::npos;
    });
    const bool waits = code_[at].is_in_loop && code_.is_result_used(at);
    if (waits && (!differs || spins_in_place(at))) {
      locks_.push_back(at);
      return std::nullopt;
    }
    return differs ? std::optional(cause::exchange) : std::nullopt;
  }

  // A lock may hold its owner's number. Unlike a probe of a hash table, it tries the same address again.
  bool spins_in_place(int at) const {
    const flags result = code_.computed_from(code_[at].writes);
    for (int next = at + 1; next < code_.size() && code_[next].frame == code_[at].frame; ++next) {
      const statement& one = *code_[next].code;
      if (one.opcode != "bra") continue;
      const int target = code_[next].next[0];
      if (!any_in(result, code_[next].reads) || target > at) return false;
      const std::vector<int> address = operand_values(at, 1);
      return std::ranges::none_of(code_.slice(address),
                                  [&](int source) { return source >= target && source <= next; });
    }
    return false;
  }

  // A count that is only compared, as when the last block is elected, leaves no trace of the order.
  bool picks_a_place(int at) const {
    std::vector<int> carriers = code_[at].writes;
    flags is_followed(code_.size());
    for (std::size_t known = 0; known != carriers.size();) {
      known = carriers.size();
      const flags carries = code_.computed_from(carriers, [&](int step) {
        return !is_one_of(code_[step].code->opcode, {"setp", "set"});
      });
      for (const access& one : memory_.accesses()) {
        const statement& user = *code_[one.step].code;
        if (one.operand != none && any_in(carries, operand_values(one.step, one.operand))) return true;
        if (user.opcode != "st" || is_followed[one.step] || user.operands.size() < 2 ||
            !any_in(carries, operand_values(one.step, 1)))
          continue;
        if (one.may_be_global && !is_strong(user)) return true;
        is_followed[one.step] = true;
        add_shared_readers(one, carriers);
      }
    }
    return false;
  }

  void add_shared_readers(const access& store, std::vector<int>& values) const {
    for (const access& load : memory_.accesses()) {
      if (store.may_be_shared && load.may_be_shared && load.reads &&
          load.form.origins == store.form.origins) {
        values.insert(values.end(), code_[load.step].writes.begin(), code_[load.step].writes.end());
      }
    }
  }

  const program& code_;
  const addresses& memory_;
  std::vector<int> locks_;
};

}  // namespace

std::vector<finding_at> order_dependent_atomics(const program& code, const addresses& memory) {
  classifier atomics(code, memory);
  std::vector<finding_at> found;
  for (int at = 0; at < code.size(); ++at) {
    if (const std::optional<cause> why = atomics.classify(at)) found.push_back({*why, at});
  }
  if (atomics.locks().empty()) return found;
  const flags locked = code.after(atomics.locks());
  for (const plain_update& update : plain_updates(code, memory)) {
    if (update.adds_floats && locked[update.load->step])
      found.push_back({cause::add_under_lock, update.store->step});
  }
  return found;
}

bool has_atomics(const function& code) {
  return std::ranges::any_of(code.body,
                             [](const statement& one) { return is_atomic(one) || is_bulk_float_add(one); });
}

bool has_float_adds(const function& code) {
  return std::ranges::any_of(code.body, [](const statement& one) { return as_float_add(one).has_value(); });
}

}  // namespace samebits::ptx
