// One thread's totals for a range of bins. Each bin has an entry of a few words, whose form is left to the
// kind of table. A bin also gets a spill, which is limbs of the full range, but only once it meets a value
// that its entry cannot hold, or once its entry leaves the rounding open.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "cpu/finish/bin_group.hpp"
#include "cpu/loaders/batch_reader.hpp"
#include "cpu/runtime/memory.hpp"

namespace samebits::detail::cpu {

class thread_table;

// Tables of one kind that all hold the same bins. Entry c is that of bin places[c].
struct filled_tables {
  const job_finish& finish;
  std::span<thread_table* const> tables;
  bin_places places;
};

class alignas(cache_line) thread_table {
 public:
  virtual ~thread_table() = default;

  // Makes it an empty table of these bins.
  virtual void reset(bin_range bins);
  bin_range bins() const { return bins_; }

  void add(const batch& elements);
  // For a table of counts. Stops shortly before the end, or a key that is not its own; returns how many it
  // took.
  int64_t count_keys(const void* keys, dtype type, int64_t count) {
    return simd().count_keys(update_of({}), keys, type, count, bins_.first);
  }

  // Finishes the bins of the first `entries` entries. If some stay open, it calls add_again(), which must
  // give the tables all their elements once more. They then keep only those of open bins, in their spills.
  static void finish(const filled_tables& filled, int64_t entries, int threads,
                     const std::function<void()>& add_again);

 protected:
  // Takes all the memory that it may need, so that nothing can fail once results are being written.
  thread_table(const job& work, const cpu_plan& plan, int entry_words, int copies, bool may_stay_open);

  virtual void add_to_entries(const batch& elements) = 0;
  // Finishes a group of entries from `first` on, merged over all the tables, or adds their bins to `open`.
  virtual void finish_group(const filled_tables& filled, int64_t first, bin_group group, bin_set& open) = 0;
  // Unless a kind of table says otherwise, these two are for sums of floats.
  virtual void add_to_spill(const batch& elements, int position, const bin_table& spill) const;
  virtual void finish_spills(const filled_tables& filled, int64_t entry, int64_t bin) const;

  entry_update update_of(const batch& elements) const;
  void spill_element(const batch& elements, int position);
  bool has_spill(int64_t entry) const { return spills_used_ > 0 && spill_numbers_[entry] != 0; }
  // As a table of one bin. Only claim_spill takes an entry that has none yet.
  bin_table spill_of(int64_t entry) const { return {spill_memory(entry), 1, spill_layout_}; }
  bin_table claim_spill(int64_t entry);
  // Adds the entry's spills of all the tables to `sum`, and finishes that.
  void finish_with_spills(const filled_tables& filled, int64_t entry, int64_t bin, uint64_t count,
                          line_sum& sum) const;

  // Every copy of the entries, and of a counted sum's or fold's counts, is an array of `width` words a bin.
  struct word_arrays {
    int width;
    int64_t stride = 0;
    scratch<uint64_t> words;
  };

  // Calls visit(words) with each copy of each table, from entry `first` on.
  template <class Visit>
  void for_each_copy(const filled_tables& filled, word_arrays thread_table::*which, int64_t first,
                     const Visit& visit) const {
    for (const thread_table* table : filled.tables) {
      const word_arrays& arrays = table->*which;
      for (int copy = 0; copy < copies_; ++copy)
        visit(&arrays.words[copy * arrays.stride + first * arrays.width]);
    }
  }

  // The words of `size` entries, combined over those copies: in `buffer`, unless there is only one copy.
  const uint64_t* merged(const filled_tables& filled, word_arrays thread_table::*which, combine how,
                         int64_t first, int size, uint64_t* buffer) const;

  const job& work_;
  dtype value_type_;
  int copies_;
  bin_range bins_{};
  word_arrays entries_;
  word_arrays counts_;
  uint32_t spills_used_ = 0;
  // From 1, and 0 for a bin without a spill. Undefined while no bin has one.
  scratch<uint32_t> spill_numbers_;

 private:
  // A byte for each entry, after the entries. It is not 0 if the bin was left open.
  std::uint8_t* open_marks() const {
    return reinterpret_cast<std::uint8_t*>(&entries_.words[entries_.stride]);
  }
  uint64_t* spill_memory(int64_t entry) const { return &spills_[(spill_numbers_[entry] - 1) * spill_words_]; }
  void add_to_open(const batch& elements);

  bool may_stay_open_;
  const std::uint8_t* open_ = nullptr;
  table_layout spill_layout_;
  int64_t spill_words_;
  scratch<uint64_t> spills_;
};

// The digits of the job's entries. A float sum's are fitted to a sample of the values; a poor fit costs time,
// and changes no result. Nothing, if enclosed sums suit those values better.
std::optional<sum_window> fit_window(const job& work);

// The kind of table that suits the job, and each of those kinds.
std::unique_ptr<thread_table> make_table(const job& work, const cpu_plan& plan,
                                         std::optional<sum_window> window);
std::unique_ptr<thread_table> make_digit_table(const job& work, const cpu_plan& plan, sum_window window);
std::unique_ptr<thread_table> make_enclosed_table(const job& work, const cpu_plan& plan);
std::unique_ptr<thread_table> make_carry_save_table(const job& work, const cpu_plan& plan);

}  // namespace samebits::detail::cpu
