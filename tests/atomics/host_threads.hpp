#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <thread>
#include <vector>

namespace samebits::test {

// Calls work(0) to work(count - 1) from four threads that start together.
inline void share_among_threads(std::size_t count, const std::function<void(std::size_t)>& work) {
  constexpr std::size_t thread_count = 4;
  std::atomic<std::size_t> ready{0};
  std::vector<std::jthread> threads;
  for (std::size_t first = 0; first < thread_count; ++first) {
    threads.emplace_back([&, first] {
      ready.fetch_add(1, std::memory_order_relaxed);
      while (ready.load(std::memory_order_relaxed) < thread_count) std::this_thread::yield();
      for (std::size_t item = first; item < count; item += thread_count) work(item);
    });
  }
}

}  // namespace samebits::test
