#include <cstring>

#include "api/engine.hpp"
#include "cpu/backend.hpp"
#include "cpu/products/products.hpp"
#include "cpu/runtime/memory.hpp"
#include "plan/cpu/planner.hpp"
#include "plan/cpu/products.hpp"

namespace samebits::detail {
namespace {

class cpu_engine final : public engine {
 public:
  void run(const job& work, const plan_request& asked) override {
    const cpu_tuning tuning;
    const cpu::lending_scope lending(lender.get());
    cpu::run(work, plan_for_cpu(work, asked, cpu::thread_count(useful_threads(work, tuning)), tuning));
  }

  void run(const product_job& given, const plan_request& asked) override {
    const cpu::lending_scope lending(lender.get());
    cpu::run_products(given, plan_products_for_cpu(given, asked, cpu::thread_count()));
  }

  void for_each(int64_t count, const task& step) override { cpu::for_each(count, step); }
  void zero(void* memory, int64_t bytes) override { std::memset(memory, 0, bytes); }
  void copy(void* to, const void* from, int64_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void copy_from_host(void* to, const void* from, int64_t bytes) override { copy(to, from, bytes); }
  void copy_to_host(void* to, const void* from, int64_t bytes) override { copy(to, from, bytes); }

  std::shared_ptr<void> allocate(int64_t bytes) override {
    const cpu::lending_scope lending(nullptr);
    return cpu::allocate(bytes);
  }

  std::shared_ptr<void> scratch(int64_t bytes) override {
    const cpu::lending_scope lending(lender.get());
    return cpu::allocate(bytes);
  }

  ranked_keys rank_keys(const column& keys, int64_t length, int64_t scratch_limit) override {
    const cpu::lending_scope lending(lender.get());
    return cpu::rank_keys(keys, length, scratch_limit);
  }

  key_groups make_groups(const job& work, int64_t /*scratch_limit*/) override {
    const cpu::lending_scope lending(nullptr);
    return cpu::make_groups(work);
  }

  void wait() override {}
  int device() const override { return -1; }
  std::string description() const override { return cpu::instruction_set(); }
};

}  // namespace

std::shared_ptr<engine> make_cpu_engine() { return std::make_shared<cpu_engine>(); }

}  // namespace samebits::detail
