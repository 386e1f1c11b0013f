#include "ptx/lost_updates.hpp"

#include "ptx/updates.hpp"

namespace samebits::ptx {
namespace {

// Each watched load has an age: the number of times that its thread has synchronized since. After once,
// another thread's write would still race with the load or with the store. After twice, it may lie safely in
// between.
constexpr int too_old = 2;

struct watched_load {
  const access* load;
  std::string name;
  std::vector<int> stores;

  std::string address() const { return name + "_address"; }
  std::string age() const { return name + "_age"; }
  // Its bytes, eight to a word.
  std::string word(std::int64_t offset) const { return joined(name, "_word", offset / 8); }
};

class update_watcher {
 public:
  update_watcher(const program& code, const addresses& memory, editor& copy)
      : code_(code), memory_(memory), copy_(copy) {}

  void mark_atomic(int step, std::size_t count) {
    // Only the first threads store, so that the others do not queue at one address.
    copy_.insert_before(step,
                        line(".reg .b64 samebits_count") + line(".reg .pred samebits_is_first") +
                            line("ld.global.ca.u64 samebits_count, [samebits_counts+", 8 * count, "]") +
                            line("setp.eq.u64 samebits_is_first, samebits_count, 0") +
                            line("@samebits_is_first st.global.u64 [samebits_counts+", 8 * count, "], 1"));
  }

  void watch(std::vector<finding_at>& counted) {
    // A statement is changed once, for the first call of its function.
    std::map<const function*, int> first_frame;
    for (int step = 0; step < code_.size(); ++step)
      first_frame.emplace(code_.frame_of(step).code, code_[step].frame);
    std::map<int, std::vector<plain_update>> by_store;
    for (const plain_update& update : plain_updates(code_, memory_)) {
      const int step = update.load->step;
      if (first_frame[code_.frame_of(step).code] != code_[step].frame) continue;
      by_store[update.store->step].push_back(update);
      loads_.try_emplace(step, watched_load{update.load, joined("samebits_load", step)})
          .first->second.stores.push_back(update.store->step);
    }
    for (const auto& [step, load] : loads_) remember(load);
    for (const auto& [step, load] : loads_) age_between(load);
    for (const auto& [step, updates] : by_store) {
      copy_.replace(step, checked_store(updates, counted.size()));
      counted.push_back({cause::lost_update, step});
    }

    const relayed_updates relayed = find_relayed_updates(code_, memory_);
    const auto is_watched = [&](const access* one) {
      return by_store.contains(one->step) || loads_.contains(one->step);
    };
    if (std::ranges::any_of(relayed.loads, is_watched) || std::ranges::any_of(relayed.stores, is_watched))
      return;
    for (const access* load : relayed.loads) copy_.replace(load->step, noted_load(*load));
    for (const access* store : relayed.stores) {
      copy_.replace(store->step, store_checked_by_notes(*store, counted.size()));
      counted.push_back({cause::lost_update, store->step});
    }
  }

 private:
  const statement& at(int step) const { return *code_[step].code; }

  // Puts the values of a load or a store into the 64-bit registers `words`0 and up.
  std::string packed(const access& one, const std::string& words) const {
    const statement& instruction = at(one.step);
    const std::string_view type = type_of(instruction);
    const int bits = bits_of_type(type);
    std::string text;
    int position = 0;
    for (const element& value : instruction.operands[1 - one.operand].elements) {
      const std::string word = joined(words, position / 64);
      if (bits == 128) {
        text += line("mov.b128 {", word, ", ", words, position / 64 + 1, "}, ", value.text);
      } else {
        // A register may be wider than the value in it.
        const int declared =
            value.symbol == none ? 0 : code_.symbol_of(one.step, value).declared.element_bits;
        const int width = std::max({declared, bits, declared == 8 ? 8 : 16});
        const std::string kind =
            value.symbol == none && is_one_of(type, {"f32", "f64"}) ? std::string(type) : joined("b", width);
        text += joined("{\n", line(".reg .b", width, " samebits_value"), line(".reg .b64 samebits_wide"),
                       width == 8 ? line("cvt.u64.u8 samebits_wide, ", value.text)
                                  : line("mov.", kind, " samebits_value, ", copy_.text_of(one.step, value)) +
                                        line("cvt.u64.u", width, " samebits_wide, samebits_value"),
                       position % 64 == 0 ? line("mov.b64 ", word, ", samebits_wide")
                                          : line("bfi.b64 ", word, ", samebits_wide, ", word, ", ",
                                                 position % 64, ", ", bits),
                       "}\n");
      }
      position += bits;
    }
    return text;
  }

