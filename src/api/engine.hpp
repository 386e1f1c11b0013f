// What a context stands for: a planner and a back end, joined.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/job.hpp"
#include "core/plans/strategy.hpp"
#include "core/tasks/tasks.hpp"
#include "samebits/allocator.hpp"
#include "samebits/array.hpp"
#include "samebits/context.hpp"

namespace samebits::detail {

struct gpu_facts;
struct gpu_tuning;
namespace cuda {
struct queue;
}

class engine {
 public:
  virtual ~engine() = default;

  // These are ordered on the stream of a GPU, and done on return on the CPU.
  virtual void run(const job& work, const plan_request& asked) = 0;
  virtual void for_each(int64_t count, const task& step) = 0;
  // Lets a higher layer start kernels of its own on a GPU's queue.
  virtual void with_queue(const std::function<void(const cuda::queue&)>& /*start*/) {}
  virtual void zero(void* memory, int64_t bytes) = 0;
  virtual void copy(void* to, const void* from, int64_t bytes) = 0;
  virtual void copy_from_host(void* to, const void* from, int64_t bytes) = 0;
  // Aligned to at least 16 bytes. Dropping the pointer frees the memory, in stream order.
  virtual std::shared_ptr<void> allocate(int64_t bytes) = 0;
  // The same from `lender`, if there is one. It must be dropped before the public call returns.
  virtual std::shared_ptr<void> scratch(int64_t bytes) = 0;

  // Whether one run finds the job's positions, whatever the size of its values.
  virtual bool finds_any_positions(const job& /*work*/, const plan_request& /*asked*/) const { return false; }
  // Runs a job that accumulates on the named elements of the line `out` alone, or returns false.
  virtual bool accumulate_in_place(const job& /*work*/, const plan_request& /*asked*/,
                                   const column& /*out*/) {
    return false;
  }

  // The next four wait for the device. `keys` is a line of at least one integer.
  virtual void copy_to_host(void* to, const void* from, int64_t bytes) = 0;
  virtual ranked_keys rank_keys(const column& keys, int64_t length, int64_t scratch_limit) = 0;
  // Of a job's aligned index. The job has a fault word, and the groups are useless if that is raised.
  virtual key_groups make_groups(const job& work, int64_t scratch_limit) = 0;
  // Throws, and clears, the first fault that was published.
  virtual void wait() = 0;
  // The same, but it may return once the job with this receipt has read its inputs and found no fault.
  virtual void wait_for_inputs(uint64_t /*receipt*/) { wait(); }
  virtual void wait_for_every_stream() {}
  // Whether its stream is being captured in a CUDA graph, so that nothing may wait.
  virtual bool is_capturing() const { return false; }

  // Where a GPU's calls publish faults. The CPU has none: its calls throw their own.
  virtual fault_channel faults() const { return {}; }
  virtual int device() const = 0;
  virtual std::string description() const = 0;

  // For tests and benchmarks: what a GPU's planner is told, or null on the CPU.
  virtual gpu_facts* facts() { return nullptr; }
  virtual gpu_tuning* tuning() { return nullptr; }

  plan_request request;
  std::shared_ptr<scratch_allocator> lender;
};

std::shared_ptr<engine> make_cpu_engine();
std::shared_ptr<engine> make_cuda_engine(CUstream_st* stream, int device);

[[noreturn]] void throw_fault(const fault_report& report);

}  // namespace samebits::detail
