// Adds a long batch of products to an accumulator's tables, and rounds such tables.
//
// A bin's limbs lie in a dozen planes, and each add to them passes carries on. So a thread first adds in a
// small table of its own, whose entries are compact and need no carries, and then moves each entry to the
// planes once. If the bins outnumber that table's entries, a counting sort first brings together the elements
// of each range of bins.
#include <cstring>
#include <mutex>
#include <optional>
#include <vector>

#include "cpu/backend.hpp"
#include "cpu/loaders/batch_reader.hpp"
#include "cpu/products/carry_save_table.hpp"
#include "cpu/products/kernels.hpp"
#include "cpu/products/products.hpp"
#include "cpu/runtime/threads.hpp"

namespace samebits::detail::cpu {
namespace {

// Reads up to batch_elements elements at a time.
class element_reader {
 public:
  explicit element_reader(const job& work) : work_(work), keys_(work) {}

  // An element that is left out has no_bin.
  const int64_t* bins(int64_t first, int count) {
    if (lookahead unused; work_.shape.is_line())
      return keys_.read_keys({{0, first, 0}, {1, count, 1}}, unused);
    for (int at = 0; at < count; ++at) {
      const element_place place = place_of(work_.shape, first + at);
      const int64_t key = key_at(work_, place, work_.finish.fault);
      bins_[at] = key != no_bin ? bin_at(work_, place, key) : no_bin;
    }
    return bins_.data();
  }

  // Calls take(bin, record) for each element that has a bin. The record's entry is not set.
  template <class Record, class Take>
  void for_each_record(int64_t first, int count, const Take& take) {
    using bits = typename Record::bits;
    const int64_t* const found = bins(first, count);
    const auto* const values = read<bits>(work_.terms.values, first, count, values_);
    const auto* const weights =
        Record::is_weighted ? read<bits>(work_.terms.weights, first, count, weights_) : values;
    for (int at = 0; at < count; ++at) {
      if (found[at] != no_bin)
        take(found[at], Record::of(values + at * sizeof(bits), weights + at * sizeof(bits)));
    }
  }

 private:
  using copied_bits = std::array<std::byte, batch_elements * sizeof(uint64_t)>;

  template <class Bits>
  const std::byte* read(const column& from, int64_t first, int count, copied_bits& copy) const {
    if (from.dense && size_of(from.type) == sizeof(Bits)) return from.data + first * sizeof(Bits);
    for (int at = 0; at < count; ++at) {
      const auto number = static_cast<Bits>(load_at(from, place_of(work_.shape, first + at)));
      std::memcpy(&copy[at * sizeof(Bits)], &number, sizeof(Bits));
    }
    return copy.data();
  }

  const job& work_;
  batch_reader keys_;
  std::array<int64_t, batch_elements> bins_;
  copied_bits values_;
  copied_bits weights_;
};

// Calls visit(first, count) for the batches of share `number` of the elements from `first` to `end`.
template <class Visit>
void for_each_batch(int64_t first, int64_t end, int64_t number, int64_t shares, const Visit& visit) {
  const int64_t step = round_up(divide_up(end - first, shares), int64_t{batch_elements});
  end = smaller(end, first + (number + 1) * step);
  for (first += number * step; first < end; first += batch_elements)
    visit(first, static_cast<int>(smaller<int64_t>(batch_elements, end - first)));
}

template <class Record>
void add_in_one_range(const job& work, int64_t begin, int64_t end, std::vector<carry_save_table>& tables) {
  const auto threads = static_cast<int>(tables.size());
  for_each_piece(threads, threads, [&](int /*worker*/, int64_t share) {
    element_reader reader(work);
    std::array<Record, batch_elements> records;
    for_each_batch(begin, end, share, threads, [&](int64_t first, int count) {
      Record* next = records.data();
      reader.for_each_record<Record>(first, count, [&](int64_t bin, Record record) {
        record.entry = static_cast<std::uint16_t>(bin);
        *next++ = record;
      });
      tables[share].add(records.data(), next - records.data());
    });
  });
  for (carry_save_table& table : tables) table.move_to_bins(0);
}

// The elements of one piece of the input, sorted by their range of bins.
template <class Record>
class sorted_records {
 public:
  sorted_records(const job& work, const cpu_product_plan& plan, int64_t most_elements)
      : work_(work),
        threads_(plan.threads),
        shift_(bit_width(plan.bins_per_pass - 1)),
        ranges_(divide_up(work_.bins(), plan.bins_per_pass)),
        records_(make_scratch<Record>(most_elements)),
        runs_(ranges_ * threads_) {}

