// Reads jobs, each a title and a line with a call, and prints how the emulator's cards would run them. The
// public calls are made on arrays without memory, and an engine that only plans takes the GPU's place.
#include <iostream>
#include <sstream>

#include "api/engine.hpp"
#include "emulator/machine/card.hpp"
#include "plan/gpu/planner.hpp"
#include "samebits/samebits.hpp"

namespace samebits::detail {
namespace {

std::ostream& operator<<(std::ostream& out, const launch_shape& launch) {
  return out << '<' << launch.blocks << ", " << launch.threads << ", " << launch.shared_bytes << '>';
}

std::ostream& operator<<(std::ostream& out, const grouping_plan& plan) {
  if (plan.tiles == 0) return out;
  if (plan.tables.shared_bytes != 0) out << " tables " << plan.tables << " or";
  return out << (plan.is_cluster ? " cluster " : " grid ")
             << launch_shape{plan.blocks, plan.threads, plan.shared_bytes()} << " of " << plan.ranges
             << " ranges,";
}

std::ostream& operator<<(std::ostream& out, const direct_plan& plan) {
  out << (plan.is_cluster ? " cluster " : " grid ") << launch_shape{plan.blocks, direct_threads} << ", "
      << plan.usual_digits << " digits of " << plan.digit_bits << " bits";
  return out << (plan.slot_shift != 0 ? ", hashed" : "") << (plan.plain_items != 0 ? ", plain rows" : "")
             << (plan.seeks_hot_rows ? ", hot rows" : "");
}

std::ostream& operator<<(std::ostream& out, const partition_plan& plan) {
  return out << " split " << plan.split << ", fill " << plan.fill << ", parts of 2^" << plan.part_shift;
}

std::ostream& operator<<(std::ostream& out, const gather_plan& plan) {
  constexpr const char* loaders[] = {"single", "across", "along", "weighted rows", "float32 rows"};
  return out << " gather " << plan.launch << ' ' << loaders[static_cast<int>(plan.loader)] << " by "
             << plan.width << ", " << (1 << plan.short_segments.lane_shift) << " lanes, "
             << plan.short_segments.keys_per_thread << " keys a thread";
}

void print_costs(int64_t bins, int64_t bins_per_pass, int64_t scratch_bytes) {
  if (bins_per_pass != 0 && bins_per_pass < bins)
    std::cout << ", " << divide_up(bins, bins_per_pass) << " passes";
  std::cout << ", scratch " << divide_up<int64_t>(scratch_bytes, 1024) << " KiB";
}

void print(const gpu_plan& plan) {
  std::cout << ' ' << name_of(plan.method);
  switch (plan.method) {
    case strategy::single_block:
      std::cout << ' ' << plan.single_block;
      break;
    case strategy::one_bin:
      std::cout << ' ' << plan.one_bin.launch << (plan.use_float64 ? " in float64" : "");
      break;
    case strategy::private_bins:
      std::cout << ' ' << plan.private_bins.launch << ", " << plan.private_bins.slices << " slices, "
                << (1 << plan.private_bins.copy_shift) << " copies";
      break;
    case strategy::partition:
      std::cout << plan.partition << (plan.direct.longest_run != 0 ? ", or direct" : "");
      break;
    case strategy::direct:
      std::cout << plan.direct;
      break;
    case strategy::chains:
      std::cout << ' ' << plan.chains.launch;
      break;
    default:
      std::cout << plan.segments.grouping << plan.segments.gather;
  }
  if (plan.open_bins != 0) std::cout << ", then any open bins";
}

// An address that is aligned, and far from every other.
void* nowhere() {
  static std::uintptr_t next = 0;
  return reinterpret_cast<void*>(next += std::uintptr_t{1} << 40);
}

class planning_engine final : public engine {
 public:
  void run(const job& work, const plan_request& asked) override {
    gpu_plan plan = plan_for_gpu(work, facts_, {}, asked);
    if (work.keys.groups != nullptr) plan.segments.grouping = {};
    print(plan);
    print_costs(work.bins(), plan.bins_per_pass, plan.scratch_bytes);
  }
  // As for keys in no order, none of which has many slices.
  key_groups make_groups(const job& work, int64_t /*scratch_limit*/) override {
    const grouping_plan plan = plan_groups(work.shape.length, work.keys.size, facts_, {}).grouping;
    return {.length = work.shape.length,
            .size = work.keys.size,
            .keys = nowhere(),
            .on_gpu = {.short_limit = plan.short_limit}};
  }
  std::shared_ptr<void> allocate(int64_t /*bytes*/) override {
    return {nowhere(), [](void*) {}};
  }
  std::shared_ptr<void> scratch(int64_t bytes) override { return allocate(bytes); }
  fault_channel faults() const override { return {nullptr, &report_}; }
  gpu_facts* facts() override { return &facts_; }
  // The calls then take any address for one that it can read.
  int device() const override { return -1; }

