// Why a kernel may vary, and what its user can do about it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace samebits::ptx {

enum class cause : std::uint8_t {
  // Atomics whose outcome depends on order.
  float_add,
  result_is_used,
  compare_and_swap_loop,
  bulk_add,
  ticket,
  exchange,
  add_under_lock,
  // What keeps a float add from being put off.
  sees_target,
  cannot_guard,
  signals_others,
  calls_through_pointer,
  adds_across_cluster,
  splits_block_barrier,
  keeps_active_mask,
  cannot_be_copied,
  // For `samebits check`.
  lost_update,
};

// One or two sentences for the report.
std::string_view explanation(cause why);

struct finding {
  cause why = cause::float_add;
  // As "file:number", or empty.
  std::string line;

  bool operator==(const finding&) const = default;
};

// A finding whose line has not been looked up.
struct finding_at {
  cause why;
  int step;
};

}  // namespace samebits::ptx
