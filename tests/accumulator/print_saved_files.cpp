// Prints the files of many accumulators, so that those of two kinds of machine can be compared with cmp.
#include <cstdio>
#include <random>

#include "samebits/accumulator.hpp"

namespace {

using namespace samebits;

constexpr std::int64_t length = 20'000;
constexpr int bins = 97;

void print(const std::vector<std::byte>& file) { std::fwrite(file.data(), 1, file.size(), stdout); }

// The standard fixes this generator's output. The mask decides how far the exponents spread.
std::vector<std::uint64_t> random_words(std::mt19937_64& random, std::uint64_t mask) {
  std::vector<std::uint64_t> words(length);
  for (std::uint64_t& word : words) word = random() & mask;
  return words;
}

}  // namespace

int main() {
  const context where = context::cpu();
  std::mt19937_64 random(1);
  std::vector<int> index(length);
  for (int& key : index) key = static_cast<int>(random() % bins);

  for (const std::uint64_t mask : {~0ULL, 0xBFFF'BFFF'BFFF'BFFFULL, 0x80FF'80FF'80FF'80FFULL}) {
    const std::vector<std::uint64_t> words = random_words(random, mask);
    for (int number = 0; number <= static_cast<int>(dtype::float64); ++number) {
      const auto type = static_cast<dtype>(number);
      const array_view values(words.data(), type, {length});
      for (const reduction reduce :
           {reduction::sum, reduction::mean, reduction::count, reduction::min, reduction::max}) {
        accumulator totals(where, bins, type, reduce);
        totals.add(values, index);
        print(totals.to_bytes());
      }
      histogram_accumulator counts(where, {histogram_edges({bins, -1, 2}), {3, 10, 11, 90}});
      counts.fill({values, index}, values);
      print(counts.to_bytes());
    }
  }
}
