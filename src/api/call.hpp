// One public call in progress: its output, its scratch, and the fault word that its steps share.
#pragma once

#include <optional>
#include <vector>

#include "api/engine.hpp"
#include "samebits/context.hpp"

namespace samebits::detail {

class call {
 public:
  explicit call(const context& where);
  // Checks the output, and keeps it to check the inputs against.
  call(const context& where, const mutable_array_view& out, std::string_view name = "out");
  call(const call&) = delete;
  call& operator=(const call&) = delete;

  // Checks that an input is on this device, within the size limit, and apart from the output.
  void admit(const array_view& input, std::string_view name) const;

  // Memory that lasts as long as the call, and counts against the scratch limit.
  void* scratch(int64_t bytes);

  // Lets the call's jobs work in an accumulator's scratch.
  void borrow(kept_scratch& kept) {
    kept.receipt = 0;
    request_.kept = &kept;
  }

  // For a call of several steps. Ask before the first step that can raise a fault.
  const fault_channel& shared_fault();

  // Runs a job whose result is set, even one with no elements or no bins.
  void run(job& work);
  void for_each(int64_t count, const task& step) const;
  void zero(void* memory, int64_t bytes) const { engine_.zero(memory, bytes); }

  // Runs a job into the output. If that is strided, or a total may not fit, a staging array comes between.
  void deliver(job& work, bool may_overflow);

  // Throws the call's fault on the CPU. A GPU keeps it for context::wait.
  void end() const;

  const mutable_array_view& out() const { return *out_; }

 private:
  engine& engine_;
  plan_request request_;
  std::optional<mutable_array_view> out_;
  std::string_view out_name_;
  std::vector<std::shared_ptr<void>> scratch_;
  fault_channel fault_;
  uint64_t host_word_ = 0;
  fault_report host_report_;
};

}  // namespace samebits::detail
