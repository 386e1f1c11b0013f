// For far more bins than elements. Only the bins that an element names get an entry, found by hashing; the
// rest of the result is one value, repeated.
#include <algorithm>

#include "cpu/finish/group_results.hpp"
#include "cpu/loaders/exact_products.hpp"
#include "cpu/runtime/threads.hpp"
#include "cpu/strategies.hpp"
#include "cpu/tables/thread_table.hpp"

namespace samebits::detail::cpu {
namespace {

// Numbers bins in the order in which they first appear.
class entry_numbers {
 public:
  explicit entry_numbers(const cpu_plan& plan)
      : mask_(static_cast<uint32_t>(hash_slots(plan) - 1)),
        capacity_(static_cast<uint32_t>(plan.table_bins)),
        slots_(make_scratch<uint32_t>(hash_slots(plan))),
        bins_(make_scratch<uint32_t>(plan.table_bins)) {
    std::fill_n(slots_.get(), hash_slots(plan), unused);
  }

  // The spare bin gets the spare entry, which follows the others. So does any bin once they have run out, as
  // they do only if another thread changes the keys between two readings.
  void find_entries(std::span<const uint32_t> found, uint32_t spare_bin, uint32_t* entries) {
    // Copies, since a store to an entry might otherwise change them.
    const uint32_t mask = mask_;
    const uint32_t capacity = capacity_;
    uint32_t count = count_;
    for (const uint32_t bin : found) __builtin_prefetch(&slots_[home_of(bin) & mask]);
    const auto entry_of = [&](uint32_t bin) {
      for (uint32_t slot = home_of(bin);; ++slot) {
        uint32_t& entry = slots_[slot & mask];
        if (entry != unused) {
          if (bins_[entry] == bin) return entry;
          continue;
        }
        if (count == capacity) return capacity;
        bins_[count] = bin;
        entry = count;
        return count++;
      }
    };
    for (const uint32_t bin : found) *entries++ = bin == spare_bin ? capacity : entry_of(bin);
    count_ = count;
  }

  std::span<const uint32_t> bins() const { return {bins_.get(), count_}; }

 private:
  static constexpr uint32_t unused = UINT32_MAX;

  static uint32_t home_of(uint32_t bin) { return static_cast<uint32_t>(bin * 0x9e3779b97f4a7c15U >> 32); }

  uint32_t mask_;
  uint32_t capacity_;
  uint32_t count_ = 0;
  scratch<uint32_t> slots_;
  scratch<uint32_t> bins_;
};

void finish_all_as_empty(const job& work, const cpu_plan& plan) {
  if (work.finish.adds_to_old()) return;
  const result_array& out = work.finish.out;
  if (out.empty.bits == 0 && plan.output_is_zeroed) return;
  for_each_span(plan.threads, work.bins(), cpu_tuned.piece_bytes / size_of(out.type),
                [&](int /*worker*/, int64_t first, int64_t end) { store_empty(out, first, end - first); });
}

// In these batches an entry is a bin's number, or the one after the last.
template <class Visit>
void for_each_batch(const job& work, const Visit& visit) {
  const box_grid batches(work.shape, batch_elements);
  batch_reader reader(work, false);
  for (int64_t number = 0; number < batches.count(); ++number)
    visit(reader.read(box_of(batches, number), {0, work.bins()}));
}

// The totals of the bins that a job names.
class named_bins {
 public:
  named_bins(const job& work, const cpu_plan& plan)
      : work_(work), table_(make_table(work, plan, fit_window(work))), numbers_(plan) {
    table_->reset({0, plan.table_bins});
    add_elements();
  }

  std::span<const uint32_t> bins() const { return numbers_.bins(); }

  // The result of bins()[c] goes to places[c].
  void finish(const job_finish& finish, bin_places places) {
    thread_table* const tables[] = {table_.get()};
    thread_table::finish({finish, tables, places}, std::ssize(bins()), 1, [this] { add_elements(); });
  }

