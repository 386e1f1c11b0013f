#include "driver/kernel.hpp"

#include <cxxabi.h>

#include "driver/image.hpp"
#include "driver/libraries.hpp"
#include "driver/settings.hpp"

namespace samebits::driver {
namespace {

// As in the source, without its result and its parameters.
std::string readable(const std::string& symbol) {
  const std::unique_ptr<char, void (*)(void*)> whole(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  if (!whole || !symbol.starts_with("_Z")) return symbol;
  std::string_view name = whole.get();
  for (int depth = 0; name.ends_with(')') || (depth > 0 && !name.empty());) {
    depth += name.ends_with(')') - name.ends_with('(');
    name.remove_suffix(1);
    if (depth == 0) break;
  }
  if (name.starts_with("void ")) name.remove_prefix(5);
  std::string shorter(name);
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  for (std::size_t at; (at = shorter.find(unnamed)) != std::string::npos;) shorter.erase(at, unnamed.size());
  return shorter;
}

ptx::pointer pointer_at(std::uint64_t address) {
  ptx::pointer found{address};
  // Most numbers that are not pointers are small.
  if (address < 4096) return found;
  CUpointer_attribute which[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  void* values[] = {&found.start, &found.bytes};
  const bool is_known = SAMEBITS_REAL(cuPointerGetAttributes)(2, which, values, address) == CUDA_SUCCESS;
  return is_known && address - found.start < found.bytes ? found : ptx::pointer{address};
}

std::string reason_of(const ptx::finding& one) { return std::string(ptx::explanation(one.why)); }

}  // namespace

std::uint64_t planes_needed(const ptx::launch_outcomes& outcomes) {
  return *static_cast<const volatile cell*>(&outcomes.planes_needed);
}

void launch_plan::use(const shadow& taken) {
  after.source = taken.address;
  slot_mask = taken.layout.slot_mask;
  arguments.insert(arguments.end(), {&after.source, &slot_mask, &guards_are_on});
}

kernel::kernel(context& owner, CUfunction handle) : owner_(owner), function_(handle) {
  // The runtime launches by a CUkernel, which is the same for every context.
  if (SAMEBITS_REAL(cuFuncGetModule)(&module_, handle) != CUDA_SUCCESS) {
    SAMEBITS_REAL(cuKernelGetLibrary)(&library_, reinterpret_cast<CUkernel>(handle));
    SAMEBITS_REAL(cuKernelGetFunction)(&function_, reinterpret_cast<CUkernel>(handle));
    SAMEBITS_REAL(cuFuncGetModule)(&module_, function_);
    remember_library(module_, library_);
  } else if (!loaded_images::find(module_)) {
    library_ = library_of(module_);
  }
  usual_.counter = owner_.counts.take(1);
  examine();
}

void kernel::examine() {
  const char* symbol = nullptr;
  SAMEBITS_REAL(cuFuncGetName)(&symbol, function_);
  const loaded_kernel loaded{symbol != nullptr ? symbol : "a kernel",
                             attribute_of(function_, CU_FUNC_ATTRIBUTE_PTX_VERSION),
                             attribute_of(function_, CU_FUNC_ATTRIBUTE_BINARY_VERSION)};
  name_ = readable(loaded.name);
  const std::shared_ptr<image> source =
      loaded_images::find(library_ != nullptr ? static_cast<const void*>(library_) : module_);
  const owner from = source ? source->from() : owner_of(nullptr);
  const auto explain = [&](const meaning& what) { owner_.counts.explain(usual_.counter, what); };
  if (from.is == owner::kind::samebits || loaded.name.starts_with("_ZN8samebits")) return explain({});
  if (from.is == owner::kind::nvidia)
    return explain({from.file, result::not_examined, "", "NVIDIA's libraries are never examined."});

  try {
    std::optional<ptx::examined_kernel> found;
    if (source)
      found = source->examine(loaded, the_settings().purpose, owner_.gpu(), the_settings().cache_folder);
    if (found) {
      examined_ = std::move(*found);
    } else if (from.is == owner::kind::pytorch) {
      return explain(
          {from.file, result::not_examined, "",
           is_checking() ? "It has no PTX." : "It has no PTX. The switch watches its operators instead."});
    } else {
      examined_.unexamined =
          ptx::joined("It has no PTX for this GPU in ", from.file,
                      ". Rebuild it with nvcc -lineinfo, or with +PTX in TORCH_CUDA_ARCH_LIST.");
    }
  } catch (const std::exception& error) {
    examined_ = {.unexamined =
                     ptx::joined("Its code in ", from.file, " could not be read (", error.what(), ").")};
  }

  if (!examined_.unexamined.empty()) {
    usual_.refusal = {name_, result::not_examined, "", examined_.unexamined};
    explain(*usual_.refusal);
  } else if (!examined_.varying.empty()) {
    usual_.refusal = {name_, result::may_vary, examined_.varying[0].line, reason_of(examined_.varying[0])};
    explain_varying(usual_.counter);
  } else {
    explain(has_copy() && !is_checking() ? meaning{name_, result::exact, examined_.add_line} : meaning{});
  }
}

void kernel::explain_varying(cell* counter) {
  for (const ptx::finding& one : examined_.varying)
    owner_.counts.explain(counter, {name_, result::may_vary, one.line, reason_of(one)});
}

kernel::verdict& kernel::verdict_for(const std::string& reason, const std::string& line) {
  verdict& found = other_verdicts_[reason + line];
  if (found.counter == nullptr) {
    found.refusal = {name_, is_checking() ? result::not_examined : result::may_vary,
                     line.empty() ? examined_.add_line : line, reason};
    found.counter = owner_.counts.take_for(*found.refusal);
    explain_varying(found.counter);
  }
  return found;
}

launch_plan kernel::plan_for(verdict& found) {
  const bool is_refused = the_settings().is_strict && found.refusal;
  if (is_refused && !std::atomic_ref(found.has_told).exchange(true)) report_refusal(*found.refusal);
  return {found.counter, is_refused};
}

launch_plan kernel::as_it_was(const std::string& reason, const std::string& line) {
  return plan_for(verdict_for(reason, line));
}

void kernel::doubt(launch_plan& plan, const std::string& reason) {
  const launch_plan doubted = as_it_was(reason);
  plan.counter = doubted.counter;
  plan.is_refused = doubted.is_refused;
}

std::vector<void*> kernel::arguments_of(const launch& call) const {
  const std::vector<ptx::parameter>& all = examined_.parameters;
  if (call.arguments != nullptr) return std::vector<void*>(call.arguments, call.arguments + all.size());
  char* block = nullptr;
  std::size_t bytes = 0;
  for (void** option = call.extra; option != nullptr && *option != CU_LAUNCH_PARAM_END; option += 2) {
    if (*option == CU_LAUNCH_PARAM_BUFFER_POINTER) block = static_cast<char*>(option[1]);
    if (*option == CU_LAUNCH_PARAM_BUFFER_SIZE) bytes = *static_cast<std::size_t*>(option[1]);
  }
  std::vector<void*> arguments;
  for (const ptx::parameter& one : all) {
    if (block == nullptr || one.offset + one.bytes > bytes) return {};
    arguments.push_back(block + one.offset);
  }
  return arguments;
}

std::vector<ptx::pointer> kernel::pointers_in(const std::vector<void*>& arguments) const {
  std::vector<ptx::pointer> pointers;
  for (const ptx::pointer_source& source : examined_.memory.sources) {
    std::uint64_t address = 0;
    if (source.parameter >= 0)
      std::memcpy(&address, static_cast<const char*>(arguments[source.parameter]) + source.offset,
                  sizeof address);
    pointers.push_back(source.parameter >= 0 ? pointer_at(address) : copies_->variables()[source.offset]);
  }
  return pointers;
}

launch_plan kernel::plan(const launch& call, const shadow_use& use) {
  launch_plan plan = plan_for(usual_);
  if (!has_copy() || plan.is_refused) return plan;
  try {
    if (!failure_.empty()) return as_it_was(failure_);
    if (!copies_) copies_.emplace(owner_, function_, examined_);
    plan.arguments = arguments_of(call);
    if (plan.arguments.size() != examined_.parameters.size())
      return as_it_was("Its launch has fewer arguments than its PTX.");
    const std::vector<ptx::pointer> pointers = pointers_in(plan.arguments);
    ptx::launch_verdict found = ptx::judge(examined_.memory, pointers);
    if (examined_.may_signal && owner_.waiting_streams.size() > owner_.waiting_streams.count(use.stream_id)) {
      found.obstacle = {ptx::cause::signals_others, examined_.add_line};
    }
    if (found.obstacle && !is_checking()) return as_it_was(reason_of(*found.obstacle), found.obstacle->line);

    const compiled_copy* const copy = copies_->fitting(call);
    if (copy == nullptr)
      return as_it_was(
          "The rewritten kernel does not fit this launch. Use smaller blocks, or 48 bytes less shared "
          "memory.");
    plan.copy = copy->function;
    plan.shared_bytes = copies_->shared_bytes(call.shared_bytes);
    plan.use_of_shadow = use;
    plan.guards_are_on = found.needs_guards;
    is_checking() ? plan_collecting(plan, *copy, examined_.obstacle ? examined_.obstacle : found.obstacle)
                  : plan_settling(plan, call, pointers);
    return plan;
  } catch (const std::exception& error) {
    failure_ = ptx::joined("The rewritten kernel could not be loaded (", error.what(), ").");
    return as_it_was(failure_);
  }
}

follower kernel::settling() {
  workshop& shop = owner_.shop();
  if (outcomes_ == nullptr) {
    outcomes_ = reinterpret_cast<ptx::launch_outcomes*>(
        owner_.counts.take(sizeof(ptx::launch_outcomes) / sizeof(cell)));
    shop.outcomes.push_back(outcomes_);
    // The host has counted these launches as exact by the time that the GPU finds otherwise.
    for (const auto& [counter, reason] :
         {std::pair(&outcomes_->shadow_was_full,
                    std::string("Its adds needed more GPU memory than they had, so some were rounded. Later "
                                "launches get more, if it is free.")),
          std::pair(&outcomes_->target_was_seen, reason_of({ptx::cause::sees_target}))}) {
      owner_.counts.explain(counter, {name_, result::may_vary, examined_.add_line, reason});
      owner_.counts.explain(counter, {name_, result::exact, examined_.add_line, "", -1});
    }
  }
  // Any number of blocks gives the same result. Fewer start sooner.
  const std::uint64_t needed = planes_needed(*outcomes_);
  const std::uint64_t fewest_blocks = owner_.multiprocessors();
  const std::uint64_t most_blocks = ptx::settle_blocks_per_multiprocessor * fewest_blocks;
  return {.function = shop.settle,
          .blocks = static_cast<unsigned>(needed == 0 ? most_blocks
                                                      : std::clamp(2 * needed, fewest_blocks, most_blocks)),
          .cells = owner_.counts.address_on_gpu(&outcomes_->shadow_was_full),
          .number = static_cast<std::uint32_t>(needed),
          .is_strict = the_settings().is_strict};
}

void kernel::plan_settling(launch_plan& plan, const launch& call, std::span<const ptx::pointer> pointers) {
  plan.after = settling();
  launch_size size{call.blocks() * call.block_threads(), copies_->resident_shared_bytes()};
  for (int at = 0; at < std::ssize(plan.arguments); ++at) {
    const std::size_t first = size.numbers.size();
    size.numbers.resize(first + examined_.parameters[at].bytes / 4);
    std::memcpy(size.numbers.data() + first, plan.arguments[at], (size.numbers.size() - first) * 4);
    for (std::size_t each = 0; each < pointers.size(); ++each) {
      const ptx::pointer_source& source = examined_.memory.sources[each];
      if (source.parameter == at && pointers[each].bytes != 0)
        std::fill_n(size.numbers.begin() + first + source.offset / 4, 2, 0);
    }
  }
  plan.planes = sizing_.planes_for(examined_, pointers, size, plan.after.number);
  plan.use_of_shadow.targets = target_ranges(examined_.memory, pointers);
  plan.use_of_shadow.may_signal = examined_.may_signal;
}

void kernel::plan_collecting(launch_plan& plan, const compiled_copy& copy,
                             const std::optional<ptx::finding>& obstacle) {
  const std::string remedy = obstacle ? " samebits run cannot mend this one. " + reason_of(*obstacle)
                                      : " samebits run would mend this.";
  CUdeviceptr& totals = totals_[remedy];
  if (totals == 0) {
    cell* const cells = owner_.counts.take(2 * examined_.counted.size());
    for (std::size_t at = 0; at < examined_.counted.size(); ++at) {
      const ptx::finding& one = examined_.counted[at];
      const std::string advice = one.line.empty() ? " Build with -lineinfo to see the line." : "";
      if (one.why == ptx::cause::lost_update) {
        owner_.counts.explain(cells + 2 * at,
                              {name_, result::lost_updates, one.line, reason_of(one) + advice});
        owner_.counts.explain(cells + 2 * at + 1,
                              {name_, result::lost_updates, one.line, reason_of(one) + advice, 0, 1});
      } else {
        const std::string mending =
            one.why == ptx::cause::float_add ? remedy : " samebits run cannot mend this.";
        owner_.counts.explain(cells + 2 * at,
                              {name_, result::may_vary, one.line, reason_of(one) + mending + advice});
      }
    }
    totals = owner_.counts.address_on_gpu(cells);
  }
  plan.after = {.function = owner_.shop().collect,
                .source = copy.counts,
                .cells = totals,
                .number = static_cast<std::uint32_t>(examined_.counted.size())};
}

}  // namespace samebits::driver
