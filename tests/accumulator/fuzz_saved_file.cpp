// A libFuzzer target for the reader of saved accumulators. docs/file-format.md says how to run it.
#include <cstdlib>
#include <cstring>

#include "accumulator/checksum.hpp"
#include "accumulator/file_format.hpp"

namespace {

using namespace samebits;

// Whatever opens must save as the same bytes, and be fit for use.
template <class Totals>
void try_to_open(const std::vector<std::byte>& bytes) {
  std::optional<Totals> totals;
  try {
    totals = Totals::from_bytes(context::cpu(), bytes);
  } catch (const value_error&) {
    return;
  }
  if (totals->to_bytes() != bytes) std::abort();
  try {
    const state_layout layout = totals->layout();
    totals->set_state(totals->state(layout), layout);
    if (totals->to_bytes() != bytes) std::abort();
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
