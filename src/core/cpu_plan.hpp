// How the CPU is to run a job.
#pragma once

#include "core/strategy.hpp"

namespace samebits::detail {

struct cpu_plan {
  strategy method = strategy::private_bins;
  int threads = 1;
};

}  // namespace samebits::detail
