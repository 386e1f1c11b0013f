#include "ptx/program.hpp"

namespace samebits::ptx {
namespace {

// A copy for each call can grow without bound. This many steps take about a gigabyte.
constexpr std::size_t most_steps = 4'000'000;
constexpr std::uint64_t largest_parameter = 1 << 16;

// The driver gives these to every module, and they write no memory of the program's.
bool is_system_call(std::string_view name) {
  return is_one_of(name, {"vprintf", "__assertfail", "malloc", "free", "cudaGraphSetConditional"});
}

int values_in(const symbol& name) {
  if (name.is_register()) return 1;
  if (name.declared.lives_in != space::param) return 0;
  return static_cast<int>((std::min(name.declared.bytes, largest_parameter) + 3) / 4);
}

bool reads_memory(const statement& one) {
  return std::ranges::any_of(one.operands, [](const operand& each) { return each.text.starts_with('['); });
}

}  // namespace

program::program(const module& source, const function& kernel) : source_(source) {
  add_frame(kernel, none);
  // Pairs of a frame, and a step at which its caller goes on.
  std::vector<std::pair<int, int>> returns;
  for (int at = 0; at < size(); ++at) connect(at, returns);
  for (const auto& [callee, resume] : returns) {
    steps_[frames_[callee].first_step + frames_[callee].code->body.size()].next.push_back(resume);
  }
  writers_.resize(readers_.size());
  for (int at = 0; at < size(); ++at) {
    find_values(at);
    const step& one = steps_[at];
    for (const int next : one.next) steps_[next].previous.push_back(at);
    for (const int value : one.reads) readers_[value].push_back(at);
    for (const int value : one.writes) writers_[value].push_back(at);
    for (const auto& [to, from] : one.copies) {
      writers_[to].push_back(at);
      if (from != none) readers_[from].push_back(at);
    }
  }
  find_loops();
  find_used_values();
}

// A frame has a step for each statement, and a last one at which all its returns meet.
int program::add_frame(const function& code, int calling_step) {
  static const statement end_of_body;
  if (steps_.size() + code.body.size() > most_steps)
    throw syntax_error(0, "the kernel and its calls are too long");
  const int number = static_cast<int>(frames_.size());
  frame& added = frames_.emplace_back(frame{&code, size(), calling_step});
  for (const symbol& name : code.symbols) {
    added.values.push_back(values_in(name) == 0 ? none : value_count());
    readers_.resize(readers_.size() + values_in(name));
  }
  for (const statement& one : code.body) steps_.push_back({&one, number});
  steps_.push_back({&end_of_body, number});
  if (std::ranges::find(functions_, &code) == functions_.end()) functions_.push_back(&code);
  return number;
}

void program::connect(int at, std::vector<std::pair<int, int>>& returns) {
  const function& owner = *frame_of(at).code;
  const int first = frame_of(at).first_step;
  const int last = first + static_cast<int>(owner.body.size());
  if (at == last) return;
  const statement& one = *steps_[at].code;
  const auto label_in = [&](const element& name) {
    if (name.symbol == none || owner.symbols[name.symbol].is != symbol::kind::label)
      throw syntax_error(one.line, "a branch has no label");
    return owner.symbols[name.symbol].statement;
  };
  if (is_one_of(one.opcode, {"bra", "brx"})) {
    if (one.operands.empty() || one.operands.back().is != operand::kind::single)
      throw syntax_error(one.line, "a branch has no label");
    const int label = label_in(one.operands.back().elements[0]);
    if (one.opcode == "bra") {
      steps_[at].next.push_back(first + label);
    } else {
      const statement& table = *steps_[first + label + 1].code;
      if (table.operands.size() != 1) throw syntax_error(one.line, "a branch has no table");
      for (const element& name : table.operands[0].elements)
        steps_[at].next.push_back(first + label_in(name));
    }
  } else if (one.opcode == "ret") {
    steps_[at].next.push_back(last);
  } else if (one.opcode == "call") {
    connect_call(at, returns);
  }
  if (one.is_predicated() || !is_one_of(one.opcode, {"bra", "brx", "ret", "exit", "trap", "call"}))
    steps_[at].next.push_back(at + 1);
}

void program::connect_call(int at, std::vector<std::pair<int, int>>& returns) {
  const statement& one = *steps_[at].code;
  const std::size_t named_at = callee_operand(one);
  if (named_at >= one.operands.size() || one.operands[named_at].is != operand::kind::single) {
    throw syntax_error(one.line, "a call has no function");
  }
  const element& name = one.operands[named_at].elements[0];
  const bool is_direct = name.symbol != none && symbol_of(at, name).is == symbol::kind::outer_name;
  const function* const callee = is_direct ? source_.find_function(name.text) : nullptr;
  if (callee == nullptr || !callee->has_body) {
    if (callee == nullptr) {
      indirect_calls_.push_back(at);
    } else if (!is_system_call(callee->name)) {
      outside_calls_.push_back(at);
    } else if (std::ranges::find(functions_, callee) == functions_.end()) {
      functions_.push_back(callee);
    }
    steps_[at].next.push_back(at + 1);
    if (named_at == 1) steps_[at].writes = values_of(at, one.operands[0]);
    for (std::size_t other = named_at; other < one.operands.size(); ++other) {
      for (const int value : values_of(at, one.operands[other])) steps_[at].reads.push_back(value);
    }
    return;
  }

  // A recursive call goes back to the frame that is running.
  int target = none;
  for (int caller = at; caller != none && target == none; caller = frame_of(caller).calling_step) {
    if (frame_of(caller).code == callee) target = steps_[caller].frame;
  }
  if (target == none) target = add_frame(*callee, at);
  steps_[at].next.push_back(frames_[target].first_step);
  returns.emplace_back(target, at + 1);

  const auto bind = [&](const std::vector<int>& formals, std::size_t list, bool are_results) {
    if (formals.empty()) return;
    if (list >= one.operands.size() || one.operands[list].elements.size() != formals.size()) {
      throw syntax_error(one.line, "a call does not fit its function");
    }
    for (std::size_t each = 0; each < formals.size(); ++each) {
      const element& actual = one.operands[list].elements[each];
      const int outer = value_of(at, actual);
      for (int part = 0; part < values_in(callee->symbols[formals[each]]); ++part) {
        const int inner = frames_[target].values[formals[each]] + part;
        const int given = outer != none && part < values_in(symbol_of(at, actual)) ? outer + part : none;
        if (!are_results) steps_[at].copies.emplace_back(inner, given);
        if (are_results && given != none) steps_[at].copies.emplace_back(given, inner);
      }
    }
  };
  bind(callee->parameters, named_at + 1, false);
  if (named_at == 1) bind(callee->results, 0, true);
}

std::vector<int> program::values_of(int at, const operand& names) const {
  std::vector<int> values;
  for (const element& name : names.elements) {
    if (value_of(at, name) == none) continue;
    for (int part = 0; part < values_in(symbol_of(at, name)); ++part)
      values.push_back(value_of(at, name) + part);
  }
  return values;
}

void program::find_values(int at) {
  step& own = steps_[at];
  const statement& one = *own.code;
  if (one.is != statement::kind::instruction) return;
  if (const int predicate = value_of(at, one.predicate); predicate != none) own.reads.push_back(predicate);
  if (one.opcode == "call") return;

  const bool is_load = one.opcode == "ld";
  if ((is_load || one.opcode == "st") && space_of(one) == space::param && one.operands.size() == 2 &&
      one.operands[is_load].is == operand::kind::address) {
    const element& place = one.operands[is_load].elements[0];
    const bool is_kernels =
        own.frame == 0 && std::ranges::find(kernel().parameters, place.symbol) != kernel().parameters.end();
    if (value_of(at, place) != none && !symbol_of(at, place).is_register() && !is_kernels) {
      const int bytes = bits_of_type(type_of(one)) / 8;
      auto offset = static_cast<std::uint64_t>(place.number);
      for (const element& moved : one.operands[!is_load].elements) {
        if (offset / 4 >= static_cast<std::uint64_t>(values_in(symbol_of(at, place)))) break;
        const int part = value_of(at, place) + static_cast<int>(offset / 4);
        const int held = value_of(at, moved);
        const int end =
            std::min(part + std::max(bytes / 4, 1), value_of(at, place) + values_in(symbol_of(at, place)));
        for (int each = part; each < end; ++each) {
          if (!is_load) own.copies.emplace_back(each, held);
          if (is_load && held != none) own.copies.emplace_back(held, each);
        }
        offset += bytes;
      }
      return;
    }
  }
  for (std::size_t each = 0; each < one.operands.size(); ++each) {
    std::vector<int>& list = each == 0 && has_result(one) ? own.writes : own.reads;
    for (const int value : values_of(at, one.operands[each])) list.push_back(value);
    for (const element& name : one.operands[each].elements) {
      const bool is_outer = name.symbol != none && symbol_of(at, name).is == symbol::kind::outer_name;
      if (is_outer && source_.find_variable(name.text) == nullptr) indirect_calls_.push_back(at);
    }
  }
}

// Kosaraju's algorithm for the strongly connected components.
void program::find_loops() {
  std::vector<int> finished;
  flags seen(size());
  std::vector<std::pair<int, std::size_t>> path{{0, 0}};
  seen[0] = true;
  while (!path.empty()) {
    auto& [at, edge] = path.back();
    if (edge == steps_[at].next.size()) {
      finished.push_back(at);
      path.pop_back();
    } else if (const int next = steps_[at].next[edge++]; !seen[next]) {
      seen[next] = true;
      path.emplace_back(next, 0);
    }
  }
  for (auto root = finished.rbegin(); root != finished.rend(); ++root) {
    if (!seen[*root]) continue;
    std::vector<int> component{*root};
    seen[*root] = false;
    for (std::size_t each = 0; each < component.size(); ++each) {
      for (const int earlier : steps_[component[each]].previous) {
        if (seen[earlier]) component.push_back(earlier);
        seen[earlier] = false;
      }
    }
    for (const int member : component) steps_[member].is_in_loop = component.size() > 1;
  }
}

void program::find_used_values() {
  is_used_.resize(value_count());
  std::vector<int> pending;
  const auto use = [&](int value) {
    if (value == none || is_used_[value]) return;
    is_used_[value] = true;
    pending.push_back(value);
  };
  for (const step& one : steps_) {
    if (has_effect(*one.code)) std::ranges::for_each(one.reads, use);
  }
  while (!pending.empty()) {
    const int value = pending.back();
    pending.pop_back();
    for (const int writer : writers_[value]) {
      std::ranges::for_each(steps_[writer].reads, use);
      for (const auto& [to, from] : steps_[writer].copies) {
        if (to == value) use(from);
      }
    }
  }
}

bool program::is_result_used(int at) const { return any_in(is_used_, steps_[at].writes); }

std::vector<int> program::steps_where(const std::function<bool(int)>& holds) const {
  std::vector<int> found;
  for (int at = 0; at < size(); ++at) {
    if (steps_[at].code->is == statement::kind::instruction && holds(at)) found.push_back(at);
  }
  return found;
}

flags program::walk(std::span<const int> starts, std::vector<int> step::*edges,
                    const std::function<bool(int)>& stops) const {
  flags reached(size());
  std::vector<int> pending(starts.begin(), starts.end());
  while (!pending.empty()) {
    const int at = pending.back();
    pending.pop_back();
    for (const int other : steps_[at].*edges) {
      if (!reached[other] && !(stops && stops(other))) pending.push_back(other);
      reached[other] = true;
    }
  }
  return reached;
}

flags program::after(std::span<const int> starts, const std::function<bool(int)>& stops) const {
  return walk(starts, &step::next, stops);
}

flags program::before(std::span<const int> starts, const std::function<bool(int)>& stops) const {
  return walk(starts, &step::previous, stops);
}

flags program::computed_from(std::vector<int> values, const std::function<bool(int)>& passes) const {
  flags reached(value_count());
  while (!values.empty()) {
    const int value = values.back();
    values.pop_back();
    if (reached[value]) continue;
    reached[value] = true;
    for (const int at : readers_[value]) {
      const step& reader = steps_[at];
      for (const auto& [to, from] : reader.copies) {
        if (from == value) values.push_back(to);
      }
      if (!reads_memory(*reader.code) && (!passes || passes(at)))
        values.insert(values.end(), reader.writes.begin(), reader.writes.end());
    }
  }
  return reached;
}

std::vector<int> program::slice(std::vector<int> values) const {
  flags seen(value_count());
  std::vector<int> found;
  while (!values.empty()) {
    const int value = values.back();
    values.pop_back();
    if (value == none || seen[value]) continue;
    seen[value] = true;
    for (const int at : writers_[value]) {
      const step& writer = steps_[at];
      for (const auto& [to, from] : writer.copies) {
        if (to == value) values.push_back(from);
      }
      if (writer.writes.empty()) continue;
      found.push_back(at);
      if (!reads_memory(*writer.code)) values.insert(values.end(), writer.reads.begin(), writer.reads.end());
    }
  }
  return found;
}

}  // namespace samebits::ptx
