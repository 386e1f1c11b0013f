// What a call did, or should do.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/host_array.hpp"

namespace samebits::test {

struct outcome {
  // The error's class, a colon and its message. An expected error needs only the start of that.
  std::string error;
  // The outputs afterwards, even after an error.
  std::vector<host_array> arrays;
};

// The library's error, as an outcome holds it, from the calls or from waiting for them. Empty if none.
std::string error_of(const context& where, const std::function<void()>& calls);

// Empty if they agree.
std::string difference(const outcome& actual, const outcome& expected);

}  // namespace samebits::test
