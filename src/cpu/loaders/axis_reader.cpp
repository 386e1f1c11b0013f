#include "cpu/loaders/axis_reader.hpp"

namespace samebits::detail::cpu {
namespace {

// Guessing in float32 is twice as fast, but pays only while few coordinates are left unsure.
constexpr float least_float32_certainty = 0.49F;

uint32_t narrow_slot(int64_t slot, uint32_t dropped) {
  return slot < 0 ? dropped : static_cast<uint32_t>(slot);
}

uint64_t bits_at(const void* raw, dtype type, int64_t at) {
  return load_bits(static_cast<const std::byte*>(raw) + at * size_of(type), type);
}

void find_even_slots(const job_axis& axis, const void* raw, int count, uint32_t dropped, uint32_t* slots) {
  const dtype type = axis.coordinates.type;
  const bool as_float32 =
      type == dtype::float32 && axis.even.float32_guess.certain_within >= least_float32_certainty;
  const bool widens = !as_float32 && type != dtype::float64;
  alignas(64) batch_buffer<double> widened;
  if (widens) simd().widen_to_double(raw, type, count, widened.data());

  const axis_slots layout{static_cast<uint32_t>(axis.even.bins),
                          narrow_slot(axis.slot_for(below_axis), dropped),
                          narrow_slot(axis.slot_for(above_axis), dropped)};
  batch_buffer<std::uint16_t> unsure;
  const int unsure_count = simd().guess_slots(widens ? widened.data() : raw, widens ? dtype::float64 : type,
                                              count, axis.even, layout, slots, unsure.data());
  for (int at = 0; at < unsure_count; ++at)
    slots[unsure[at]] = narrow_slot(axis.slot_of(bits_at(raw, type, unsure[at])), dropped);
}

// All coordinates take each step of the bisection together, so that none waits for its last load.
void find_listed_slots(const job_axis& axis, const void* raw, int count, uint32_t dropped, uint32_t* slots) {
  const dtype type = axis.coordinates.type;
  const listed_axis listed = axis.listed;
  batch_buffer<uint64_t> keys;
  for (int at = 0; at < count; ++at) {
    keys[at] = sort_key(bits_at(raw, type, at), type, listed.how);
    slots[at] = 0;
  }
  for (auto span = static_cast<uint32_t>(listed.bins); span > 1; span -= span / 2) {
    const uint64_t* const middles = listed.edge_keys + span / 2;
    for (int at = 0; at < count; ++at) slots[at] += span / 2 * (middles[slots[at]] <= keys[at] ? 1 : 0);
  }
  // The key of a NaN lies beyond every edge's. Past 2^53, equal keys may stand for different numbers.
  const auto may_differ = [&](uint64_t key) {
    return listed.edge_rests != nullptr && std::abs(bit_cast<double>(float_bits_from_ordered(key))) >= 0x1p53;
  };
  const uint64_t last = listed.edge_keys[listed.bins];
  for (int at = 0; at < count; ++at) {
    const uint64_t key = keys[at];
    if (key < listed.edge_keys[0] || key > last ||
        (may_differ(key) && (key == listed.edge_keys[slots[at]] || key == last)))
      slots[at] = narrow_slot(axis.slot_of(bits_at(raw, type, at)), dropped);
  }
}

}  // namespace

void read_axis_keys(const job_keys& axes, const element_box& box, lookahead& ahead, uint32_t dropped,
                    uint32_t* keys) {
  alignas(64) raw_buffer copy;
  alignas(64) batch_buffer<uint32_t> slots;
  for (int number = 0; number < axes.axis_count; ++number) {
    const job_axis& axis = axes.axes[number];
    const void* const raw = fetch(axis.coordinates, box, copy, ahead);
    const auto find_slots = axis.is_even ? find_even_slots : find_listed_slots;
    find_slots(axis, raw, box.count(), dropped, number == 0 ? keys : slots.data());
    if (number > 0) simd().append_slots(slots.data(), box.count(), static_cast<uint32_t>(axis.slots()), keys);
  }
}

}  // namespace samebits::detail::cpu
