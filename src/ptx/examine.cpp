#include "ptx/examine.hpp"

#include "ptx/atomics.hpp"
#include "ptx/exact_adds.hpp"
#include "ptx/lost_updates.hpp"

namespace samebits::ptx {
namespace {

template <class T>
void add_if_new(std::vector<T>& all, T one) {
  if (std::ranges::find(all, one) == all.end()) all.push_back(std::move(one));
}

// CUB hands out tiles by a ticket, which changes none of its results.
bool is_from_cub(std::string_view name) {
  return name.starts_with("_ZN3cub") || name.starts_with("_ZN6thrust");
}

bool is_well_formed(const program& code, const access& add) {
  const statement& one = *code[add.step].code;
  if (add.operand == none || std::ssize(one.operands) <= add.operand + 1 || add.bytes > 16) return false;
  const operand& values = one.operands[add.operand + 1];
  if (as_float_add(one)->type == format::f64 && lanes_of(one) > 1) return false;
  return values.is == operand::kind::other ? lanes_of(one) == 1
                                           : std::ssize(values.elements) == lanes_of(one);
}

class examiner {
 public:
  examiner(const program& code, gpu device, const line_finder& find_lines)
      : code_(code), memory_(code), copy_(code, device), find_lines_(find_lines) {}

  examined_kernel examine(purpose use) && {
    std::vector<finding_at> atomics = order_dependent_atomics(code_, memory_);
    if (is_from_cub(code_.kernel().name))
      std::erase_if(atomics, [](const finding_at& one) { return one.why == cause::ticket; });
    result_.may_wait = may_wait(code_, memory_);
    const std::optional<deferral> plan = plan_adds(atomics);
    if (use == purpose::check) {
      watch(atomics);
    } else {
      for (const finding_at& one : atomics) {
        if (one.why != cause::float_add) add_if_new(result_.varying, located(one));
      }
      if (result_.obstacle) add_if_new(result_.varying, *result_.obstacle);
      if (plan) {
        make_adds_exact(code_, *plan, copy_);
        result_.copy = copy_.finish();
      }
    }
    if (!result_.copy.empty()) describe_launch(plan);
    return std::move(result_);
  }

 private:
  finding located(const finding_at& one) const { return {one.why, users_line(code_, one.step, find_lines_)}; }

  std::optional<deferral> plan_adds(const std::vector<finding_at>& atomics) {
    const auto refuse = [&](const finding_at& why) {
      result_.obstacle = located(why);
      return std::nullopt;
    };
    if (!code_.indirect_calls().empty() && any_function_adds())
      return refuse({cause::calls_through_pointer, code_.indirect_calls()[0]});
    const auto first_add = std::ranges::find(atomics, cause::float_add, &finding_at::why);
    if (first_add == atomics.end()) return std::nullopt;
    result_.add_line = located(*first_add).line;
    for (const finding_at& one : atomics) {
      if (one.why == cause::result_is_used || one.why == cause::compare_and_swap_loop ||
          one.why == cause::bulk_add)
        return refuse(one);
    }
    if (copy_.uncopyable_step() != none) return refuse({cause::cannot_be_copied, copy_.uncopyable_step()});
    deferral plan = plan_deferral(code_, memory_);
    if (plan.obstacle) return refuse(*plan.obstacle);
    for (const access* add : plan.adds) {
      if (!is_well_formed(code_, *add))
        throw syntax_error(code_[add->step].code->line, "an add has an unknown form");
    }
    return plan;
  }

  bool any_function_adds() const {
    const module& source = code_.source();
    return has_float_adds(code_.kernel()) ||
           std::ranges::any_of(source.device_function_names(), [&](std::string_view name) {
             const function* const code = source.find_function(name);
             return code != nullptr && has_float_adds(*code);
           });
  }

