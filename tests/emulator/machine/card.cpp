#include "machine/card.hpp"

#include <cstdio>
#include <cstdlib>
#include <random>

namespace samebits::emulator {
namespace {

std::string_view setting(const char* name, std::string_view otherwise) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

// An error code would pass for the lack of a GPU, and the tests would be skipped.
[[noreturn]] void refuse(const char* message) {
  std::fprintf(stderr, "%s\n", message);
  std::_Exit(2);
}

}  // namespace

const card& chosen_card() {
  static const card chosen = [] {
    for (card known : cards) {
      if (known.name != setting("SAMEBITS_EMULATED_GPU", "h100")) continue;
      const std::string_view fewer = setting("SAMEBITS_EMULATED_MULTIPROCESSORS", "");
      if (!fewer.empty()) known.multiprocessors = std::atoi(fewer.data());
      if (known.multiprocessors < 1) refuse("SAMEBITS_EMULATED_MULTIPROCESSORS must be a positive number");
      return known;
    }
    refuse("SAMEBITS_EMULATED_GPU must be t4, rtx4090 or h100");
  }();
  return chosen;
}

bool next_runs_in_reverse() {
  static const std::string_view order = setting("SAMEBITS_EMULATED_ORDER", "mixed");
  // Taking turns would give the same order to the same kernel in every call of two launches.
  static std::minstd_rand coin;
  if (order == "mixed") return coin() > std::minstd_rand::max() / 2;
  if (order != "forward" && order != "reverse")
    refuse("SAMEBITS_EMULATED_ORDER must be mixed, forward or reverse");
  return order == "reverse";
}

}  // namespace samebits::emulator
