#include <cstring>

#include "api/engine.hpp"
#include "cpu/backend.hpp"
#include "plan/cpu_planner.hpp"

namespace samebits::detail {
namespace {

class cpu_engine final : public engine {
 public:
  void run(const job& work, const plan_request& asked) override {
    const cpu_tuning tuning;
    cpu::run(work, plan_for_cpu(work, asked, cpu::thread_count(useful_threads(work, tuning)), tuning));
  }

  void for_each(int64_t count, const task& step) override { cpu::for_each(count, step); }
  void zero(void* memory, int64_t bytes) override { std::memset(memory, 0, bytes); }
  void copy_from_host(void* to, const void* from, int64_t bytes) override { std::memcpy(to, from, bytes); }
  std::shared_ptr<void> allocate(int64_t bytes) override { return cpu::allocate(bytes); }
  void copy_to_host(void* to, const void* from, int64_t bytes) override { std::memcpy(to, from, bytes); }
  ranked_keys rank_keys(const column& keys, int64_t length) override { return cpu::rank_keys(keys, length); }
  void wait() override {}

  void check_location(const array_view& array, std::string_view name) const override {
    if (is_device_memory(array.data())) {
      throw value_error(std::string(name) +
                        " is in GPU memory, but the call runs on the CPU; use a CUDA context");
    }
  }

  int device() const override { return -1; }
  std::string description() const override { return cpu::instruction_set(); }
};

}  // namespace

std::shared_ptr<engine> make_cpu_engine() { return std::make_shared<cpu_engine>(); }

}  // namespace samebits::detail
