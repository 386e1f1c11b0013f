// The layout of a shadow: GPU memory that holds a launch's float adds as integers until they are settled.
//
// A page is 256 neighbouring targets of one format. A plane has a 64-bit word for each target of a page, and
// holds one digit of their totals: its words count units of 2^(16 * digit) smallest subnormals. A page gets
// a plane only when a term lands on that digit, so memory goes where the terms go.
#pragma once

#include "samebits/detail/float_format.hpp"

namespace samebits::ptx {

using std::int32_t;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;

enum class format : std::uint8_t { f16, bf16, f32, f64 };
inline constexpr int format_count = 4;

SAMEBITS_INLINE constexpr int log2_size(format type) {
  return type < format::f32 ? 1 : static_cast<int>(type);
}
SAMEBITS_INLINE constexpr uint32_t size_of(format type) { return 1U << log2_size(type); }

SAMEBITS_INLINE constexpr detail::float_format layout_of(format type) {
  const int exponent_bits = type == format::f64 ? 11 : type == format::f16 ? 5 : 8;
  return {8 * static_cast<int>(size_of(type)) - 1 - exponent_bits, exponent_bits};
}

inline constexpr int digit_bits = 16;

// Enough for the format's range and its carries.
SAMEBITS_INLINE constexpr int digit_count(format type) { return type == format::f64 ? 136 : 20; }

inline constexpr int page_bits = 8;
inline constexpr uint32_t page_targets = 1U << page_bits;
inline constexpr uint32_t plane_bytes = page_targets * sizeof(int64_t);

// Planes are numbered from 1, so that 0 means none.
inline constexpr int plane_number_bits = 23;
inline constexpr uint32_t most_planes = (1U << plane_number_bits) - 1;

// Up to this many planes stay with their pages after a launch. A small kernel that runs again then finds
// them at once.
inline constexpr uint32_t kept_planes = 512;

// Why a launch was not exact after all. They combine by OR.
inline constexpr uint32_t shadow_was_full = 1;
inline constexpr uint32_t target_was_seen = 2;

// Every block has the same addresses in shared memory. So a block that adds there borrows a seat: a range of
// unused global addresses, which stand for its shared memory in the shadow.
inline constexpr uint32_t seat_count = 1U << 14;
inline constexpr int seat_bits = 19;
// Linux maps nothing here on x86-64, and by default nothing on Arm.
inline constexpr uint64_t first_seat_address = uint64_t{1} << 47;
// The launch's dynamic shared memory is made this much longer, for the state of the block.
inline constexpr uint32_t block_state_bytes = 32;

struct shadow_header {
  // The host sets these two, and zeroes all the rest of a new shadow.
  uint32_t capacity;
  uint32_t slot_mask;
  uint32_t planes_taken;
  uint32_t troubles;
  uint32_t threads_flushing;
  uint32_t blocks_settled;
  uint32_t seats_taken[seat_count / 32];
};

// The planes of a page form a list, which runs from the newest to the first.
struct alignas(16) plane_link {
  uint32_t next;
  uint32_t digit;
  // Where the two tables refer to the plane and to its page.
  uint32_t slot;
  uint32_t page_slot;
};

// A mark is a byte that tells whether anything was added in a stretch of 2^11 bytes. Distant stretches may
// share a mark, which costs a guard time but changes no result.
inline constexpr int mark_bits = 11;
inline constexpr uint32_t mark_count = 1U << 20;

// The parts of a shadow in their order, as offsets in bytes. The plane table finds the plane of a page and a
// digit. The page table finds a page's list.
struct shadow_layout {
  uint32_t capacity;
  uint32_t slot_mask;

  static constexpr uint64_t marks = 4096;
  static constexpr uint64_t plane_table = marks + mark_count;

  static constexpr shadow_layout for_planes(uint32_t capacity) {
    uint32_t slots = 1U << 20;
    while (slots < 4 * capacity) slots *= 2;
    return {capacity, slots - 1};
  }

  SAMEBITS_INLINE constexpr uint32_t page_slot_mask() const { return slot_mask / 2; }
  SAMEBITS_INLINE constexpr uint64_t page_table() const {
    return plane_table + (slot_mask + uint64_t{1}) * 8;
  }
  SAMEBITS_INLINE constexpr uint64_t planes() const { return page_table() + (slot_mask + uint64_t{1}) * 4; }
  SAMEBITS_INLINE constexpr uint64_t links() const { return planes() + uint64_t{capacity} * plane_bytes; }
  SAMEBITS_INLINE constexpr uint64_t end() const { return links() + uint64_t{capacity} * sizeof(plane_link); }
};
static_assert(sizeof(shadow_header) <= shadow_layout::marks);

// What the settle kernel tells the host about the launches of one kernel. It lies in the host's memory.
struct launch_outcomes {
  unsigned long long shadow_was_full;
  unsigned long long target_was_seen;
  // One more than the most planes that a launch has needed, or 0 until a launch has been settled.
  unsigned long long planes_needed;
};

inline constexpr int settle_block_threads = page_targets;
inline constexpr int settle_blocks_per_multiprocessor = 5;

}  // namespace samebits::ptx
