// Each thread reads its share of the elements into its own table. If a table cannot hold all the bins, the
// input is read once for each range of them.
#include "cpu/strategies.hpp"
#include "cpu/tables/fill_ranges.hpp"
#include "cpu/tables/plain_counts.hpp"

namespace samebits::detail::cpu {
namespace {

class whole_passes final : public bin_ranges {
 public:
  whole_passes(const job& work, const cpu_plan& plan)
      : work_(work), table_bins_(plan.table_bins), batches_(work.shape, batch_elements) {}

  int64_t count() const override { return divide(work_.bins() - 1, table_bins_).quotient + 1; }
  int64_t elements(int64_t /*range*/) const override { return work_.shape.elements(); }

  bin_range bins(int64_t range) const override {
    return {range * table_bins_, smaller(table_bins_, work_.bins() - range * table_bins_)};
  }

  void add(int64_t /*range*/, work_part part, thread_table& table) const override {
    if (counts_plain_keys(work_))
      return count_plain_keys(work_, part.first_of(work_.shape.length), part.end_of(work_.shape.length),
                              table);
    batch_reader reader(work_);
    const int64_t end = part.end_of(batches_.count());
    for (int64_t number = part.first_of(batches_.count()); number < end; ++number)
      table.add(reader.read(box_of(batches_, number), table.bins()));
  }

 private:
  const job& work_;
  int64_t table_bins_;
  box_grid batches_;
};

}  // namespace

void run_private_bins(const job& work, const cpu_plan& plan) {
  range_filler(work, plan).run(whole_passes(work, plan));
}

}  // namespace samebits::detail::cpu
