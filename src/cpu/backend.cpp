#include "cpu/backend.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/float_mode.hpp"
#include "samebits/error.hpp"

namespace samebits::detail::cpu {

void run(const job& work, const cpu_plan& /*plan*/) {
  const default_float_mode mode;
  with_operation(work.bins_of, [&]<class Operation>(Operation) {
    const table_layout layout = full_layout<Operation>(work.counted);
    std::vector<uint64_t> memory(divide_up<int64_t>(work.bins() * layout.bytes_per_bin(), 8));
    const bin_table table(memory.data(), work.bins(), layout);
    for (int64_t number = 0; number < work.shape.elements(); ++number) {
      const auto [bin, value] =
          read_element<Operation>(work, place_of(work.shape, number), work.result.fault);
      if (bin == no_bin) continue;
      if (table.counts != nullptr) ++table.counts[bin];
      if constexpr (is_float_sum<Operation>) {
        const float_parts parts = Operation::parts_of(value);
        table.flags[bin] |= parts.special;
        deposit(make_term<int64_t>(parts), table.row(bin));
        if (work.values.pair_sums != nullptr)
          static_cast<typename Operation::value*>(work.values.pair_sums)[number] = value;
      } else if constexpr (is_sum<Operation>) {
        deposit(Operation::term_of(value, work.values.is_unsigned()), table.row(bin));
      } else if constexpr (is_fold<Operation>) {
        table.words[bin] = folded<uint64_t>(work.values.code.how, table.words[bin], value);
      }
    }
    if (!may_finish(work.result.fault)) return publish_fault(work, work.result.fault);
    for (int64_t bin = 0; bin < table.bins; ++bin)
      finish_from_table<Operation>(work.result, work.values.code, bin, table, bin);
  });
}

void for_each(int64_t count, const task& step) {
  const default_float_mode mode;
  std::visit(
      [&](const auto& each) {
        for (int64_t number = 0; number < count; ++number) each(number);
      },
      step);
}

ranked_keys rank_keys(const column& keys, int64_t length) {
  std::vector<int128_t> all(length);
  for (int64_t at = 0; at < length; ++at) all[at] = integer_value(load_at(keys, {0, at, 0}), keys.type);
  std::vector<int128_t> distinct = all;
  std::sort(distinct.begin(), distinct.end());
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  const auto count = static_cast<int64_t>(distinct.size());
  ranked_keys ranked{count, allocate(8 * count), allocate(8 * length), dtype::int64};
  for (int64_t at = 0; at < count; ++at) {
    store_bits(static_cast<std::byte*>(ranked.distinct.get()) + at * size_of(keys.type), keys.type,
               static_cast<uint64_t>(distinct[at]));
  }
  for (int64_t at = 0; at < length; ++at) {
    static_cast<int64_t*>(ranked.ranks.get())[at] =
        std::lower_bound(distinct.begin(), distinct.end(), all[at]) - distinct.begin();
  }
  return ranked;
}

std::shared_ptr<void> allocate(int64_t bytes) {
  void* const memory = std::aligned_alloc(64, round_up<int64_t>(larger<int64_t>(bytes, 1), 64));
  if (memory == nullptr)
    throw memory_error("out of host memory: " + std::to_string(bytes) + " bytes were needed");
  return {memory, std::free};
}

void set_thread_count(int /*count*/) {}
int thread_count() { return 1; }
std::string instruction_set() { return "scalar"; }

}  // namespace samebits::detail::cpu