 private:
  void add_elements() {
    const auto spare = static_cast<uint32_t>(work_.bins());
    alignas(cache_line) batch_buffer<uint32_t> entries;
    for_each_batch(work_, [&](batch found) {
      numbers_.find_entries({found.entries, found.entries + found.rows}, spare, entries.data());
      found.entries = entries.data();
      table_->add(found);
    });
  }

  const job& work_;
  std::unique_ptr<thread_table> table_;
  entry_numbers numbers_;
};

template <class Real>
void deposit_floats(const job& work) {
  const bin_table table = work.finish.table;
  const auto spare = static_cast<uint32_t>(work.bins());
  for_each_batch(work, [&](const batch& found) {
    constexpr int ahead = cpu_tuned.elements_ahead;
    const auto parts_at = [&](int at) {
      return sum_total<Real>::parts_of(static_cast<const Real*>(found.values)[at]);
    };
    const auto fetch_bin = [&](int at) {
      const int64_t bin = found.entries[at];
      const int32_t* const limb =
          table.limbs + bin + (parts_at(at).position / limb_bits - table.window.first) * table.bins;
      __builtin_prefetch(limb, 1);
      __builtin_prefetch(limb + table.bins, 1);
      if (table.counts != nullptr) __builtin_prefetch(table.counts + bin, 1);
    };
    for (int at = 0; at < smaller(ahead, found.rows); ++at) fetch_bin(at);
    for (int at = 0; at < found.rows; ++at) {
      if (at + ahead < found.rows) fetch_bin(at + ahead);
      const uint32_t bin = found.entries[at];
      if (bin == spare) continue;
      const float_parts parts = parts_at(at);
      deposit(make_term<int64_t>(parts), bounded_span{table.span(bin)});
      if (parts.special != 0) table.flags[bin] |= parts.special;
      if (table.counts != nullptr) ++table.counts[bin];
    }
  });
}

void deposit_products(const job& work) {
  for_each_batch(work, [&](const batch& found) {
    for (int at = 0; at < found.rows; ++at) {
      if (found.entries[at] != work.bins())
        deposit_element(product_at(work.total.products, found, at), work.finish.kept, found.entries[at]);
    }
  });
}

// Kept totals are not rounded, so each term can go straight to its bin's limbs, once all keys prove good.
void deposit_each(const job& work) {
  if (!work.keys.drop_bad) for_each_batch(work, [](const batch& /*checked*/) {});
  if (!may_finish(work.finish.fault)) return;
  if (work.multiplies()) return deposit_products(work);
  work.total.kind == total_kind::float32_sum ? deposit_floats<float>(work) : deposit_floats<double>(work);
}

}  // namespace

void run_sparse_bins(const job& work, const cpu_plan& plan) {
  if (deposits_each(work)) return deposit_each(work);
  named_bins named(work, plan);
  if (!may_finish(work.finish.fault)) return;
  finish_all_as_empty(work, plan);
  named.finish(work.finish, {.listed = named.bins().data()});
}

bool accumulate_named_bins(const job& work, const cpu_plan& plan, const column& out) {
  named_bins named(work, plan);
  if (!may_finish(work.finish.fault)) return true;
  const std::span<const uint32_t> bins = named.bins();
  return with_word_of_size(size_of(out.type), [&]<class Word>(Word) {
    const scratch<Word> results = make_scratch<Word>(std::ssize(bins));
    const auto address = [&](std::size_t at) {
      return const_cast<std::byte*>(out.address({0, bins[at], 0}));
    };
    for (std::size_t at = 0; at < bins.size(); ++at) results[at] = load_word<Word>(address(at));
    uint64_t overflow = 0;
    job_finish staged = work.finish;
    staged.out.data = reinterpret_cast<std::byte*>(results.get());
    staged.fault.word = &overflow;
    named.finish(staged, {});
    if (overflow != 0) return false;
    for (std::size_t at = 0; at < bins.size(); ++at) std::memcpy(address(at), &results[at], sizeof(Word));
    return true;
  });
}

}  // namespace samebits::detail::cpu
