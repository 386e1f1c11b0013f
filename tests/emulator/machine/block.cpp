#include "machine/block.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "machine/card.hpp"
#include "machine/shared_variables.hpp"

namespace samebits::emulator {
namespace {

std::string text_of(place where) { return std::string(where.file) + ":" + std::to_string(where.line); }

std::string text_of(uint3 index) {
  return "(" + std::to_string(index.x) + ", " + std::to_string(index.y) + ", " + std::to_string(index.z) +
         ")";
}

// Calls visit(key, lanes) for each set of the waiting lanes that have the same key.
template <class Visit>
void for_each_party(unsigned waiting, const std::uint64_t* keys, Visit&& visit) {
  while (waiting != 0) {
    const std::uint64_t key = keys[std::countr_zero(waiting)];
    unsigned party = 0;
    for (int lane = 0; lane < warp_lanes; ++lane) party |= unsigned{keys[lane] == key} << lane;
    visit(key, party & waiting);
    waiting &= ~party;
  }
}

}  // namespace

std::uint64_t events = 0;

block::block(const std::function<void()>& body, dim3 size, std::size_t shared_bytes)
    : body_(body),
      threads_(size.x * size.y * size.z),
      warps_((threads_.size() + warp_lanes - 1) / warp_lanes),
      dynamic_shared_(shared_bytes) {
  for (unsigned number = 0; number < threads_.size(); ++number)
    threads_[number].index = {number % size.x, number / size.x % size.y, number / size.x / size.y};
}

block::~block() {
  if (occupant_ == this) occupant_ = nullptr;
}

void block::reset(uint3 index) {
  if (occupant_ == this) occupant_ = nullptr;
  index_ = index;
  is_reverse_ = next_runs_in_reverse();
  has_started_ = false;
  live_threads_ = static_cast<int>(threads_.size());
  for (unsigned number = 0; number < warps_.size(); ++number) {
    const int lanes = std::min<int>(live_threads_ - number * warp_lanes, warp_lanes);
    warps_[number].live = warps_[number].ready = ~0U >> (warp_lanes - lanes);
  }
}

void block::run() {
  move_in();
  blockIdx = index_;
  for (bool goes_on = true; goes_on;) {
    const std::uint64_t events_before = events;
    for (unsigned turn = 0; turn < warps_.size(); ++turn)
      run_warp(is_reverse_ ? warps_.size() - 1 - turn : turn);
    const bool opens = barrier_is_full() && barrier_ == barrier::block;
    if (opens) open_barrier();
    goes_on = opens || (events != events_before && is_polling());
  }
  if (!dynamic_shared_.fences_are_whole())
    throw kernel_failure("block " + text_of(index_) + " wrote outside its dynamic shared memory");
}

void block::run_warp(unsigned number) {
  warp& lanes = warps_[number];
  const auto wake = [&](unsigned party) {
    for (int lane = 0; lane < warp_lanes; ++lane) {
      if ((party >> lane & 1) != 0) lanes.companions[lane] = party;
    }
    lanes.ready |= party;
  };
  lanes.ready |= std::exchange(lanes.polling, 0);
  while (lanes.ready != 0) {
    // The lanes hand over to each other, and the last one comes back here.
    samebits_switch_stacks(&scheduler_stack_, enter_next_lane(number));
    if (!failure_.empty()) throw kernel_failure(failure_);

    for_each_party(lanes.meeting, lanes.keys, [&](std::uint64_t key, unsigned party) {
      const auto mask = static_cast<unsigned>(key);
      if (party == (mask & lanes.live)) wake(party);
    });
    if (lanes.ready != 0) {
      lanes.meeting &= ~lanes.ready;
      std::ranges::copy(lanes.brought, lanes.shared_values);
    } else {
      for_each_party(std::exchange(lanes.converging, 0), lanes.keys,
                     [&](auto, unsigned party) { wake(party); });
    }
  }
}

// Makes one of a warp's ready lanes the running thread, and returns its stack pointer.
void* block::enter_next_lane(unsigned warp_number) {
  unsigned& ready = warps_[warp_number].ready;
  const int lane = is_reverse_ ? std::bit_width(ready) - 1 : std::countr_zero(ready);
  ready ^= 1U << lane;
  current_ = warp_number * warp_lanes + lane;
  threadIdx = threads_[current_].index;
  return threads_[current_].stack.stack_pointer;
}

void block::suspend() {
  void** const own = &threads_[current_].stack.stack_pointer;
  samebits_switch_stacks(own,
                         own_warp().ready != 0 ? enter_next_lane(current_ / warp_lanes) : scheduler_stack_);
}

void block::run_thread() {
  block& self = running();
  self.body_();
  self.own_warp().live &= ~(1U << self.lane());
  --self.live_threads_;
  ++events;
  self.suspend();
}

int block::wait_at(barrier kind, bool vote, place where) {
  if (arrived_++ == 0) {
    barrier_ = kind;
    barrier_place_ = where;
  } else if (kind != barrier_ || where.line != barrier_place_.line) {
    fail("deadlock: other threads of the block wait at another barrier, at " + text_of(barrier_place_),
         where);
  }
  votes_ += vote ? 1 : 0;
  threads_[current_].waits_at = where;
  own_warp().at_barrier |= 1U << lane();
  suspend();
  return last_votes_;
}

void block::open_barrier() {
  arrived_ = 0;
  last_votes_ = std::exchange(votes_, 0);
  for (warp& lanes : warps_) lanes.ready |= std::exchange(lanes.at_barrier, 0);
  ++events;
}

meeting block::meet_lanes(warp_operation operation, unsigned mask, std::uint64_t value, place where) {
  warp& lanes = own_warp();
  const unsigned own = lane();
  if ((mask >> own & 1) == 0) fail("a lane is not in the mask that it gave", where);
  lanes.keys[own] = static_cast<std::uint64_t>(operation) << 32 | mask;
  lanes.brought[own] = value;
  lanes.meeting |= 1U << own;
  threads_[current_].waits_at = where;
  suspend();
  return {lanes.companions[own], lanes.shared_values};
}

unsigned block::converge_at(const void* code) {
  warp& lanes = own_warp();
  const unsigned own = lane();
  lanes.keys[own] = reinterpret_cast<std::uintptr_t>(code);
  lanes.converging |= 1U << own;
  suspend();
  return lanes.companions[own];
}

void block::let_others_run() {
  own_warp().polling |= 1U << lane();
  suspend();
}

// No exception can leave a fibre, so the scheduler throws it.
void block::fail(const std::string& what, place where) {
  failure_ =
      text_of(where) + ": " + what + ", in thread " + text_of(threadIdx) + " of block " + text_of(index_);
  samebits_switch_stacks(&threads_[current_].stack.stack_pointer, scheduler_stack_);
  __builtin_unreachable();
}

bool block::is_polling() const {
  return std::ranges::any_of(warps_, [](const warp& lanes) { return lanes.polling != 0; });
}

std::string block::whereabouts() const {
  std::map<std::string, int> counts;
  for (unsigned number = 0; number < threads_.size(); ++number) {
    const warp& lanes = warps_[number / warp_lanes];
    const unsigned bit = 1U << number % warp_lanes;
    ++counts[(lanes.live & bit) == 0      ? "have returned"
             : (lanes.polling & bit) != 0 ? "poll memory"
                                          : "wait at " + text_of(threads_[number].waits_at)];
  }
  std::string text = "in block " + text_of(index_);
  for (const auto& [doing, count] : counts) text += ", " + std::to_string(count) + " threads " + doing;
  return text;
}

void* block::counterpart_of(void* pointer) {
  auto* const bytes = static_cast<unsigned char*>(pointer);
  const fenced_memory& running_memory = occupant_->dynamic_shared_;
  if (running_memory.holds(pointer)) return dynamic_shared_.begin() + (bytes - running_memory.begin());
  if (!shared_variables::hold(pointer)) return nullptr;
  return occupant_ == this ? pointer : saved_variables_.data() + (bytes - shared_variables::begin());
}

// All blocks use the same stacks and the same __shared__ variables, since a cooperative launch has too many
// threads for each to keep a stack.
void block::move_in() {
  if (occupant_ == this) return;
  if (occupant_ != nullptr && !occupant_->has_ended()) occupant_->move_out();
  occupant_ = this;
  if (std::exchange(has_started_, true)) {
    shared_variables::copy(shared_variables::begin(), saved_variables_.data());
    for (auto at = threads_.rbegin(); at != threads_.rend(); ++at) at->stack.bring_back(saved_stacks_);
  } else {
    shared_variables::fill(poison);
    dynamic_shared_.fill_with_poison();
    for (unsigned number = 0; number < threads_.size(); ++number)
      threads_[number].stack.start(number, run_thread);
  }
}

void block::move_out() {
  saved_variables_.resize(shared_variables::size());
  shared_variables::copy(saved_variables_.data(), shared_variables::begin());
  for (const thread& each : threads_) each.stack.set_aside(saved_stacks_);
}

}  // namespace samebits::emulator
