// Work for many threads, described in bits, so that the checks need neither templates nor nvcc.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "samebits/atomic_options.hpp"
#include "samebits/dtype.hpp"
#include "samebits/reduction.hpp"

namespace samebits::test {

using bit_list = std::vector<std::uint64_t>;

enum class place : std::uint8_t { host, global, shared, block_bins };

enum class action : std::uint8_t {
  add,
  sub,
  mul,
  min,
  max,
  inc,
  dec,
  bit_and,
  bit_or,
  bit_xor,
  exch,
  cas,
  update,
  load
};

struct step {
  action what;
  int variable;
  std::uint64_t operand;
  // For cas.
  std::uint64_t expected = 0;
};

// Steps on neighbouring variables. With `store_form` they return nothing, and exch is atomic_store.
struct operation_trial {
  dtype type;
  bit_list variables;
  std::vector<step> steps;
  bool store_form = false;
  atomic_options options = {};
};

struct operation_outcome {
  bit_list variables;
  bit_list returned;
};

struct element {
  std::int64_t key;
  std::uint64_t value;
};

enum class route : std::uint8_t { add, subtract_negated, merge_private_cells };

// Values to combine by key.
struct keyed_trial {
  dtype type;
  int size;
  std::vector<element> elements;
  route how = route::add;
  int blocks = 8;
  int threads = 256;
  // For block_bins. Negative asks for the usual amount.
  int shared_bytes = -1;
  // Makes the cells fixed instead of exact.
  std::optional<int> exponent = std::nullopt;
};

struct binned_outcome {
  bit_list totals;
  int refused;
};

operation_outcome run_on_host(const operation_trial& trial);
bit_list cell_sums_on_host(const keyed_trial& trial);
// Threads take a lock `turns` times in all to raise a plain counter, and return the counter.
int count_under_lock_on_host(int turns);

operation_outcome run_on_gpu(const operation_trial& trial, place where);
bit_list cell_sums_on_gpu(const keyed_trial& trial, place where);
int count_under_lock_on_gpu(int turns, place where);
// Integer sums, counts and extremes. The totals start as `initial`.
binned_outcome run_block_bins(const keyed_trial& trial, reduction reduce, std::uint64_t initial);
// What one block makes of `adds` from each of 1,024 threads to one bin.
std::int64_t count_in_one_block(int adds);

}  // namespace samebits::test
