// What these programs share. They know nothing of samebits. Each runs the case that its argument names, and
// prints "right" if every result has the bits that integer arithmetic on the host gives.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <random>
#include <string>
#include <vector>

#define OK(CALL) require_success((CALL), __LINE__)

inline void require_success(cudaError_t status, int line) {
  if (status == cudaSuccess) return;
  std::printf("%s at line %d\n", cudaGetErrorName(status), line);
  std::exit(3);
}

inline __device__ unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <class T>
T* uploaded(const std::vector<T>& values) {
  T* copy = nullptr;
  OK(cudaMalloc(&copy, values.size() * sizeof(T)));
  OK(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  OK(cudaDeviceSynchronize());
  return copy;
}

template <class T>
T* zeros(std::size_t length) {
  return uploaded(std::vector<T>(length, T{}));
}

template <class T>
std::vector<T> downloaded(const T* values, std::size_t length) {
  std::vector<T> copy(length);
  OK(cudaGetLastError());
  OK(cudaDeviceSynchronize());
  OK(cudaMemcpy(copy.data(), values, length * sizeof(T), cudaMemcpyDeviceToHost));
  return copy;
}

template <class T>
bool holds(const T* values, const std::vector<T>& expected) {
  const std::vector<T> found = downloaded(values, expected.size());
  for (std::size_t at = 0; at < found.size(); ++at) {
    if (std::memcmp(&found[at], &expected[at], sizeof(T)) == 0) continue;
    std::printf("[%zu] is %a, not %a: ", at, static_cast<double>(found[at]),
                static_cast<double>(expected[at]));
    return false;
  }
  return true;
}

// Terms are whole multiples of 2^-24, so their totals fit 128 bits. They fill their type's precision.
using units = __int128;

template <class T>
constexpr int precision = sizeof(T) == 8              ? 53
                          : sizeof(T) == 4            ? 24
                          : std::is_same_v<T, __half> ? 11
                                                      : 8;

template <class T>
T rounded(units total) {
  if constexpr (sizeof(T) == 4) return std::ldexp(static_cast<float>(total), -24);
  return static_cast<T>(std::ldexp(static_cast<double>(total), -24));
}

template <class T>
units units_of(T value) {
  return static_cast<units>(std::ldexp(static_cast<double>(value), 24));
}

// Row i, of `width` terms, goes to row keys[i] of the totals.
template <class T>
struct scatter_job {
  static constexpr unsigned block = 256;

  scatter_job(unsigned rows, unsigned bins, unsigned width = 1, unsigned seed = 1)
      : blocks(rows / block), sums(std::size_t{bins} * width) {
    std::mt19937_64 random(seed);
    std::vector<T> all_terms;
    std::vector<int> all_keys;
    for (unsigned row = 0; row < rows; ++row) {
      all_keys.push_back(static_cast<int>(random() % bins));
      for (unsigned column = 0; column < width; ++column) {
        units term = random() >> (64 - precision<T>);
        term <<= random() % (sizeof(T) == 2 ? 12 : 36);
        if (random() % 2 == 0) term = -term;
        all_terms.push_back(rounded<T>(term));
        sums[std::size_t{width} * all_keys.back() + column] += term;
      }
    }
    terms = uploaded(all_terms);
    keys = uploaded(all_keys);
    totals = zeros<T>(sums.size());
  }

  // Each launch rounds once.
  std::vector<T> expected(int launches = 1) const {
    std::vector<T> all(sums.size(), T{});
    for (std::size_t at = 0; at < sums.size(); ++at) {
      for (int launch = 0; launch < launches; ++launch) all[at] = rounded<T>(units_of(all[at]) + sums[at]);
    }
    return all;
  }

  bool is_right(int launches = 1) const { return holds(totals, expected(launches)); }

  unsigned blocks;
  std::vector<units> sums;
  T* terms;
  int* keys;
  T* totals;
};

inline std::map<std::string, bool (*)()>& cases() {
  static std::map<std::string, bool (*)()> all;
  return all;
}

#define CASE(NAME)                                          \
  bool case_##NAME();                                       \
  const auto listed_##NAME = cases()[#NAME] = &case_##NAME; \
  bool case_##NAME()

int main(int count, char** arguments) {
  for (int at = 1; at < count; ++at) std::puts(cases().at(arguments[at])() ? "right" : "wrong");
}
