// A kernel with all that it calls, as one graph of control flow and one of data flow. Each call gets its own
// copy of the callee, so the analyses see through calls as if they had been inlined.
#pragma once

#include <functional>
#include <span>

#include "ptx/instructions.hpp"
#include "ptx/module.hpp"

namespace samebits::ptx {

// A set of steps or of values, with a flag for each.
using flags = std::vector<bool>;

// One statement of one call. A value is a register, or four bytes of a parameter.
struct step {
  const statement* code = nullptr;
  int frame = 0;
  std::vector<int> next;
  std::vector<int> previous;
  std::vector<int> reads;
  std::vector<int> writes;
  // Arguments and results move unchanged, as pairs of (to, from).
  std::vector<std::pair<int, int>> copies;
  bool is_in_loop = false;
};

struct frame {
  const function* code = nullptr;
  int first_step = 0;
  int calling_step = none;
  // The first value of each symbol.
  std::vector<int> values;
};

class program {
 public:
  // Throws syntax_error.
  program(const module& source, const function& kernel);

  const module& source() const { return source_; }
  const function& kernel() const { return *frames_[0].code; }
  const step& operator[](int at) const { return steps_[at]; }
  int size() const { return static_cast<int>(steps_.size()); }
  int value_count() const { return static_cast<int>(readers_.size()); }
  const frame& frame_of(int at) const { return frames_[steps_[at].frame]; }
  const symbol& symbol_of(int at, const element& name) const {
    return frame_of(at).code->symbols[name.symbol];
  }
  // `none` for a number, and for a name that holds no value.
  int value_of(int at, const element& name) const {
    return name.symbol == none ? none : frame_of(at).values[name.symbol];
  }
  std::vector<int> values_of(int at, const operand& names) const;
  const std::vector<int>& readers(int value) const { return readers_[value]; }

  // Each once, the kernel first. Those without a body are among them.
  const std::vector<const function*>& functions() const { return functions_; }
  // Steps that call through a pointer or take a function's address, and steps that call another module.
  const std::vector<int>& indirect_calls() const { return indirect_calls_; }
  const std::vector<int>& outside_calls() const { return outside_calls_; }

  std::vector<int> steps_where(const std::function<bool(int)>& holds) const;

  // The steps that can run after one of these, or before. A path ends at a step for which `stops` holds.
  flags after(std::span<const int> starts, const std::function<bool(int)>& stops = nullptr) const;
  flags before(std::span<const int> starts, const std::function<bool(int)>& stops = nullptr) const;

  // These values, and all that is computed from them by steps for which `passes` holds. Nothing passes
  // through memory, so a loaded value does not count as computed from its address.
  flags computed_from(std::vector<int> values, const std::function<bool(int)>& passes = nullptr) const;
  // The steps that compute these values, back to the loads that they start from.
  std::vector<int> slice(std::vector<int> values) const;

  // Whether the step's result can change what the kernel does.
  bool is_result_used(int at) const;

 private:
  int add_frame(const function& code, int calling_step);
  void connect(int at, std::vector<std::pair<int, int>>& returns);
  void connect_call(int at, std::vector<std::pair<int, int>>& returns);
  void find_values(int at);
  void find_loops();
  void find_used_values();
  flags walk(std::span<const int> starts, std::vector<int> step::*edges,
             const std::function<bool(int)>& stops) const;

  const module& source_;
  std::vector<step> steps_;
  std::vector<frame> frames_;
  std::vector<const function*> functions_;
  std::vector<int> indirect_calls_;
  std::vector<int> outside_calls_;
  std::vector<std::vector<int>> readers_;
  std::vector<std::vector<int>> writers_;
  flags is_used_;
};

inline bool any_in(const flags& set, std::span<const int> members) {
  return std::ranges::any_of(members, [&](int member) { return member != none && set[member]; });
}

}  // namespace samebits::ptx