  void remember(const watched_load& watched) {
    const access& load = *watched.load;
    copy_.start_function(*code_.frame_of(load.step).code,
                         line(".reg .b64 ", watched.address(), ", ", watched.name, "_word<4>") +
                             line(".reg .b32 ", watched.age()) + line("mov.b64 ", watched.address(), ", 0") +
                             line("mov.b32 ", watched.age(), ", ", too_old));
    copy_.replace(load.step, copy_.generic_address(load, "samebits_address") +
                                 line("mov.b64 ", watched.address(), ", samebits_address") +
                                 copy_.instruction_text(load.step) + packed(load, watched.name + "_word") +
                                 line("mov.b32 ", watched.age(), ", 0"));
  }

  // The thread's own write explains a change as well as another's would.
  static std::string forget_if_overwritten(const watched_load& watched, std::uint32_t bytes) {
    return joined("{\n", line(".reg .b64 samebits_gap"), line(".reg .pred samebits_overlaps"),
                  line("sub.s64 samebits_gap, samebits_address, ", watched.address()),
                  line("add.s64 samebits_gap, samebits_gap, ", bytes - 1),
                  line("setp.lt.u64 samebits_overlaps, samebits_gap, ", bytes + watched.load->bytes - 1),
                  line("@samebits_overlaps mov.b32 ", watched.age(), ", ", too_old), "}\n");
  }

  void age_between(const watched_load& watched) {
    const int load = watched.load->step;
    const auto is_load = [&](int step) { return step == load; };
    const flags later = code_.after({&load, 1}, is_load);
    const flags earlier = code_.before(watched.stores, is_load);
    const std::string forget = line("mov.b32 ", watched.age(), ", ", too_old);
    std::map<int, std::string> changes;
    const auto change = [&](int step, const std::string& text) {
      if (step == load || !later[step] || !earlier[step]) return;
      // What happens inside a call is not followed.
      const bool is_inside_call = code_[step].frame != code_[load].frame;
      while (step != none && code_[step].frame != code_[load].frame) step = code_.frame_of(step).calling_step;
      if (step != none) changes[step] = is_inside_call ? forget : changes[step] + joined("{\n", text, "}\n");
    };
    const std::string grow_older = line("add.u32 ", watched.age(), ", ", watched.age(), ", 1");
    for (const int step :
         code_.steps_where([&](int step) { return synchronization_of(at(step)) != synchronization::none; }))
      change(step, grow_older);
    for (const access& one : memory_.accesses()) {
      const statement& instruction = at(one.step);
      if (is_strong(instruction) && code_.is_result_used(one.step) &&
          (is_atomic(instruction) || instruction.has("acquire") || code_[one.step].is_in_loop)) {
        change(one.step, grow_older);
      }
      const bool shares_space = (one.may_be_global && watched.load->may_be_global) ||
                                (one.may_be_shared && watched.load->may_be_shared);
      if (!one.writes || !shares_space || std::ranges::find(watched.stores, one.step) != watched.stores.end())
        continue;
      change(one.step, one.bytes == 0 ? forget
                                      : copy_.generic_address(one, "samebits_address") +
                                            forget_if_overwritten(watched, one.bytes));
    }
    for (const auto& [step, text] : changes) copy_.insert_before(step, text);
  }