  void for_each(int64_t /*count*/, const task& /*step*/) override {}
  void zero(void* /*memory*/, int64_t /*bytes*/) override {}
  void copy(void* /*to*/, const void* /*from*/, int64_t /*bytes*/) override {}
  void copy_from_host(void* /*to*/, const void* /*from*/, int64_t /*bytes*/) override {}
  void copy_to_host(void* /*to*/, const void* /*from*/, int64_t /*bytes*/) override {}
  ranked_keys rank_keys(const column& /*keys*/, int64_t /*length*/, int64_t /*limit*/) override { return {}; }
  void wait() override {}
  std::string description() const override { return "a planner"; }

 private:
  gpu_facts facts_;
  mutable fault_report report_;
};

template <class Enumeration>
Enumeration named(const std::string& name, Enumeration last) {
  for (int number = 0; number <= static_cast<int>(last); ++number) {
    if (name_of(static_cast<Enumeration>(number)) == name) return static_cast<Enumeration>(number);
  }
  throw value_error("nothing is named " + name);
}

mutable_array_view array(dtype type, const extents& shape) { return {nowhere(), type, shape}; }

// The line has the fields of a Call in benchmark_plans.py.
void make_call(const context& where, const std::string& line) {
  std::string function, operation, values_type, index_type;
  int64_t rows = 0, width = 0, bins = 0;
  std::istringstream(line) >> function >> rows >> width >> bins >> operation >> values_type >> index_type;
  const reduction combine = named(operation, reduction::norm);
  const dtype type = named(values_type, dtype::float64);
  const dtype result = result_type(combine, type);
  const auto values = [&] { return array(type, width == 1 ? extents{rows} : extents{rows, width}); };
  const auto index = [&] { return array(named(index_type, dtype::float64), {rows}); };
  const mutable_array_view out = array(result, width == 1 ? extents{bins} : extents{bins, width});

  if (function == "reduce") return reduce(where, combine, values(), out);
  if (function == "dot") return dot(where, values(), values(), out);
  if (function == "add_sum") return add_sum(where, values(), values(), array(result, {}), {.out = values()});
  if (function == "bincount") return bincount(where, index(), out);
  if (function == "scatter") return scatter(where, values(), index(), out, {.reduce = combine});
  if (function == "grouped") return scatter(where, values(), grouping(where, index(), bins), out);
  if (function == "sparse_product") {
    return scatter(where, array(type, {bins, width}), grouping(where, index(), bins), out,
                   {.gather = index(), .on_bad_index = bad_index::drop, .weights = array(type, {rows})});
  }
  const even_bins axis{bins, -5, 5, type};
  histogram_options options;
  if (combine == reduction::sum) options.weights = values();
  if (function == "histogram") return histogram(where, values(), axis, out, options);
  if (function != "histogram2d") throw value_error("there is no call named " + function);
  histogram2d(where, values(), values(), axis, axis, array(result, {bins, bins}), options);
}

}  // namespace

std::shared_ptr<engine> make_planning_engine() asm(
    "__wrap__ZN8samebits6detail16make_cuda_engineEP11CUstream_sti");
std::shared_ptr<engine> make_planning_engine() { return std::make_shared<planning_engine>(); }

}  // namespace samebits::detail

int main() {
  const auto where = samebits::context::cuda();
  for (std::string title, call; std::getline(std::cin, title) && std::getline(std::cin, call);) {
    std::cout << title << '\n';
    for (const samebits::emulator::card& gpu : samebits::emulator::cards) {
      *where._engine().facts() = {gpu.multiprocessors, gpu.shared_bytes_per_block, gpu.float64_slowdown <= 4,
                                  gpu.cache_bytes, gpu.has_clusters()};
      std::cout << "  " << gpu.name << ':';
      samebits::detail::make_call(where, call);
      std::cout << '\n';
    }
  }
}
