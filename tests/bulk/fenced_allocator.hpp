// Lends scratch with a fence of known bytes on either side, and counts what is written there.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "api/engine.hpp"
#include "samebits/samebits.hpp"

namespace samebits::test {

class fenced_allocator final : public scratch_allocator {
 public:
  explicit fenced_allocator(const context& where)
      : own_(where.is_cuda() ? context::cuda() : context::cpu()) {}

  void* allocate(std::size_t bytes, int /*device*/, CUstream_st* /*stream*/) override {
    const buffer whole(own_, dtype::uint8, {static_cast<std::int64_t>(bytes + 2 * fence_.size())});
    std::byte* const memory = static_cast<std::byte*>(whole.data()) + fence_.size();
    for (std::byte* const side : {memory - fence_.size(), memory + bytes})
      own_._engine().copy_from_host(side, fence_.data(), std::ssize(fence_));
    loans.emplace(memory, whole);
    most_lent = std::max(most_lent, lent_ += bytes);
    return memory;
  }

  void deallocate(void* memory, std::size_t bytes, int /*device*/,
                  CUstream_st* /*stream*/) noexcept override {
    std::vector<char> found(fence_.size());
    for (std::byte* const side :
         {static_cast<std::byte*>(memory) - fence_.size(), static_cast<std::byte*>(memory) + bytes}) {
      own_._engine().copy_to_host(found.data(), side, std::ssize(found));
      broken_fences += found != fence_ ? 1 : 0;
    }
    loans.erase(memory);
    lent_ -= bytes;
  }

  std::map<void*, buffer> loans;
  std::size_t most_lent = 0;
  int broken_fences = 0;

 private:
  context own_;
  std::size_t lent_ = 0;
  std::vector<char> fence_ = std::vector<char>(4096, 'f');
};

}  // namespace samebits::test
