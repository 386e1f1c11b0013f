// For far more bins than elements. Only the bins that an element names get a cell, found by hashing; the rest
// of the result is one value, repeated.
#include <algorithm>
#include <cstring>

#include "core/tasks.hpp"
#include "cpu/finish_cells.hpp"
#include "cpu/strategies.hpp"
#include "cpu/threads.hpp"

namespace samebits::detail::cpu {
namespace {

constexpr int64_t bytes_per_piece = 2 << 20;

// Numbers bins in the order in which they first appear.
class cell_numbers {
 public:
  explicit cell_numbers(const cpu_plan& plan)
      : mask_(static_cast<uint32_t>(hash_slots(plan) - 1)),
        slots_(make_scratch<uint32_t>(hash_slots(plan))),
        bins_(make_scratch<uint32_t>(plan.table_bins)) {
    std::fill_n(slots_.get(), hash_slots(plan), unused);
  }

  uint32_t cell_of(uint32_t bin) {
    for (auto slot = static_cast<uint32_t>(bin * 0x9e3779b97f4a7c15U >> 32);; ++slot) {
      uint32_t& cell = slots_[slot & mask_];
      if (cell == unused) bins_[cell = count_++] = bin;
      if (bins_[cell] == bin) return cell;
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
  const job_result& result = work.result;
  if (result.accumulate || result.table.bins != 0) return;
  empty_bins_task{work.bins_of, work.values.code, result}(0);
  const uint64_t empty = old_result(result, 0);
  if (empty == 0 && plan.output_is_zeroed) return;
  with_word_of_size(size_of(result.type), [&]<class Word>(Word) {
    auto* const words = reinterpret_cast<Word*>(result.out);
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
  const cell_format format = format_for(work);
  cell_table table(work, format, plan);
  table.reset({0, plan.table_bins});
  cell_numbers numbers(plan);
  const bin_span all{0, work.bins()};
  const box_grid batches(work.shape, batch_elements);
  batch_reader reader(work, false);
  alignas(cache_line) batch_buffer<uint32_t> cells;
  for (int64_t number = 0; number < batches.count(); ++number) {
    batch found = reader.read(box_of(batches, number), all);
    std::transform(found.cells, found.cells + found.rows, cells.begin(), [&](uint32_t bin) {
      return bin == all.spare_cell() ? table.bins().spare_cell() : numbers.cell_of(bin);
    });
    found.cells = cells.data();
    table.add(found);
  }
  if (!may_finish(work.result.fault)) return;
  finish_all_as_empty(work, plan);
  finish_listed_cells(work, format, table, numbers.bins());
}

}  // namespace samebits::detail::cpu