  void watch(std::vector<finding_at> atomics) {
    if (copy_.uncopyable_step() != none) {
      result_.unexamined =
          "It calls through a pointer, or uses a texture reference, so it cannot be watched.";
      return;
    }
    // A lock is not an atomic that `check` lists.
    std::erase_if(atomics, [](const finding_at& one) { return one.why == cause::add_under_lock; });
    for (const finding_at& one : count_lost_updates(code_, memory_, std::move(atomics), copy_))
      result_.counted.push_back(located(one));
    if (!result_.counted.empty()) result_.copy = copy_.finish();
  }

  void describe_launch(const std::optional<deferral>& plan) {
    result_.ptx_version = code_.source().version();
    std::uint64_t end = 0;
    for (const int one : code_.kernel().parameters) {
      const variable& declared = code_.kernel().symbols[one].declared;
      const std::uint64_t offset = detail::round_up(end, declared.alignment);
      result_.parameters.push_back(
          {static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(declared.bytes)});
      end = offset + declared.bytes;
    }
    result_.variables.assign(copy_.variables().begin(), copy_.variables().end());
    if (!plan) return;

    result_.shared_formats = plan->shared_formats;
    result_.may_signal = plan->may_signal;
    bool adds_in_loop = false;
    for (const access* add : plan->adds) {
      if (!add->may_be_global) continue;
      const float_add kind = *as_float_add(*code_[add->step].code);
      add_if_new(result_.memory.targets, {at_launch(*add), kind.type});
      result_.most_adds_per_thread += kind.count;
      adds_in_loop |= code_[add->step].is_in_loop;
    }
    if (adds_in_loop) result_.most_adds_per_thread = 0;
    for (const auto& [one, may_follow_add] : plan->bystanders) {
      add_if_new(result_.memory.bystanders, {at_launch(*one), one->reads, may_follow_add, one->bytes != 0,
                                             users_line(code_, one->step, find_lines_)});
    }
  }

  // The access's place, with its origins turned into the launch's pointers.
  place at_launch(const access& one) {
    place where = place_of(one);
    where.pointers.clear();
    for (const int number : one.form.origins) {
      const origin& from = memory_.origins()[number];
      if (!from.is_global()) continue;
      pointer_source source{from.parameter, static_cast<std::uint32_t>(from.offset)};
      if (from.is == origin::kind::global_variable) {
        source.offset = static_cast<std::uint32_t>(std::ranges::find(copy_.variables(), from.name) -
                                                   copy_.variables().begin());
      } else if (from.offset < 0 || from.offset + 8 > result_.parameters[from.parameter].bytes) {
        throw syntax_error(code_[one.step].code->line, "a parameter is read past its end");
      }
      const auto [known, is_new] =
          pointer_of_origin_.try_emplace(number, static_cast<int>(result_.memory.sources.size()));
      if (is_new) result_.memory.sources.push_back(source);
      where.pointers.push_back(known->second);
    }
    return where;
  }

  const program& code_;
  addresses memory_;
  editor copy_;
  const line_finder& find_lines_;
  std::map<int, int> pointer_of_origin_;
  examined_kernel result_;
};

}  // namespace

examined_kernel examine(const module& source, const function& kernel, purpose use, gpu device,
                        const line_finder& find_lines) {
  const program code(source, kernel);
  if (!code.outside_calls().empty()) {
    const statement& call = *code[code.outside_calls()[0]].code;
    return {.unexamined =
                joined("It calls ", call.operands[callee_operand(call)].text,
                       ", which is in another module. Build it without -rdc, and launch no kernel from it.")};
  }
  const bool may_have_atomics =
      !code.indirect_calls().empty() ||
      std::ranges::any_of(code.functions(), [](const function* one) { return has_atomics(*one); });
  const bool may_poll = !code.steps_where([&](int at) { return is_strong(*code[at].code); }).empty();
  if (use == purpose::run && !may_have_atomics && !may_poll) return {};
  return examiner(code, device, find_lines).examine(use);
}

}  // namespace samebits::ptx
