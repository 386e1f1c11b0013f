// What the accumulators' tests share.
#pragma once

#include "bulk/backend.hpp"

namespace samebits::test {

// The parties' layouts and states, combined on the host as an all-reduce would.
template <class Totals>
Totals combined_by_state(const std::vector<Totals>& parties) {
  state_layout layout = parties.front().layout();
  for (const Totals& party : parties)
    std::ranges::transform(layout, party.layout(), layout.begin(), std::ranges::max);

  std::vector<int64_t> all;
  for (const Totals& party : parties) {
    std::vector<int64_t> state = party.state(layout).template to_vector<int64_t>();
    for (std::size_t at = 0; at < all.size(); ++at) {
      // It wraps, as an engine's would.
      const auto sum =
          static_cast<int64_t>(static_cast<uint64_t>(state[at]) + static_cast<uint64_t>(all[at]));
      state[at] = party.state_reduction() == reduction::sum ? sum : std::max(state[at], all[at]);
    }
    all = std::move(state);
  }
  Totals combined = parties.back();
  combined.set_state(all, layout);
  return combined;
}

inline host_array array_of_bits(dtype type, const std::vector<element_bits>& elements) {
  host_array array = host_array::blank(type, {std::ssize(elements)});
  array.assign(elements);
  return array;
}

}  // namespace samebits::test
