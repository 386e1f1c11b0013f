// One thread's totals for a span of bins. Each bin has an entry of a few words. A sum's bin also gets a row
// of full-range limbs, but only once it meets a value that its entry cannot hold.
#pragma once

#include "cpu/loaders/batch_reader.hpp"
#include "cpu/runtime/memory.hpp"
#include "cpu/simd/enclosed_kernels.hpp"
#include "cpu/tables/entry_format.hpp"

namespace samebits::detail::cpu {

class alignas(cache_line) thread_table {
 public:
  // Takes all the memory that it may need, so that nothing can fail once results are being written.
  thread_table(const job& work, const entry_format& format, const cpu_plan& plan);

  // Makes it an empty table of these bins.
  void reset(bin_span bins);
  void add(const batch& elements);
  // For a table of counts. Stops shortly before the end, or a key that is not its own; returns how many it
  // took.
  int64_t count_keys(const void* keys, dtype type, int64_t count) {
    return simd().count_keys(update_of(entries_.get(), entry_stride_, {}), keys, type, count, bins_.first);
  }

  bin_span bins() const { return bins_; }
  int copies() const { return copies_; }
  const uint64_t* entries(int copy) const { return entries_.get() + copy * entry_stride_; }
  // For a counted job.
  const uint64_t* counts(int copy) const { return counts_.get() + copy * count_stride_; }

  // The next four are for a format that encloses, whose entries are planes.
  enclosed_sums sums() const { return {plane(0), plane(1), plane(2)}; }
  bool has_huge() const { return has_huge_; }
  // A byte for each entry, which is not 0 if its bin is left open.
  std::uint8_t* open_entries() const { return reinterpret_cast<std::uint8_t*>(plane(3)); }
  // Until the next reset, `add` takes only the elements of these entries, and adds them to rows.
  void add_only_to(const std::uint8_t* open) { open_ = open; }

  bool has_row(int64_t entry) const { return rows_used_ > 0 && row_numbers_[entry] != 0; }
  bool has_any_row(int64_t first_entry, int count) const;
  const_limb_span span(int64_t entry) const { return limbs_of(row_at(entry)); }
  uint32_t flags(int64_t entry) const { return static_cast<uint32_t>(*row_at(entry)); }

 private:
  double* plane(int number) const {
    return reinterpret_cast<double*>(entries_.get() + number * count_stride_);
  }
  // A row is its flags, then its limbs.
  int32_t* row_at(int64_t entry) const {
    return rows_.get() + (row_numbers_[entry] - int64_t{1}) * (format_.limbs + 1);
  }
  limb_span limbs_of(int32_t* row) const { return {row + 1, 1, {0, format_.limbs}}; }
  int32_t* claim_row(int64_t entry);

  entry_update update_of(uint64_t* words, int64_t stride, const batch& elements) const;
  void add_sums(const batch& elements, const entry_update& update);
  void add_to_open(const batch& elements);
  void add_outlier(const batch& elements, int position);
  void spill_full_digits();

  entry_format format_;
  dtype value_type_;
  int copies_;
  bin_span bins_{};
  int64_t entry_stride_ = 0;
  int64_t count_stride_ = 0;
  // How many more values every digit is sure to have room for.
  int64_t room_ = 0;
  uint32_t rows_used_ = 0;
  bool has_huge_ = false;
  const std::uint8_t* open_ = nullptr;
  scratch<uint64_t> entries_;
  scratch<uint64_t> counts_;
  // From 1, and 0 for a bin without a row. Undefined while no bin has one.
  scratch<uint32_t> row_numbers_;
  scratch<int32_t> rows_;
};

}  // namespace samebits::detail::cpu
