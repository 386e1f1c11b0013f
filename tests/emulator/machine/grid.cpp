#include "machine/grid.hpp"

#include <algorithm>
#include <utility>

#include "core/float_mode.hpp"

namespace samebits::emulator {
namespace {

// Threads that have polled memory for this many turns each, while nothing changed, will do so for ever.
constexpr int most_idle_turns = 1 << 14;

}  // namespace

void grid::run(grid* dependent) {
  const detail::default_float_mode as_on_a_gpu;
  dependent_ = dependent;
  if (std::exchange(is_early_, false)) run_residents();
  while (admitted_ < launch_.blocks()) {
    admit_blocks();
    run_residents();
  }
}

void grid::admit_blocks() {
  const std::uint64_t count = launch_.is_cooperative ? launch_.blocks() : launch_.cluster_size;
  while (residents_.size() < count)
    residents_.emplace_back(launch_.body, launch_.block_size, launch_.shared_bytes);
  const dim3 size = launch_.grid_size;
  std::uint64_t number = is_reverse_ ? launch_.blocks() - admitted_ - count : admitted_;
  for (block& each : residents_) {
    each.reset({static_cast<unsigned>(number % size.x), static_cast<unsigned>(number / size.x % size.y),
                static_cast<unsigned>(number / size.x / size.y)});
    ++number;
  }
  admitted_ += count;
}

void grid::run_residents() {
  const auto count = [&](auto state) {
    return static_cast<std::size_t>(std::ranges::count_if(residents_, state));
  };
  for (int idle_turns = 0; count(&block::has_ended) < residents_.size();) {
    const std::uint64_t events_before = events;
    for (std::size_t turn = 0; turn < residents_.size(); ++turn) {
      block& next = resident_at(turn);
      if (!next.has_ended() && !next.waits_for_other_blocks()) run_block(next);
    }
    // A cluster's barrier does not wait for blocks that have ended, but a grid's does.
    const std::size_t expected = residents_.size() - (launch_.is_cooperative ? 0 : count(&block::has_ended));
    if (count(&block::waits_for_other_blocks) == expected)
      std::ranges::for_each(residents_, &block::open_barrier);
    idle_turns = events == events_before ? idle_turns + 1 : 0;
    if (idle_turns > (count(&block::is_polling) != 0 ? most_idle_turns : 1)) report_deadlock();
  }
}

void grid::run_block(block& chosen) {
  running_ = this;
  gridDim = launch_.grid_size;
  blockDim = launch_.block_size;
  chosen.run();
  if (std::exchange(dependent_may_start_, false)) {
    std::exchange(dependent_, nullptr)->start_early();
    run_block(chosen);
  }
}

// The first block gets as far as it can before the previous kernel has done anything.
void grid::start_early() {
  is_early_ = true;
  admit_blocks();
  run_block(resident_at(0));
}

void grid::wait_for_earlier_kernels() {
  while (is_early_) block::running().let_others_run();
}

void grid::let_dependent_start() {
  while (dependent_ != nullptr) {
    dependent_may_start_ = true;
    block::running().let_others_run();
  }
}

block& grid::resident_at(std::size_t turn) {
  return residents_[is_reverse_ ? residents_.size() - 1 - turn : turn];
}

void grid::report_deadlock() {
  // The blocks that wait for others are the least likely to be the cause.
  auto stuck = std::ranges::find_if(
      residents_, [](const block& each) { return !each.has_ended() && !each.waits_for_other_blocks(); });
  if (stuck == residents_.end()) stuck = std::ranges::find_if(residents_, &block::waits_for_other_blocks);
  throw kernel_failure("deadlock: " + stuck->whereabouts());
}

}  // namespace samebits::emulator
