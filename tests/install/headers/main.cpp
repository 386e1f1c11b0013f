#include <cstdio>
#include <initializer_list>
#include <samebits/atomic.hpp>
#include <samebits/exact.hpp>

static_assert(__cplusplus == 201703L, "the headers must not raise their user's standard");

int main() {
  samebits::exact<float> total{};
  for (const float term : {16777216.0F, 1.0F, 1.0F}) samebits::atomic_add(&total, term);
  std::printf("%.0f\n", total.value());
}
