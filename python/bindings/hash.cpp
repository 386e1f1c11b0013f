#include "hash.hpp"

#include <future>

#include "module.hpp"

namespace samebits::python {
namespace {

// A smaller share would take less time than starting its thread.
constexpr std::uint64_t least_words_per_thread = std::uint64_t{1} << 17U;

byte_range range_at(std::uintptr_t address, std::uint64_t bytes) {
  return {reinterpret_cast<const unsigned char*>(address), bytes};  // NOLINT(performance-no-int-to-ptr)
}

std::uint64_t hash_words(byte_range range, std::uint64_t begin, std::uint64_t end) {
  std::uint64_t sum = 0;
  for (std::uint64_t position = begin; position < end; ++position)
    sum += hash_word(range.word(position), position);
  return sum;
}

// Signed, as the records of a trace are.
std::int64_t hash_on_cpu(std::uintptr_t address, std::uint64_t bytes, std::uint64_t most_threads) {
  const byte_range range = range_at(address, bytes);
  const std::uint64_t words = range.whole_words();
  const std::uint64_t threads =
      std::max<std::uint64_t>(1, std::min(words / least_words_per_thread, most_threads));
  const std::uint64_t share = words / threads;
  std::vector<std::future<std::uint64_t>> others;
  for (std::uint64_t thread = 0; thread + 1 < threads; ++thread)
    others.push_back(std::async(std::launch::async, hash_words, range, thread * share, (thread + 1) * share));
  std::uint64_t sum = hash_words(range, (threads - 1) * share, words) + range.hash_of_tail();
  for (std::future<std::uint64_t>& other : others) sum += other.get();
  return static_cast<std::int64_t>(sum);
}

#ifdef SAMEBITS_HASH_ON_GPU
// The list has an address, a size in bytes and a slot for each range.
void take(gpu_hashes& hashes, const nb::list& numbers, std::uintptr_t stream) {
  std::vector<hash_request> requests;
  for (std::size_t at = 0; at + 2 < numbers.size(); at += 3) {
    requests.push_back(
        {range_at(nb::cast<std::uintptr_t>(numbers[at]), nb::cast<std::uint64_t>(numbers[at + 1])),
         nb::cast<std::uint32_t>(numbers[at + 2])});
  }
  hashes.take(requests, reinterpret_cast<void*>(stream));  // NOLINT(performance-no-int-to-ptr)
}

nb::bytes collect(gpu_hashes& hashes, std::size_t count) {
  std::vector<std::uint64_t> found;
  {
    const released_gil unlocked;
    found = hashes.collect(count);
  }
  return nb::bytes(found.data(), found.size() * sizeof found[0]);
}
#endif

}  // namespace

void bind_hash(nb::module_& module) {
  module.def("hash_on_cpu", hash_on_cpu);
#ifdef SAMEBITS_HASH_ON_GPU
  nb::class_<gpu_hashes>(module, "GpuHashes")
      .def(nb::init<int, std::size_t>())
      .def("take", take)
      .def("collect", collect);
#endif
}

}  // namespace samebits::python
