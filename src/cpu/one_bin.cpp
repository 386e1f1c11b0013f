// Exact totals of lines without keys: those of an accumulator, of reductions that panels lack, and of bins
// that a panel has left open. Each batch is reduced in registers, and only its total reaches memory.
#include <vector>

#include "core/finish/finish_bin.hpp"
#include "core/read_element.hpp"
#include "cpu/loaders/value_reader.hpp"
#include "cpu/runtime/memory.hpp"
#include "cpu/runtime/threads.hpp"
#include "cpu/simd/enclosed_kernels.hpp"
#include "cpu/simd/integer_kernels.hpp"
#include "cpu/strategies.hpp"

namespace samebits::detail::cpu {
namespace {

class alignas(cache_line) line_total {
 public:
  void add(const job& work, int64_t bin, int64_t first, int64_t end) {
    count_ += end - first;
    if (!work.terms.values.present) return;
    value_reader reader(work);
    const auto [outer, inner] = divide(bin, work.shape.inner);
    for (; first < end; first += batch_elements)
      add_batch(work, reader, {{outer, first, inner}, {1, smaller<int64_t>(batch_elements, end - first), 1}});
  }

  void merge(const job& work, line_total& other) {
    sum_.merge(other.sum_.span(), other.sum_.flags);
    word_ = folded(work.total.code.how, word_, other.word_);
    count_ += other.count_;
  }

  void finish(const job& work, int64_t line) {
    if (!may_finish(work.finish.fault)) return;
    with_total(work.total.kind, [&]<class Total>(Total) {
      if constexpr (is_sum<Total>) {
        const const_limb_span total{sum_.limbs, 1, {0, Total::full_range}};
        finish_sum(work.finish, line, total, Total::unit_exponent, sum_.flags, count_);
      } else if constexpr (is_fold<Total>) {
        finish_fold(work.finish, work.total.code, line, word_, count_);
      } else {
        finish_count(work.finish, line, count_);
      }
    });
  }

 private:
  void add_batch(const job& work, value_reader& reader, const element_box& box) {
    const job_total& total = work.total;
    const int count = box.count();
    const void* const raw = reader.read(box);
    batch_buffer<std::uint16_t> skipped;
    const int skipped_count = reader.list_skipped(raw, count, skipped);
    count_ -= skipped_count;
    if (work.total.kind == total_kind::count) return;

    const bool is_fold = folds(total.kind);
    if (is_fold && total.term == term_kind::value && skipped_count == 0) {
      word_ = folded(total.code.how, word_,
                     integer_simd().fold_batch(raw, work.terms.values.type, count, total.code));
      return;
    }
    const void* taken = reader.take(raw, box, box.corner.outer, nullptr, 1);
    if (skipped_count != 0) taken = reader.zeroed(taken, count, skipped, skipped_count);
    if (is_fold) {
      word_ = folded(total.code.how, word_,
                     integer_simd().fold_batch(taken, dtype::uint64, count, {total.code.how}));
    } else {
      enclosed_simd().sum_batch(taken, widened_type(work), count, sum_);
    }
  }

  line_sum sum_;
  uint64_t word_ = 0;
  uint64_t count_ = 0;
};

// Digits are added without their carries, so no branch depends on a value. They have room for 2^10 terms.
template <class Total>
void finish_short_bin(const job& work, int64_t bin) {
  const auto [outer, inner] = divide(bin, work.shape.inner);
  int64_t digits[Total::full_range] = {};
  int first = Total::full_range - 1;
  int last = 0;
  uint32_t flags = 0;
  uint64_t count = 0;
  for (int64_t along = 0; along < work.shape.length; ++along) {
    const uint64_t bits = load_at(work.terms.values, {outer, along, inner});
    const float_parts parts = Total::parts_of(take_single<Total>(work, bits));
    if (work.terms.skip_nan && parts.special == saw_nan) continue;
    const auto [limb, low, high] = make_term<int64_t>(parts);
    digits[limb] += low;
    digits[limb + 1] += high;
    first = smaller(first, parts.mantissa != 0 ? limb : first);
    last = larger(last, limb);
    flags |= parts.special;
    ++count;
  }
  int32_t limbs[Total::full_range];
  const limb_span total{limbs, 1, {first, larger(0, last + 3 - first)}};
  int64_t carry = 0;
  for (int limb = first; limb < total.window.end(); ++limb) {
    total[limb] = static_cast<int32_t>(carry += digits[limb]);
    carry = left_over(carry, 0);
  }
  finish_sum(work.finish, bin, total, Total::unit_exponent, flags, count);
}

void share_line(const job& work, const cpu_plan& plan, int64_t line) {
  std::vector<line_total> totals(plan.threads);
  for_each_span(plan.threads, work.shape.length, plan.piece_elements,
                [&](int worker, int64_t first, int64_t end) { totals[worker].add(work, line, first, end); });
  for (int worker = 1; worker < plan.threads; ++worker) totals[0].merge(work, totals[worker]);
  totals[0].finish(work, line);
}

}  // namespace

void finish_bin_exactly(const job& work, const cpu_plan& plan, int64_t bin) {
  if (const job_total& total = work.total; sums_floats(total.kind) && total.term == term_kind::value &&
                                           work.shape.length <= cpu_tuned.most_singly_added) {
    return total.kind == total_kind::float32_sum ? finish_short_bin<sum_total<float>>(work, bin)
                                                 : finish_short_bin<sum_total<double>>(work, bin);
  }
  if (plan.threads > 1 && work.shape.length > plan.piece_elements) return share_line(work, plan, bin);
  line_total total;
  total.add(work, bin, 0, work.shape.length);
  total.finish(work, bin);
}

void run_one_bin(const job& work, const cpu_plan& plan) {
  const job_shape& shape = work.shape;
  const bool has_few_long_lines =
      shape.outer < cpu_tuned.ranges_per_thread * plan.threads &&
      shape.length > plan.piece_elements * smaller<int64_t>(shape.outer, plan.threads);
  if (plan.threads > 1 && has_few_long_lines) {
    for (int64_t line = 0; line < shape.outer; ++line) share_line(work, plan, line);
    return;
  }
  const int64_t lines_per_piece = shape.outer == 1 ? 1 : divide_up(plan.piece_elements, shape.length);
  for_each_span(plan.threads, shape.outer, lines_per_piece, [&](int /*worker*/, int64_t first, int64_t end) {
    for (int64_t line = first; line < end; ++line) {
      line_total total;
      total.add(work, line, 0, shape.length);
      total.finish(work, line);
    }
  });
}

}  // namespace samebits::detail::cpu
