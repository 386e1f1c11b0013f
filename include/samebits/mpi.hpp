// Combines accumulators across MPI ranks. Only a program that includes this header needs MPI.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

#include "samebits/accumulator.hpp"

namespace samebits {
namespace detail {

// In pieces, because MPI counts elements in an int.
inline void all_reduce_int64(std::span<std::int64_t> numbers, MPI_Op operation, MPI_Comm ranks) {
  constexpr std::size_t longest_piece = std::size_t{1} << 27;
  for (std::size_t first = 0; first < numbers.size(); first += longest_piece) {
    const auto count = static_cast<int>(std::min(longest_piece, numbers.size() - first));
    const int status = MPI_Allreduce(MPI_IN_PLACE, &numbers[first], count, MPI_INT64_T, operation, ranks);
    if (status != MPI_SUCCESS)
      throw std::runtime_error("MPI_Allreduce failed with error code " + std::to_string(status));
  }
}

// Runs a local step on every rank. If it throws on one, all throw, so that none is left waiting for it.
template <class Step>
void on_all_ranks_or_none(MPI_Comm ranks, const Step& step) {
  std::exception_ptr failure;
  std::int64_t failed_rank = -1;
  try {
    step();
  } catch (...) {
    failure = std::current_exception();
    int rank = 0;
    MPI_Comm_rank(ranks, &rank);
    failed_rank = rank;
  }
  all_reduce_int64({&failed_rank, 1}, MPI_MAX, ranks);
  if (failure) std::rethrow_exception(failure);
  if (failed_rank >= 0)
    throw std::runtime_error("the all-reduce was called off by an error on rank " +
                             std::to_string(failed_rank));
}

}  // namespace detail

// Leaves every rank with the merge of all ranks' accumulators. If those differ in shape, edges, type or
// operation, every rank throws value_error. A GPU's totals pass through host memory, so any MPI will do.
template <class Accumulator>
void all_reduce(detail::basic_accumulator<Accumulator>& totals, MPI_Comm ranks) {
  state_layout layout{};
  detail::on_all_ranks_or_none(ranks, [&] { layout = totals.layout(); });
  detail::all_reduce_int64(layout, MPI_MAX, ranks);

  std::vector<std::int64_t> state;
  detail::on_all_ranks_or_none(ranks,
                               [&] { state = totals.state(layout).template to_vector<std::int64_t>(); });
  detail::all_reduce_int64(state, totals.state_reduction() == reduction::sum ? MPI_SUM : MPI_MAX, ranks);
  totals.set_state(state, layout);
}

}  // namespace samebits
