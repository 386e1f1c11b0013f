// A libFuzzer target for the reader of saved accumulators. To run it:
//   cmake -S . -B build/fuzz -GNinja -DCMAKE_CXX_COMPILER=clang++ -DSAMEBITS_CUDA=OFF -DSAMEBITS_TESTS=ON
//     -DCMAKE_CXX_FLAGS="-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"
//   cmake --build build/fuzz --target samebits_fuzz_saved_file
//   mkdir build/fuzz/corpus
//   build/fuzz/tests/accumulator/samebits_fuzz_saved_file build/fuzz/corpus tests/accumulator/version-*
#include <cstdlib>
#include <cstring>

#include "accumulator/checksum.hpp"
#include "accumulator/file_format.hpp"

namespace {

using namespace samebits;

// What lies between the preamble and the checksum, which both change with the version.
std::vector<std::byte> body_of(const std::vector<std::byte>& bytes) {
  return {bytes.begin() + detail::preamble_bytes, bytes.end() - sizeof(std::uint32_t)};
}

// Whatever opens must save with the same body, and be fit for use.
template <class Totals>
void try_to_open(const std::vector<std::byte>& bytes) {
  std::optional<Totals> totals;
  try {
    totals = Totals::from_bytes(context::cpu(), bytes);
  } catch (const value_error&) {
    return;
  }
  if (body_of(totals->to_bytes()) != body_of(bytes)) std::abort();
  try {
    const state_layout layout = totals->layout();
    totals->set_state(totals->state(layout), layout);
    if (body_of(totals->to_bytes()) != body_of(bytes)) std::abort();
    Totals::from_bytes(context::cpu(), (*totals + *totals).to_bytes()).result();
  } catch (const overflow_error&) {
    return;
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::span input = std::as_bytes(std::span(data, size));
  std::vector<std::byte> bytes(input.begin(), input.end());
  try_to_open<accumulator>(bytes);
  if (size < detail::preamble_bytes + sizeof(std::uint32_t)) return 0;

  // With the length and the checksum put right, mutations reach what lies behind them.
  const std::uint64_t length = size;
  std::memcpy(&bytes[detail::preamble_bytes - sizeof(length)], &length, sizeof(length));
  const std::uint32_t checksum = detail::crc32(std::span(bytes).first(size - sizeof(checksum)));
  std::memcpy(&bytes[size - sizeof(checksum)], &checksum, sizeof(checksum));
  try_to_open<accumulator>(bytes);
  try_to_open<histogram_accumulator>(bytes);
  return 0;
}
