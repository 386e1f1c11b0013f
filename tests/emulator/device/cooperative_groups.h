// As much of CUDA's header of this name as the kernels use.
#pragma once

namespace cooperative_groups {

struct grid_group {
  void sync(SAMEBITS_CALLER) const { wait_at(samebits::emulator::barrier::grid, false, caller); }
};

inline grid_group this_grid() { return {}; }

}  // namespace cooperative_groups
