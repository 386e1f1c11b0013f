// One block of a grid, and the scheduler of its threads.
//
// A thread runs until it must wait for others, and a warp until none of its lanes can go on. So the first
// warp reaches each barrier before the second has left the last one, which is the surest way to show that a
// barrier is missing.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "machine/fenced_memory.hpp"
#include "machine/fibre.hpp"
#include "machine/thread.hpp"

namespace samebits::emulator {

struct kernel_failure : std::runtime_error {
  using runtime_error::runtime_error;
};

// Counts what a waiting thread may be waiting for: a barrier that opens, a thread that ends, or an atomic
// that changes memory.
extern std::uint64_t events;

class block {
 public:
  // Each thread calls `body`.
  block(const std::function<void()>& body, dim3 size, std::size_t shared_bytes);
  ~block();
  block(const block&) = delete;
  block& operator=(const block&) = delete;

  // Makes it a block that has not run yet.
  void reset(uint3 index);

  // Runs until the block has ended, or only other blocks can help it on. Throws kernel_failure.
  void run();

  bool has_started() const { return has_started_; }
  bool has_ended() const { return live_threads_ == 0; }
  bool is_polling() const;
  // Whether all its threads are at a barrier that other blocks must reach too.
  bool waits_for_other_blocks() const { return barrier_is_full() && barrier_ != barrier::block; }
  void open_barrier();
  // Where its threads wait, for an error message.
  std::string whereabouts() const;

  // Where this block keeps what the running block has at `pointer`. Null if that is not shared memory.
  void* counterpart_of(void* pointer);

  // The rest is for the running thread.
  static block& running() { return *occupant_; }
  unsigned lane() const { return current_ % warp_lanes; }
  const fenced_memory& dynamic_shared() const { return dynamic_shared_; }
  int wait_at(barrier kind, bool vote, place where);
  meeting meet_lanes(warp_operation operation, unsigned mask, std::uint64_t value, place where);
  unsigned converge_at(const void* code);
  void let_others_run();
  [[noreturn]] void fail(const std::string& what, place where);

 private:
  struct thread {
    fibre stack;
    uint3 index;
    place waits_at;
  };

  // The masks have a bit for each lane. A live lane is in one of the five that follow `live`, or is running.
  struct warp {
    unsigned live, ready, polling, at_barrier, meeting, converging;
    // Lanes that wait together have equal keys.
    std::uint64_t keys[warp_lanes];
    std::uint64_t brought[warp_lanes];
    // What a lane finds when it wakes. Lanes that wake earlier may already be bringing new values.
    std::uint64_t shared_values[warp_lanes];
    unsigned companions[warp_lanes];
  };

  static void run_thread();
  warp& own_warp() { return warps_[current_ / warp_lanes]; }
  bool barrier_is_full() const { return live_threads_ != 0 && arrived_ == live_threads_; }
  void run_warp(unsigned number);
  void* enter_next_lane(unsigned warp_number);
  void suspend();
  void move_in();
  void move_out();

  // The block whose stacks and __shared__ variables are in place. The others have set theirs aside.
  static inline block* occupant_ = nullptr;
  static inline void* scheduler_stack_ = nullptr;

  const std::function<void()>& body_;
  bool is_reverse_ = false;
  uint3 index_{};
  std::vector<thread> threads_;
  std::vector<warp> warps_;
  fenced_memory dynamic_shared_;
  std::vector<unsigned char> saved_variables_;
  std::vector<unsigned char> saved_stacks_;

  bool has_started_ = false;
  int live_threads_ = 0;
  unsigned current_ = 0;
  std::string failure_;

  // The barrier that threads are arriving at, and the votes at the last one that opened.
  barrier barrier_ = barrier::block;
  place barrier_place_;
  int arrived_ = 0;
  int votes_ = 0;
  int last_votes_ = 0;
};

}  // namespace samebits::emulator
