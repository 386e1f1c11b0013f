// How much more temporary memory a call may take.
#pragma once

#include <cstdint>
#include <string>

#include "samebits/error.hpp"

namespace samebits::detail {

inline memory_error over_scratch_limit(std::int64_t needed, std::int64_t left) {
  return memory_error("this call needs " + std::to_string(needed) +
                      " more bytes of scratch, but its limit leaves " + std::to_string(left) +
                      "; raise the scratch limit");
}

inline void spend_scratch(std::int64_t& left, std::int64_t bytes) {
  if (bytes > left) throw over_scratch_limit(bytes, left);
  left -= bytes;
}

}  // namespace samebits::detail