  // Exchanges `bytes` of the store, from `offset` on, and leaves the old ones in samebits_old and the new
  // ones in samebits_new.
  std::string exchange(const access& store, std::uint32_t offset, std::uint32_t bytes) {
    std::string text =
        line("bfe.u64 samebits_new, samebits_stored", offset / 8, ", ", offset % 8 * 8, ", ", 8 * bytes) +
        line("add.s64 samebits_piece, samebits_address, ", offset);
    const std::string_view in = store.in == space::generic  ? ""
                                : store.in == space::shared ? ".shared"
                                                            : ".global";
    if (bytes >= 4 && !in.empty()) text += line("cvta.to", in, ".u64 samebits_piece, samebits_piece");
    if (bytes == 8) return text + line("atom", in, ".exch.b64 samebits_old, [samebits_piece], samebits_new");
    text += line("cvt.u32.u64 samebits_narrow, samebits_new");
    text += bytes == 4
                ? line("atom", in, ".exch.b32 samebits_narrow, [samebits_piece], samebits_narrow")
                : copy_.inlined("samebits_exchange_narrow",
                                {"samebits_piece", joined(bytes), "samebits_narrow"}, "samebits_narrow");
    return text + line("cvt.u64.u32 samebits_old, samebits_narrow");
  }

  // Compares a piece with what the load saw, and lets the load stand for the new value from now on.
  std::string compare(const plain_update& update, std::size_t number, std::uint32_t offset,
                      std::uint32_t bytes) const {
    const std::int64_t in_load = update.distance + offset;
    if (in_load < 0 || in_load >= update.load->bytes) return {};
    const std::string word = loads_.at(update.load->step).word(in_load);
    const std::string field = joined(in_load % 8 * 8, ", ", 8 * bytes);
    std::string text =
        line("bfe.u64 samebits_seen, ", word, ", ", field) +
        line("setp.ne.and.u64 samebits_differs, samebits_old, samebits_seen, samebits_completes", number);
    if (update.is_idempotent)
      text += line("setp.ne.and.u64 samebits_differs, samebits_old, samebits_new, samebits_differs");
    return text + line("or.pred samebits_is_lost, samebits_is_lost, samebits_differs") +
           line("@samebits_completes", number, " bfi.b64 ", word, ", samebits_new, ", word, ", ", field);
  }

  std::string checked_store(const std::vector<plain_update>& updates, std::size_t count) {
    const access& store = *updates[0].store;
    std::string text =
        line(".reg .b64 samebits_stored<4>, samebits_old, samebits_new, samebits_seen, samebits_piece") +
        line(".reg .b32 samebits_narrow") +
        line(".reg .pred samebits_completes<", updates.size(),
             ">, samebits_is_update, samebits_differs, samebits_is_lost, samebits_can") +
        copy_.generic_address(store, "samebits_address") + line("mov.pred samebits_is_update, 0") +
        line("mov.pred samebits_is_lost, 0");
    // A thread's local memory has no atomics, and needs none.
    text += store.in == space::generic ? line("isspacep.local samebits_can, samebits_address") +
                                             line("not.pred samebits_can, samebits_can")
                                       : line("mov.pred samebits_can, 1");
    std::uint32_t bytes = std::min(store.bytes, 8U);
    for (std::size_t each = 0; each < updates.size(); ++each) {
      const watched_load& watched = loads_.at(updates[each].load->step);
      const std::string completes = joined("samebits_completes", each);
      bytes = std::min(bytes, watched.load->bytes);
      text += line("add.s64 samebits_piece, ", watched.address(), ", ", updates[each].distance) +
              line("setp.eq.and.u64 ", completes, ", samebits_piece, samebits_address, samebits_can") +
              line("setp.lt.and.u32 ", completes, ", ", watched.age(), ", ", too_old, ", ", completes) +
              line("or.pred samebits_is_update, samebits_is_update, ", completes) +
              forget_if_overwritten(watched, store.bytes) +
              line("@", completes, " mov.b32 ", watched.age(), ", 0");
    }
    const std::string done = copy_.new_label();
    text += "@!samebits_is_update " + copy_.instruction_text(store.step) +
            line("@!samebits_is_update bra ", done) + packed(store, "samebits_stored");
    for (std::uint32_t offset = 0; offset < store.bytes; offset += bytes) {
      text += exchange(store, offset, bytes);
      for (std::size_t each = 0; each < updates.size(); ++each)
        text += compare(updates[each], each, offset, bytes);
    }
    return text + line("@samebits_is_lost red.global.add.u64 [samebits_counts+", 8 * count, "], 1") + done +
           ":\n";
  }

