// Adds to vectors and complex numbers. Host threads and kernels run this same code.
#pragma once

#include <cstring>
#include <string>

#include "samebits/atomic.hpp"
#include "trials.hpp"

namespace samebits::test {

// Few enough that a bfloat16 holds every total.
inline constexpr int vector_adds = 64;

// The middle one of three variables is added to: part p gets p + 1, `vector_adds` times with the old value
// returned. Then each of three other forms adds or subtracts that as often.
struct vector_outcome {
  std::string name;
  int parts;
  std::vector<double> old_values;
  std::vector<double> after_adding;
  std::vector<double> after_other_forms;
};

template <class Vector>
SAMEBITS_HOST_DEVICE void add_vector(Vector* variables, const Vector& operand, Vector* old,
                                     bool other_forms) {
  if (!other_forms) {
    *old = samebits::atomic_add(variables + 1, operand);
    return;
  }
  samebits::atomic_store_sub(variables + 1, operand);
  samebits::atomic_store_add(variables + 1, operand, {thread_scope::system});
  samebits::atomic_sub(variables + 1, operand, {thread_scope::block, memory_order_acq_rel});
}

// run(variables, operand, old_values, other_forms) has `vector_adds` threads call add_vector.
template <class Vector, class Part, class Run>
vector_outcome try_vector(const char* name, Run&& run) {
  constexpr int count = sizeof(Vector) / sizeof(Part);
  const auto parts_in = [](const std::vector<Vector>& vectors) {
    std::vector<Part> parts(vectors.size() * count);
    std::memcpy(static_cast<void*>(parts.data()), vectors.data(), vectors.size() * sizeof(Vector));
    return std::vector<double>(parts.begin(), parts.end());
  };
  Part parts[count];
  for (int part = 0; part < count; ++part) parts[part] = Part(part + 1);
  Vector operand;
  std::memcpy(static_cast<void*>(&operand), parts, sizeof operand);

  std::vector<Vector> variables(3, Vector{});
  std::vector<Vector> old_values(vector_adds, Vector{});
  run(variables, operand, old_values, false);
  vector_outcome outcome{name, count, parts_in(old_values), parts_in(variables), {}};
  run(variables, operand, old_values, true);
  outcome.after_other_forms = parts_in(variables);
  return outcome;
}

std::vector<vector_outcome> try_vectors_on_gpu(place where);

}  // namespace samebits::test
