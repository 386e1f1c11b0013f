#include "cpu/simd/edge_kernels.hpp"

#include <optional>

#include "cpu/simd/targets.hpp"

// Highway includes this file again for each target, inside that target's namespace.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/edge_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE uint32_t edges_reached(const edge_strips& strips, uint32_t strip, double x) {
  std::size_t reached = strips.edges_before[strip];
  reached += x >= strips.thresholds[reached] ? 1 : 0;
  if (HWY_UNLIKELY(x >= strips.thresholds[reached])) {
    for (auto span = static_cast<int64_t>(strips.edges_before[strip + 1] - reached); span > 1;
         span -= span / 2)
      reached += span / 2 * (x >= strips.thresholds[reached + span / 2] ? 1 : 0);
    ++reached;
  }
  return static_cast<uint32_t>(reached);
}

// The look-ups have a loop of their own, so that the other two are vectorised.
HWY_NOINLINE void search_each(const edge_strips& given, const double* coordinates, int count,
                              axis_slots layout, uint32_t* HWY_RESTRICT slots) {
  const edge_strips strips = given;
  for (int at = 0; at < count; ++at) slots[at] = strips.scale.strip_of(coordinates[at]);
  for (int at = 0; at < count; ++at) slots[at] = edges_reached(strips, slots[at], coordinates[at]);
  for (int at = 0; at < count; ++at)
    slots[at] = slots[at] == 0 ? layout.below : slots[at] == layout.bins + 1 ? layout.above : slots[at] - 1;
}

// The number that three quarters of a small sample hold, if there is one.
HWY_INLINE std::optional<double> common_coordinate(const double* coordinates, int count) {
  constexpr int samples = 16;
  if (count < 4 * samples) return std::nullopt;
  // An odd step does not stay in one column of a table whose width is a power of two.
  const int step = (count / samples - 1) | 1;
  const auto sample = [&](int number) { return coordinates[number * step]; };
  const double candidate = sample(0) == sample(1) ? sample(0) : sample(2);
  int matches = 0;
  for (int number = 0; number < samples; ++number) matches += sample(number) == candidate ? 1 : 0;
  return 4 * matches >= 3 * samples ? std::optional(candidate) : std::nullopt;
}

// Lists the positions of the coordinates that are not `common`, and of the last few. Returns how many.
HWY_INLINE int list_others(const double* coordinates, int count, double common, std::uint16_t* positions) {
  constexpr int word_bits = 64;
  const hn::ScalableTag<double> d;
  int listed = 0;
  int first = 0;
  // The end of the loop over a mask is hard to predict, so one mask covers many vectors.
  for (; first + word_bits <= count; first += word_bits) {
    uint64_t equal = 0;
    for (std::size_t lane = 0; lane < word_bits; lane += hn::Lanes(d)) {
      std::uint8_t bits[8] = {};
      hn::StoreMaskBits(d, hn::Eq(hn::LoadU(d, coordinates + first + lane), hn::Set(d, common)), bits);
      equal |= uint64_t{bits[0]} << lane;
    }
    for (uint64_t others = ~equal; others != 0; others &= others - 1)
      positions[listed++] = static_cast<std::uint16_t>(first + std::countr_zero(others));
  }
  for (; first < count; ++first) positions[listed++] = static_cast<std::uint16_t>(first);
  return listed;
}

// Zeros and fill values often make up most of an array. Such a number is looked up once for the batch.
void search_batch(const edge_strips& strips, const double* coordinates, int count, axis_slots layout,
                  uint32_t* slots) {
  const std::optional<double> common = common_coordinate(coordinates, count);
  if (!common) return search_each(strips, coordinates, count, layout, slots);
  batch_buffer<std::uint16_t> positions;
  alignas(64) batch_buffer<double> others;
  alignas(64) batch_buffer<uint32_t> found;
  const int listed = list_others(coordinates, count, *common, positions.data());
  for (int at = 0; at < listed; ++at) others[at] = coordinates[positions[at]];
  search_each(strips, &*common, 1, layout, found.data());
  std::fill_n(slots, count, uint32_t{found[0]});
  search_each(strips, others.data(), listed, layout, found.data());
  for (int at = 0; at < listed; ++at) slots[positions[at]] = found[at];
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace samebits::detail::cpu {

HWY_EXPORT(search_batch);

void search_edges(const edge_strips& strips, const double* coordinates, int count, axis_slots layout,
                  uint32_t* slots) {
  HWY_DYNAMIC_DISPATCH(search_batch)(strips, coordinates, count, layout, slots);
}

}  // namespace samebits::detail::cpu
#endif
