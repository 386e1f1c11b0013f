#include "cpu/loaders/axis_reader.hpp"

#include "cpu/simd/edge_kernels.hpp"

namespace samebits::detail::cpu {
namespace {

uint32_t narrow_slot(int64_t slot, uint32_t dropped) {
  return slot < 0 ? dropped : static_cast<uint32_t>(slot);
}

axis_slots slots_of(const job_axis& axis, uint32_t dropped) {
  return {static_cast<uint32_t>(axis.bins()), narrow_slot(axis.slot_for(below_axis), dropped),
          narrow_slot(axis.slot_for(above_axis), dropped)};
}

uint64_t bits_at(const void* raw, dtype type, int64_t at) {
  return load_bits(static_cast<const std::byte*>(raw) + at * size_of(type), type);
}

void find_even_slots(const job_axis& axis, const void* raw, int count, uint32_t dropped, uint32_t* slots) {
  const dtype type = axis.coordinates.type;
  const bool as_float32 =
      type == dtype::float32 && axis.even.float32_guess.certain_within >= cpu_tuned.least_float32_certainty;
  const bool widens = !as_float32 && type != dtype::float64;
  alignas(64) batch_buffer<double> widened;
  if (widens) simd().widen_to_double(raw, type, count, widened.data());

  const axis_slots layout = slots_of(axis, dropped);
  batch_buffer<std::uint16_t> unsure;
  const int unsure_count = simd().guess_slots(widens ? widened.data() : raw, widens ? dtype::float64 : type,
                                              count, axis.even, layout, slots, unsure.data());
  for (int at = 0; at < unsure_count; ++at)
    slots[unsure[at]] = narrow_slot(axis.slot_of(bits_at(raw, type, unsure[at])), dropped);
}

void find_listed_slots(const job_axis& axis, const void* raw, int count, uint32_t dropped, uint32_t* slots) {
  const dtype type = axis.coordinates.type;
  const edge_strips& strips = *axis.listed.strips;
  alignas(64) batch_buffer<double> widened;
  if (type != dtype::float64) simd().widen_to_double(raw, type, count, widened.data());
  const double* const nearest = type == dtype::float64 ? static_cast<const double*>(raw) : widened.data();
  search_edges(strips, nearest, count, slots_of(axis, dropped), slots);

  if (axis.keeps_outside && is_float(type) && simd().has_nan(raw, type, count)) {
    const uint32_t nan_slot = narrow_slot(axis.slot_for(nan_on_axis), dropped);
    for (int at = 0; at < count; ++at) slots[at] = std::isnan(nearest[at]) ? nan_slot : slots[at];
  }
  // Past 2^53, an integer may differ from a number that has the same nearest float64.
  if (axis.listed.how == comparison::as_float64 ||
      (strips.thresholds[0] > -0x1p53 && strips.last_edge < 0x1p53))
    return;
  for (int at = 0; at < count; ++at) {
    if (std::abs(nearest[at]) >= 0x1p53 && slots[at] < axis.listed.bins &&
        (nearest[at] == strips.thresholds[slots[at]] || nearest[at] == strips.last_edge))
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
    const void* const raw = fetch(axis.coordinates, box, copy, &ahead);
    const auto find_slots = axis.is_even ? find_even_slots : find_listed_slots;
    find_slots(axis, raw, box.count(), dropped, number == 0 ? keys : slots.data());
    if (number > 0) simd().append_slots(slots.data(), box.count(), static_cast<uint32_t>(axis.slots()), keys);
  }
}

}  // namespace samebits::detail::cpu
