// One public call in progress: its output, its scratch, and the fault word that its steps share. It runs in
// the default floating-point mode, whatever the caller's is.
#pragma once

#include <optional>
#include <vector>

#include "api/engine.hpp"
#include "core/float_mode.hpp"
#include "samebits/context.hpp"

namespace samebits::detail {

class call {
 public:
  explicit call(const context& where);
  call(const context& where, const mutable_array_view& out, std::string_view name = "out");
  call(const call&) = delete;
  call& operator=(const call&) = delete;

  // Checks the output, and keeps it to check the inputs against.
  void set_output(const mutable_array_view& out, std::string_view name = "out");
  const mutable_array_view& out() const { return *out_; }

  // Checks that an input is on this device, within the size limit, and apart from the output.
  void admit(const array_view& input, std::string_view name) const;

  // The same. Unless the input is dense and aligned, gives a copy that is, in the call's scratch.
  array_view admit_packed(const array_view& input, std::string_view name);

  // Memory that lasts as long as the call, and counts against the scratch limit.
  void* scratch(int64_t bytes);
  mutable_array_view scratch_array(dtype type, const extents& shape);
  bin_table scratch_table(int64_t bins, const table_layout& layout);
  // For temporary memory that is allocated some other way.
  void count_as_scratch(int64_t bytes);

  // Lets the call's jobs work in an accumulator's scratch.
  void borrow(kept_scratch& kept) {
    kept.receipt = 0;
    request_.kept = &kept;
  }

  // On a GPU, a fault then fails an assertion there, for callers that never wait.
  void assert_on_faults() { fault_.asserts = true; }

  // For a call of several steps. Ask before the first step that can raise a fault.
  const fault_channel& shared_fault();
  // On a GPU it has no word until that is asked for.
  const fault_channel& fault() const { return fault_; }

  // Runs a job whose finish is set, even one with no elements or no bins.
  void run(job& work);
  // Whether a job has elements and bins. Throws value_error if it has too many.
  static bool has_elements(const job& work);
  bool finds_any_positions(const job& work) const { return engine_.finds_any_positions(work, request_); }
  // Runs a job that accumulates, if the engine can do so without a copy of the output or a visit to every
  // bin.
  bool accumulate_in_place(job& work);
  void for_each(int64_t count, const task& step) const;
  // Between any layouts of one type, unless the call has met a fault.
  void copy(const array_view& from, const mutable_array_view& to);
  // The next three wait for the device. The ranks last as long as the call.
  ranked_keys rank_keys(const array_view& keys);
  key_groups make_groups(job& work);
  void copy_to_host(void* to, const array_view& dense) const;

  // Calls write(results) with a dense array that stands for the output. If the output is strided, or a result
  // may not fit, that is an interim array, which starts as a copy if `reads_old` is set.
  template <class Write>
  void deliver(bool may_overflow, bool reads_old, const Write& write) {
    const mutable_array_view results = results_for(may_overflow, reads_old);
    write(static_cast<std::byte*>(results.data()));
    if (results.data() != out().data()) copy(results, out());
  }

  // Throws the call's fault on the CPU. A GPU keeps it for context::wait.
  void end() const;

  engine& device() const { return engine_; }

 private:
  void run_without_elements(job& work);
  mutable_array_view results_for(bool may_overflow, bool reads_old);

  default_float_mode mode_;
  engine& engine_;
  plan_request request_;
  std::optional<mutable_array_view> out_;
  std::string_view out_name_;
  std::vector<std::shared_ptr<void>> scratch_;
  fault_channel fault_;
  uint64_t host_word_ = 0;
  fault_report host_report_;
};

// Throws value_error for an array that the device, or for -1 the CPU, should not read.
void require_location(int device, const array_view& array, std::string_view name);

}  // namespace samebits::detail
