// Whose code an image or a launch is.
#pragma once

#include <cstdint>
#include <string>

namespace samebits::driver {

struct owner {
  enum class kind : std::uint8_t {
    // Never looked into.
    nvidia,
    samebits,
    // Its wheels have no PTX, and the switch watches its operators instead.
    pytorch,
    other,
  };
  kind is = kind::other;
  // Without its folder.
  std::string file;
};

// The program or library that holds these bytes, or else the one that is calling the driver.
owner owner_of(const void* image);

}  // namespace samebits::driver