  // Each thread counts its share of the input, and then moves it to the places that the counts give it.
  void sort(int64_t first, int64_t end) {
    for_each_piece(threads_, threads_, [&](int /*worker*/, int64_t share) {
      element_reader reader(work_);
      run* const runs = &runs_[share * ranges_];
      std::fill_n(runs, ranges_, run{});
      for_each_batch(first, end, share, threads_, [&, shift = shift_](int64_t at, int count) {
        for (const int64_t bin : std::span(reader.bins(at, count), count)) {
          if (bin != no_bin) ++runs[bin >> shift].end;
        }
      });
    });
    int64_t place = 0;
    for (int64_t number = 0; number < std::ssize(runs_); ++number) {
      run& found = run_at(number);
      found = {place, place, place + found.end};
      place = found.end;
    }
    for_each_piece(threads_, threads_, [&](int /*worker*/, int64_t share) { move(first, end, share); });
  }

  // A range with many elements is cut into its runs, so that a hot bin leaves no thread idle.
  void add_to_bins(std::vector<carry_save_table>& tables, int64_t elements) {
    std::array<std::mutex, 64> range_locks;
    const auto is_cut = [&](int64_t range) {
      return run_at((range + 1) * threads_ - 1).end - run_at(range * threads_).first >
             elements / threads_ / 4;
    };
    for_each_piece(threads_, std::ssize(runs_), [&](int worker, int64_t number) {
      const int64_t range = number / threads_;
      const int64_t count = is_cut(range) ? 1 : number % threads_ == 0 ? threads_ : 0;
      int64_t added = 0;
      for (int64_t at = number; at < number + count; ++at) {
        const run& found = run_at(at);
        tables[worker].add(records_.get() + found.first, found.next - found.first);
        added += found.next - found.first;
      }
      if (added == 0) return;
      const std::scoped_lock lock(range_locks[range % range_locks.size()]);
      tables[worker].move_to_bins(range << shift_);
    });
  }

 private:
  // The places of one thread's elements of one range. Those up to `next` are filled.
  struct run {
    int64_t first;
    int64_t next;
    int64_t end;
  };

  // Runs are numbered in the order of their places: by range, and then by thread.
  run& run_at(int64_t number) { return runs_[number % threads_ * ranges_ + number / threads_]; }

  void move(int64_t first, int64_t end, int64_t share) {
    element_reader reader(work_);
    run* const runs = &runs_[share * ranges_];
    Record* const records = records_.get();
    const int shift = shift_;
    for_each_batch(first, end, share, threads_, [&](int64_t at, int count) {
      reader.for_each_record<Record>(at, count, [=](int64_t bin, Record record) {
        run& found = runs[bin >> shift];
        // The caller's other threads may have changed the index since it was counted.
        if (found.next == found.end) return;
        record.entry = static_cast<std::uint16_t>(bin & ((int64_t{1} << shift) - 1));
        Record* const place = records + found.next++;
        prefetch(place, cache_line);
        *place = record;
      });
    });
  }

  const job& work_;
  int threads_;
  int shift_;
  int64_t ranges_;
  scratch<Record> records_;
  std::vector<run> runs_;
};

// All the memory is taken before any bin changes.
template <class Record>
void add_records(const job& work, const cpu_product_plan& plan) {
  std::vector<carry_save_table> tables;
  tables.reserve(plan.threads);
  while (std::ssize(tables) < plan.threads) tables.emplace_back(work, plan.bins_per_pass);
  const int64_t elements = work.shape.elements();
  const int64_t step = divide_up(elements, plan.pieces);
  std::optional<sorted_records<Record>> sorted;
  if (work.bins() > plan.bins_per_pass) sorted.emplace(work, plan, step);
  // Sorting finds the bad indices of a piece before that piece is added.
  if (!sorted || plan.pieces > 1) check_keys(work, plan.threads);
  for (int64_t first = 0; first < elements; first += step) {
    const int64_t end = smaller(first + step, elements);
    if (sorted) sorted->sort(first, end);
    if (!may_finish(work.finish.fault)) return;
    sorted ? sorted->add_to_bins(tables, step) : add_in_one_range<Record>(work, first, end, tables);
  }
}

template <class Bits>
void add_records_of(const job& work, const cpu_product_plan& plan) {
  work.has_weights() ? add_records<product_record<Bits, true>>(work, plan)
                     : add_records<product_record<Bits, false>>(work, plan);
}

}  // namespace

void check_keys(const job& work, int threads) {
  if (work.keys.kind != key_kind::index || work.keys.drop_bad) return;
  if (!work.keys.index_per_slice) return for_each(work.shape.elements(), checking_indices(work));
  for_each_piece(threads, threads, [&](int /*worker*/, int64_t share) {
    batch_reader reader(work);
    for_each_batch(0, work.shape.length, share, threads, [&](int64_t first, int count) {
      lookahead unused;
      reader.read_keys({{0, first, 0}, {1, count, 1}}, unused);
    });
  });
}

void run_kept_bins(const job& work, const cpu_product_plan& plan) {
  larger(size_of(work.terms.values.type), size_of(work.factors().type)) == 8
      ? add_records_of<uint64_t>(work, plan)
      : add_records_of<uint32_t>(work, plan);
}

}  // namespace samebits::detail::cpu
