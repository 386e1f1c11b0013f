// An accumulator that Python's threads, signal handlers and forked children may all reach.
#pragma once

#include <pthread.h>

#include <mutex>

#include "array_call.hpp"

namespace samebits::python {

inline unsigned forks_so_far = 0;
inline const int counts_forks = pthread_atfork(nullptr, nullptr, [] { ++forks_so_far; });

// On a GPU it keeps to the default stream, which unlike a caller's stream is sure to outlive it.
template <class Totals>
class guarded {
 public:
  explicit guarded(Totals totals) : device_(totals.where().device()), totals_(std::move(totals)) {}

  template <class Make>
  static guarded* made_by(const Make& make) {
    const released_gil unlocked;
    return new guarded(make());
  }

  int device() const { return device_; }

  // The GIL goes before the lock is taken, or a thread that holds one could wait for the other.
  template <class Work>
  auto use(const Work& work) {
    require_whole();
    const released_gil unlocked;
    const std::scoped_lock lock(mutex_);
    return work(totals_);
  }

  template <class Work>
  void change_with(guarded& other, const Work& work) {
    require_whole();
    other.require_whole();
    {
      const released_gil unlocked;
      const std::scoped_lock lock(mutex_, other.mutex_);
      work(totals_, other.totals_);
      ++changes_;
    }
    raise_late_interrupt();
  }

  // For work on `elements` of the arrays that `call` has read.
  template <class Work>
  void feed(array_call& call, std::int64_t elements, const Work& work) {
    if (call.device() >= 0 && call.device() != device_) {
      throw value_error("the arrays are on " + device_name(call.device()) + ", but the accumulator is on " +
                        device_name(device_) + "; move them, or move it with to()");
    }
    require_whole();
    const bool other_stream = !call.is_on_default_stream();
    const bool may_be_interrupted = call.device() < 0 && elements >= interruptible_elements;
    call.run([&](const context& callers) {
      if (other_stream) callers.wait();
      const std::scoped_lock lock(mutex_);
      const auto lent_work = [&](Totals& totals) {
        const loan lent(call, totals.where());
        work(totals);
        if (other_stream) totals.where().wait();
      };
      may_be_interrupted&& is_worth_copying(elements) ? change_a_copy(lent_work) : lent_work(totals_);
      ++changes_;
    });
    raise_late_interrupt();
  }

  // A new array, which write(totals, view) fills.
  template <class Write>
  nb::object result(dtype type, const extents& shape, const Write& write) {
    array_call call(device_, "the accumulator");
    const output out = call.allocate(type, shape);
    use([&](const Totals& totals) {
      const loan lent(call, totals.where());
      write(totals, out.view);
      totals.where().wait();
    });
    return call.finish(out);
  }

 private:
  // A shorter batch is over in tens of microseconds, beside which even a small copy would show.
  static constexpr std::int64_t interruptible_elements = 1 << 16;

  // The call's scratch limit and allocator, for as long as it lasts.
  struct loan {
    const context& borrower;

    loan(const array_call& call, const context& where) : borrower(where) { call.lend_to(where); }
    ~loan() {
      borrower.set_allocator(nullptr);
      borrower.set_scratch_limit(SIZE_MAX);
    }
  };

  // A batch that takes long enough to be interrupted on purpose may pay more.
  bool is_worth_copying(std::int64_t elements) const {
    constexpr std::int64_t long_batch = 1 << 22;
    return totals_.nbytes() <= (elements >= long_batch ? 8 * elements : elements / 4);
  }

  // Python runs signal handlers only once the work is over. If one raises, the totals are as they were.
  template <class Work>
  void change_a_copy(const Work& work) {
    while (true) {
      const std::uint64_t before = changes_;
      Totals changed = totals_;
      work(changed);
      {
        const held_gil locked;
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
      }
      // The handler itself may have added something.
      if (changes_ != before) continue;
      totals_ = std::move(changed);
      return;
    }
  }

  // What a handler raises now would otherwise look like an error that left the totals as they were.
  static void raise_late_interrupt() {
    if (PyErr_CheckSignals() == 0) return;
    const nb::python_error raised;
    raised.value().attr("add_note")("The accumulator had already taken this batch.");
    throw raised;
  }

  // With the GIL. In a forked child, a lock that another thread held is held for ever.
  void require_whole() {
    if (checked_at_fork_ == forks_so_far) return;
    if (!std::unique_lock(mutex_, std::try_to_lock)) {
      throw std::runtime_error(
          "another thread was using this accumulator when the process forked, so the child's copy may be "
          "incomplete; fork while it is idle, or make a new one");
    }
    checked_at_fork_ = forks_so_far;
  }

  int device_;
  unsigned checked_at_fork_ = forks_so_far;
  std::uint64_t changes_ = 0;
  std::recursive_mutex mutex_;
  Totals totals_;
};

}  // namespace samebits::python
