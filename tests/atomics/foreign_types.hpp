// Atomics on types from namespaces that have functions named like ours. Host threads and kernels run this.
#pragma once

#include <array>
#include <bit>
#include <cstddef>

#include "samebits/atomic.hpp"

namespace samebits::test {

// No kernel can call its constructor, and its address is not what & gives.
struct alignas(4) awkward {
  explicit awkward(std::uint32_t first) : bits(first) {}
  void operator&() const = delete;
  std::uint32_t bits;
};

struct foreign_variables {
  std::byte byte{1};
  std::array<int, 2>* pointer = nullptr;
  std::array<int, 2> pointed_to{};
  awkward first{2};
  awkward second{3};
};

SAMEBITS_HOST_DEVICE inline void update_foreign(foreign_variables& all) {
  samebits::atomic_store(&all.byte, std::byte{7});
  samebits::atomic_cas(&all.pointer, nullptr, &all.pointed_to);
  all.second = samebits::atomic_exch(__builtin_addressof(all.first), all.second);
}

// The byte, whether the pointer was set, and the last two. `place` is where the variables were updated.
using foreign_outcome = std::array<std::uint32_t, 4>;
inline foreign_outcome outcome_of(const foreign_variables& all, const foreign_variables* place) {
  return {static_cast<std::uint32_t>(all.byte), all.pointer == &place->pointed_to, all.first.bits,
          all.second.bits};
}

foreign_outcome update_foreign_on_gpu();
// Each of `quarters` threads multiplies a cuda::std::complex by i.
std::array<float, 2> turn_by_quarters_on_gpu(float real, float imaginary, int quarters);

}  // namespace samebits::test
