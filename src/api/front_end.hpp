// What a front end needs beyond the public headers and describe.hpp. Nothing here shows it a job or a plan.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "api/describe.hpp"
#include "samebits/round.hpp"

namespace samebits::detail {

// Results whose size depends on the data are made by the front end, once that size is known. They are dense.
using array_maker = std::function<mutable_array_view(dtype, const extents&)>;

// NumPy's bincount: the result reaches the largest key or the last group, and has at least `least_size` bins.
// It may be made more than once, and the last one counts. Returns whether the call has yet to wait for a
// fault.
bool bincount_all(const context& where, const given_index& x, const std::optional<array_view>& weights,
                  std::int64_t least_size, const result_wish& wish, const array_maker& make);

// Makes the distinct keys of each column, then the results of each reduction. Waits.
void group_by_into(const context& where, std::span<const array_view> keys, const array_view& values,
                   std::span<const group_by_options> reductions, const array_maker& make);

// Another library's rules for indices.
struct index_rules {
  // -1 names the last bin, unless bad indices are dropped.
  bool negatives_count_from_end = false;
  // On a GPU, a fault fails an assertion there and ends the use of that GPU, so that nobody need wait.
  bool asserts = false;
};

void scatter_by_rules(const context& where, const array_view& values, const given_index& index,
                      const mutable_array_view& out, const scatter_options& options,
                      const index_rules& rules);

// The next three change only the bins that `index` names. Here the last element that names a bin wins.
void write_by_rules(const context& where, const array_view& values, const array_view& index,
                    const mutable_array_view& out, int axis, const index_rules& rules);

// For integers of 32 or 64 bits.
void add_wrapping(const context& where, const array_view& values, const array_view& index,
                  const mutable_array_view& out, int axis, const index_rules& rules);

// A scatter in which the old values take no part.
void scatter_without_old(const context& where, const array_view& values, const array_view& index,
                         const mutable_array_view& out, reduction reduce, int axis, const index_rules& rules);

struct indexed_axis {
  array_view index;
  std::int64_t length;
  std::int64_t step;
  bool counts_from_end;
};

// joint = earlier + index * step, in int64. It is negative where the index is bad, or `earlier` is negative.
void join_index(const context& where, const indexed_axis& axis, const std::optional<array_view>& earlier,
                const mutable_array_view& joint);

// PyTorch's histc, for floats, in float32 or wider. If the limits are equal it waits, and takes the data's.
void count_in_scaled_bins(const context& where, const array_view& x, double low, double high,
                          const mutable_array_view& counts);

// A bad index, with its parts, for a front end that has its own advice to give.
class bad_index_error : public index_error {
 public:
  bad_index_error(std::string array_name, std::string element_text, std::string range_text,
                  bool more_bins_help);

  // "index", "[3] is 7" and ", outside 0..4".
  std::string array;
  std::string element;
  std::string range;
  bool needs_more_bins;
};

// Writes edges into `out`, in the context's memory, and gives the fastest axis that has them. Those on the
// host are dense, never decrease, and have the type of `out`; they may be even between `low` and `high`.
axis place_edges(const context& where, const array_view& on_host, double low, double high,
                 const mutable_array_view& out);
void write_edges(const context& where, const even_bins& bins, const mutable_array_view& out);

// A histogram straight into densities, with the edges of each axis in the context's memory.
void histogram_as_density(const context& where, std::span<const array_view> coordinates,
                          std::span<const axis> axes, std::span<const array_view> edges,
                          const mutable_array_view& out, const histogram_options& options);

// The least and the greatest element, into two dense elements on the host. Waits.
void find_limits(const context& where, const array_view& x, const mutable_array_view& on_host);

// Between any layouts in the context's memory, and to any type that `max` can give.
void copy_array(const context& where, const array_view& from, const mutable_array_view& to);

void zero_dense(const context& where, const mutable_array_view& dense);

void clear_cells(const context& where, const cells_view& cells);

// Waits for all the work on the context's GPU, whoever queued it.
void wait_for_every_stream(const context& where);

// Says that the output of the context's next calls holds only zero bytes, in pages best left untouched.
void note_zeroed_output(const context& where, const void* data);

// Called when a GPU has too little memory left, before the library tries once more.
void set_memory_reclaimer(void (*reclaim)());

// Keeps GPU memory that was shown to other streams until all work queued so far on its device has ended.
void retire_shared_memory(int device, buffer memory);

// The GPU that is current on this thread. Unlike a context, asking starts nothing there.
int current_cuda_device();

// The default floating-point mode on this thread, for as long as the result is held.
std::shared_ptr<void> hold_default_float_mode();

// Writes beside `path` and renames, so that a failure or a loss of power leaves the old file or the new one.
void replace_file(const std::filesystem::path& path, std::span<const std::byte> bytes);

// For tests and benchmarks.
std::vector<std::string> strategy_names();
void force_strategy(const context& where, int number);

}  // namespace samebits::detail