  // Notes are of four bytes at most.
  std::string noted_load(const access& load) {
    const std::uint32_t bytes = std::min(load.bytes, 4U);
    std::string text = line(".reg .b64 samebits_loaded<4>, samebits_piece") +
                       line(".reg .b32 samebits_narrow") + copy_.generic_address(load, "samebits_address") +
                       copy_.instruction_text(load.step) + packed(load, "samebits_loaded");
    for (std::uint32_t offset = 0; offset < load.bytes; offset += bytes) {
      text +=
          line("bfe.u64 samebits_piece, samebits_loaded", offset / 8, ", ", offset % 8 * 8, ", ", 8 * bytes) +
          line("cvt.u32.u64 samebits_narrow, samebits_piece") +
          line("add.s64 samebits_piece, samebits_address, ", offset) +
          copy_.inlined("samebits_leave_note", {"samebits_piece", joined(bytes), "samebits_narrow"});
    }
    return text;
  }

  // Several threads may store a block's one result, so replacing an equal value does not count.
  std::string store_checked_by_notes(const access& store, std::size_t count) {
    const std::uint32_t bytes = std::min(store.bytes, 4U);
    std::string text = line(".reg .b64 samebits_stored<4>, samebits_old, samebits_new, samebits_piece") +
                       line(".reg .b32 samebits_narrow") +
                       line(".reg .pred samebits_differs, samebits_is_lost") +
                       line("mov.pred samebits_is_lost, 0") +
                       copy_.generic_address(store, "samebits_address") + packed(store, "samebits_stored");
    for (std::uint32_t offset = 0; offset < store.bytes; offset += bytes) {
      text += exchange(store, offset, bytes) + line("add.s64 samebits_piece, samebits_address, ", offset) +
              copy_.inlined("samebits_has_changed", {"samebits_piece", joined(bytes), "samebits_narrow"},
                            "samebits_narrow") +
              line("setp.ne.u32 samebits_differs, samebits_narrow, 0") +
              line("setp.ne.and.u64 samebits_differs, samebits_old, samebits_new, samebits_differs") +
              line("or.pred samebits_is_lost, samebits_is_lost, samebits_differs");
    }
    return text + line("@samebits_is_lost red.global.add.u64 [samebits_counts+", 8 * count, "], 1");
  }

  const program& code_;
  const addresses& memory_;
  editor& copy_;
  std::map<int, watched_load> loads_;
};

}  // namespace

std::vector<finding_at> count_lost_updates(const program& code, const addresses& memory,
                                           std::vector<finding_at> atomics, editor& copy) {
  std::set<const statement*> seen;
  std::erase_if(atomics, [&](const finding_at& one) { return !seen.insert(code[one.step].code).second; });
  update_watcher changes(code, memory, copy);
  for (std::size_t count = 0; count < atomics.size(); ++count)
    changes.mark_atomic(atomics[count].step, count);
  changes.watch(atomics);
  if (!atomics.empty())
    copy.declare_in_module(line(".visible .global .align 8 .u64 samebits_counts[", atomics.size(), "]"));
  return atomics;
}

}  // namespace samebits::ptx
