// The totals of one panel, for each kind of reduction. All take blocks of rows or lines, merge, and finish.
#pragma once

#include <functional>

#include "cpu/finish/bin_group.hpp"
#include "cpu/panels/panel_layout.hpp"
#include "cpu/simd/integer_kernels.hpp"

namespace samebits::detail::cpu {

template <class T>
using panel_plane = std::array<T, most_panel_bins>;

// What holds unless a kind says otherwise.
class panel_totals {
 public:
  static bool converts(const job& /*work*/) { return false; }

  // Turns dense elements into what `add` takes.
  void convert_row(const std::byte* /*from*/, int /*count*/, std::byte* /*to*/) {}
  void convert_line(const std::byte* /*from*/, int /*count*/, std::byte* /*to*/, int /*bin*/) {}

  // Whether no element from this position on can change the bin.
  bool is_settled(int /*bin*/, int64_t /*position*/) const { return false; }
  int size() const { return size_; }

 protected:
  explicit panel_totals(const job& work) : work_(work) {}

  int padded_size() const { return round_up(size_, widest_vector); }

  // Calls visit(first, group) for each group of the panel's bins.
  template <class Visit>
  void for_each_group(bin_places places, const Visit& visit) const {
    for_each_group(places, work_.shape.length, visit);
  }

  template <class Visit>
  void for_each_group(bin_places places, int64_t length, const Visit& visit) const {
    for (int first = 0; first < size_; first += group_bins) {
      visit(first, bin_group{places.from(first),
                             smaller(group_bins, size_ - first),
                             {.all = static_cast<uint64_t>(length)}});
    }
  }

  const job& work_;
  int size_ = 0;
};

class float_panel : public panel_totals {
 public:
  explicit float_panel(const job& work);

  static bool converts(const job& work) {
    return work.terms.skip_nan || size_of(work.terms.values.type) == 2;
  }
  void convert_row(const std::byte* from, int count, std::byte* to);
  void convert_line(const std::byte* from, int count, std::byte* to, int bin);

  void reset(int size);
  void add(const row_block& block);
  void add(const line_block& block, int first_bin);
  void merge(float_panel& other);
  // The threads are for bins that must be added again.
  void finish(bin_places places, const cpu_plan& plan);
  // For bins that took `length` elements each. Calls finish_exactly(bin) for those that must be added again.
  void finish(bin_places places, int64_t length, const std::function<void(int64_t)>& finish_exactly);

 private:
  const std::byte* widened(const std::byte* from, int count, std::byte* to) const;
  void clear_if_unused();

  enclosed_planes<most_panel_bins> planes_;
  // Less the length, and kept only if NaN is skipped and the job counts.
  alignas(64) panel_plane<uint64_t> counts_;
  const enclosed_kernels& kernels_ = enclosed_simd();
  dtype type_;
  bool has_counts_;
  bool is_unused_ = true;
  bool has_huge_ = false;
};

class integer_panel : public panel_totals {
 public:
  explicit integer_panel(const job& work) : panel_totals(work), type_(work.terms.values.type) {}

  void reset(int size);
  void add(const row_block& block) { kernels_.add_rows(block, type_, {wrapped_.data(), upper_.data()}); }
  void add(const line_block& block, int first_bin) {
    kernels_.add_lines(block, type_, {&wrapped_[first_bin], &upper_[first_bin]});
  }
  void merge(integer_panel& other);
  void finish(bin_places places, const cpu_plan& plan);

 private:
  bool is_wide() const { return size_of(type_) == 8; }

  alignas(64) panel_plane<uint64_t> wrapped_;
  alignas(64) panel_plane<uint64_t> upper_;
  const integer_kernels& kernels_ = integer_simd();
  dtype type_;
};

class extreme_panel : public panel_totals {
 public:
  explicit extreme_panel(const job& work);

  bool is_settled(int bin, int64_t position) const {
    return rank_at(bin) == code_.ceiling && (!has_positions_ || positions_[bin] < position);
  }

  void reset(int size);
  void add(const row_block& block) { kernels_.fold_rows(block, code_, bins_from(0)); }
  void add(const line_block& block, int first_bin) {
    kernels_.fold_lines(block, code_, bins_from(first_bin));
  }
  void merge(extreme_panel& other);
  void finish(bin_places places, const cpu_plan& plan);

 private:
  ranked_bins bins_from(int first) {
    return {&ranks_[first * code_.bytes], has_positions_ ? &positions_[first] : nullptr};
  }
  int64_t rank_at(int bin) const {
    return with_word_of_size(code_.bytes, [&]<class Word>(Word) -> int64_t {
      return load_word<std::make_signed_t<Word>>(&ranks_[bin * sizeof(Word)]);
    });
  }
  bool is_empty(int bin) const { return work_.terms.skip_nan && rank_at(bin) == code_.floor; }
  void finish_positions(int first, const bin_group& group) const;
  void finish_values(int first, bin_group group) const;

  alignas(64) std::array<std::byte, 8 * most_panel_bins> ranks_;
  alignas(64) panel_plane<int64_t> positions_;
  const integer_kernels& kernels_ = integer_simd();
  rank_code code_;
  bool has_positions_;
};

}  // namespace samebits::detail::cpu
