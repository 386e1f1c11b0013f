// For far more bins than elements. Only the bins that an element names get an entry, found by hashing; the
// rest of the result is one value, repeated.
#include <algorithm>
#include <cstring>

#include "cpu/runtime/threads.hpp"
#include "cpu/strategies.hpp"
#include "cpu/tables/finish_entries.hpp"

namespace samebits::detail::cpu {
namespace {

constexpr int64_t bytes_per_piece = 2 << 20;

// Numbers bins in the order in which they first appear.
class entry_numbers {
 public:
  explicit entry_numbers(const cpu_plan& plan)
      : mask_(static_cast<uint32_t>(hash_slots(plan) - 1)),
        slots_(make_scratch<uint32_t>(hash_slots(plan))),
        bins_(make_scratch<uint32_t>(plan.table_bins)) {
    std::fill_n(slots_.get(), hash_slots(plan), unused);
  }

  uint32_t entry_of(uint32_t bin) {
    for (auto slot = static_cast<uint32_t>(bin * 0x9e3779b97f4a7c15U >> 32);; ++slot) {
      uint32_t& entry = slots_[slot & mask_];
      if (entry == unused) bins_[entry = count_++] = bin;
      if (bins_[entry] == bin) return entry;
    }
  }

  std::span<const uint32_t> bins() const { return {bins_.get(), count_}; }

 private:
  static constexpr uint32_t unused = UINT32_MAX;

  uint32_t mask_;
  uint32_t count_ = 0;
  scratch<uint32_t> slots_;
  scratch<uint32_t> bins_;
};

void finish_all_as_empty(const job& work, const cpu_plan& plan) {
  if (work.finish.adds_to_old()) return;
  const result_array& out = work.finish.out;
  const uint64_t empty = out.empty.bits;
  if (empty == 0 && plan.output_is_zeroed) return;
  with_word_of_size(size_of(out.type), [&]<class Word>(Word) {
    auto* const words = reinterpret_cast<Word*>(out.data);
    for_each_span(plan.threads, work.bins(), bytes_per_piece / sizeof(Word),
                  [&](int /*worker*/, int64_t first, int64_t end) {
                    if (empty == 0) {
                      std::memset(words + first, 0, (end - first) * sizeof(Word));
                    } else {
                      std::fill(words + first, words + end, static_cast<Word>(empty));
                    }
                  });
  });
}

}  // namespace

void run_sparse_bins(const job& work, const cpu_plan& plan) {
  const entry_format format = format_for(work);
  thread_table table(work, format, plan);
  table.reset({0, plan.table_bins});
  entry_numbers numbers(plan);
  const bin_span all{0, work.bins()};
  const box_grid batches(work.shape, batch_elements);
  batch_reader reader(work, false);
  alignas(cache_line) batch_buffer<uint32_t> entries;
  for (int64_t number = 0; number < batches.count(); ++number) {
    batch found = reader.read(box_of(batches, number), all);
    std::transform(found.entries, found.entries + found.rows, entries.begin(), [&](uint32_t bin) {
      return bin == all.spare_entry() ? table.bins().spare_entry() : numbers.entry_of(bin);
    });
    found.entries = entries.data();
    table.add(found);
  }
  if (!may_finish(work.finish.fault)) return;
  finish_all_as_empty(work, plan);
  finish_listed_entries(work, format, table, numbers.bins());
}

}  // namespace samebits::detail::cpu
