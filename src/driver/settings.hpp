// What python/samebits/launch/kernels.py passes through the environment.
#pragma once

#include <cstdlib>
#include <string>

#include "ptx/examine.hpp"

namespace samebits::driver {

struct settings {
  ptx::purpose purpose;
  bool is_strict;
  std::string counts_folder;
  std::string cache_folder;
};

// A program's own destructors may launch kernels, so nothing in this library is ever destroyed at exit.
inline const settings& the_settings() {
  static const settings* const read = [] {
    const auto variable = [](const char* name) {
      return std::string(std::getenv(name) ? std::getenv(name) : "");
    };
    const std::string mode = variable("SAMEBITS_KERNELS");
    return new settings{mode == "check" ? ptx::purpose::check : ptx::purpose::run, mode == "strict",
                        variable("SAMEBITS_COUNTS"), variable("SAMEBITS_CACHE_DIR")};
  }();
  return *read;
}

inline bool is_checking() { return the_settings().purpose == ptx::purpose::check; }

}  // namespace samebits::driver
