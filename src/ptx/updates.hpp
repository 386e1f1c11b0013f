// Finds the updates without an atomic: a load, and a store that depends on it and may have its address.
#pragma once

#include "ptx/addresses.hpp"

namespace samebits::ptx {

struct plain_update {
  const access* load;
  const access* store;
  // How far the store's address lies above the load's, if they are an update.
  std::int64_t distance;
  // Whether doing it twice is doing it once, as for a maximum or a flag. Overwriting an equal value then
  // loses nothing.
  bool is_idempotent;
  bool adds_floats;
};

// In the order of their stores. The load and the store are in the same call of one function.
std::vector<plain_update> plain_updates(const program& code, const addresses& memory);

// Updates of global memory whose value passes through shared memory, perhaps to another thread. Triton does
// that whenever it changes a tensor's layout.
struct relayed_updates {
  std::vector<const access*> loads;
  std::vector<const access*> stores;
};

// Empty unless any write between one of the loads and one of the stores would be a race.
relayed_updates find_relayed_updates(const program& code, const addresses& memory);

}  // namespace samebits::ptx
