#include "cpu/simd/edge_kernels.hpp"

#include "cpu/simd/targets.hpp"

// Highway includes this file again for each target, inside that target's namespace.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/edge_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {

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
void search_edges_in_steps(const edge_strips& given, const double* coordinates, int count, axis_slots layout,
                           uint32_t* HWY_RESTRICT slots) {
  const edge_strips strips = given;
  for (int at = 0; at < count; ++at) slots[at] = strips.scale.strip_of(coordinates[at]);
  for (int at = 0; at < count; ++at) slots[at] = edges_reached(strips, slots[at], coordinates[at]);
  for (int at = 0; at < count; ++at)
    slots[at] = slots[at] == 0 ? layout.below : slots[at] == layout.bins + 1 ? layout.above : slots[at] - 1;
}

}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace samebits::detail::cpu {

HWY_EXPORT(search_edges_in_steps);

void search_edges(const edge_strips& strips, const double* coordinates, int count, axis_slots layout,
                  uint32_t* slots) {
  HWY_DYNAMIC_DISPATCH(search_edges_in_steps)(strips, coordinates, count, layout, slots);
}

}  // namespace samebits::detail::cpu
#endif
