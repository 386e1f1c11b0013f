#pragma once

#include "samebits/detail/config.hpp"

namespace samebits::detail {

struct launch_shape {
  int64_t blocks = 1;
  int threads = 1024;
  int shared_bytes = 0;
};

}  // namespace samebits::detail
