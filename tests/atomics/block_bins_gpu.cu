#include "fill_bins.cuh"

namespace samebits::test {
namespace {

template <reduction Reduce, class... Types>
binned_outcome run_typed(const keyed_trial& trial, std::uint64_t initial) {
  return with_one_of<Types...>(trial.type, [&]<class T>(T) {
    return through_block_bins<Reduce, T>(trial, unpack<typename block_bins<Reduce, T>::total_type>(initial));
  });
}

// Room for one copy of the bin, so that every add meets the same 32-bit word.
__global__ void count_in_one_word(std::int64_t* total, int adds) {
  using counts = block_bins<reduction::count>;
  __shared__ counts::storage<1, 4> storage;
  counts bins(storage, total);
  for (int i = 0; i < adds; ++i) static_cast<void>(bins.add(0));
  bins.flush();
}

}  // namespace

binned_outcome run_block_bins(const keyed_trial& trial, reduction reduce, std::uint64_t initial) {
  switch (reduce) {
    case reduction::count:
      return run_typed<reduction::count, std::uint32_t, std::int64_t>(trial, initial);
    case reduction::sum:
      return run_typed<reduction::sum, std::int8_t, std::uint32_t, std::int64_t>(trial, initial);
    case reduction::min:
      return run_typed<reduction::min, std::int16_t, std::uint64_t, bfloat16, float>(trial, initial);
    default:
      return run_typed<reduction::max, std::uint8_t, std::int32_t, float16, double>(trial, initial);
  }
}

std::int64_t count_in_one_block(int adds) {
  const on_gpu total{std::vector<std::int64_t>(1)};
  count_in_one_word<<<1, 1024>>>(total.data(), adds);
  return total.read()[0];
}

}  // namespace samebits::test
