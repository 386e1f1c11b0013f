// Each rank adds its share of the data. Any number of ranks prints the same totals:
//   mpirun -n 3 ./mpi_sum
#include <cstdio>
#include <vector>

#include "samebits/mpi.hpp"

int main(int argc, char** argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  // Each of two bins takes 1e100, 1 and -1e100, a thousand times over.
  std::vector<double> values;
  std::vector<int> index;
  for (int at = rank; at < 6000; at += ranks) {
    values.push_back(at % 3 == 1 ? 1 : 1e100 * (1 - at % 3));
    index.push_back(at % 2);
  }

  samebits::accumulator totals(samebits::context::cpu(), 2, samebits::dtype::float64);
  totals.add(values, index);
  samebits::all_reduce(totals, MPI_COMM_WORLD);

  const std::vector<double> sums = totals.result().to_vector<double>();
  if (rank == 0) std::printf("%d ranks: %.17g %.17g\n", ranks, sums[0], sums[1]);
  MPI_Finalize();
}
