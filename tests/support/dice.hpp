// Seeded choices that are the same with every standard library.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace samebits::test {

class dice {
 public:
  explicit dice(std::uint64_t seed) : state_(seed) { state_ = word(); }

  // SplitMix64.
  std::uint64_t word() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
  }

  // From 0 up to, but not including, 1.
  double fraction() { return static_cast<double>(word() >> 11) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }
  std::int64_t below(std::int64_t limit) {
    return static_cast<std::int64_t>(fraction() * static_cast<double>(limit));
  }
  // Both ends included.
  std::int64_t between(std::int64_t low, std::int64_t high) { return low + below(high - low + 1); }
  // From 1 to `most`, with every order of magnitude as likely.
  std::int64_t up_to(std::int64_t most) {
    return static_cast<std::int64_t>(std::pow(static_cast<double>(most) + 0.99, fraction()));
  }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<std::int64_t>(choices.size()))];
  }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (auto left = static_cast<std::int64_t>(items.size()); left > 1; --left)
      std::swap(items[left - 1], items[below(left)]);
  }

 private:
  std::uint64_t state_;
};

}  // namespace samebits::test
