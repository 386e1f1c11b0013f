// Random jobs on several streams at once, each compared with the CPU's bits. SAMEBITS_SOAK_SEED is the first
// seed, and SAMEBITS_SOAK_JOBS the number of jobs.
#include <atomic>
#include <iostream>
#include <thread>

#include "api/front_end.hpp"
#include "bulk/backend.hpp"
#include "bulk/cuda_stream.hpp"
#include "cuda/runtime/runtime.hpp"
#include "support/random_job.hpp"

namespace samebits::test {
namespace {

constexpr int stream_count = 8;

struct pool_use {
  std::uint64_t in_use = 0;
  std::uint64_t reserved = 0;
};

// The pool's own figures, unlike the device's free memory, do not depend on other programs.
pool_use measure_pool() {
  // Groups are freed 64 MiB at a time, by a later allocation.
  detail::retire_shared_memory(context::cuda().device(), buffer(context::cuda(), dtype::uint8, {65 << 20}));
  const buffer probe(context::cuda(), f32, {1});
  cudaMemPool_t pool = detail::cuda::open_device(-1).pool;
  check(cudaDeviceSynchronize());
  pool_use use;
  check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &use.in_use));
  check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &use.reserved));
  return use;
}

bool agrees_with_cpu(std::uint64_t seed, const cuda_stream& stream) {
  dice roll(seed);
  const auto job = random_job::make({static_cast<job_kind>(roll.below(job_kind_names.size())), seed});
  const std::vector<backend> backends = backends_of(true);
  const backend which = backends[roll.below(std::ssize(backends))];
  std::string wrong;
  try {
    wrong = difference(job->run(which.open(stream)), job->run(context::cpu()));
  } catch (const std::exception& error) {
    wrong = error.what();
  }
  if (!wrong.empty()) ADD_FAILURE() << job->description() << "\n" << which << ": " << wrong;
  return wrong.empty();
}

void run_jobs(std::uint64_t first, std::uint64_t end) {
  std::atomic<std::uint64_t> next = first;
  std::array<std::jthread, stream_count> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      const cuda_stream stream;
      for (std::uint64_t seed = next++; seed < end && agrees_with_cpu(seed, stream);) seed = next++;
    });
  }
}

TEST(Soak, cuda_GivesTheCpusBitsInFlatMemory) {
  if (cuda_device_count() == 0) GTEST_SKIP() << "no GPU";
  const std::uint64_t first = setting("SAMEBITS_SOAK_SEED", 100'000);
  const std::uint64_t jobs = setting("SAMEBITS_SOAK_JOBS", 400);
  set_num_threads(1);
  run_jobs(first, first + jobs / 4);
  const pool_use early = measure_pool();
  run_jobs(first + jobs / 4, first + jobs);
  const pool_use late = measure_pool();
  set_num_threads(0);

  std::cout << "bytes in use after " << jobs / 4 << " and " << jobs << " jobs: " << early.in_use << ", "
            << late.in_use << "; reserved: " << early.reserved << ", " << late.reserved << "\n";
  EXPECT_LE(late.in_use, early.in_use);
  // The pool keeps the most that the streams ever needed at once, which rises a little by chance.
  EXPECT_LE(late.reserved, 2 * early.reserved + (256 << 20));
}

}  // namespace
}  // namespace samebits::test
