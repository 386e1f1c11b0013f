// The totals of one panel, as a policy for each kind of total. Each can be reset, take blocks of rows or of
// lines, merge with another, and finish.
#pragma once

#include <functional>

#include "cpu/finish/bin_group.hpp"
#include "cpu/loaders/value_reader.hpp"
#include "cpu/panels/panel_layout.hpp"
#include "cpu/simd/integer_kernels.hpp"

namespace samebits::detail::cpu {

template <class T>
using panel_plane = std::array<T, most_panel_bins>;

// Takes a bin that must be added again exactly.
using open_bin_visitor = std::function<void(int64_t)>;

// What converts a row is told this in place of a bin.
inline constexpr int every_bin = -1;

// What holds unless a policy says otherwise.
class panel_totals {
 public:
  static constexpr bool has_factors = false;

  static bool converts(const job& /*work*/) { return false; }
  // Turns a dense row, or a dense line of one bin, into what `add` takes.
  void convert(operand_places /*from*/, int /*count*/, std::array<std::byte*, 2> /*to*/, int /*bin*/) {}

  // A policy may first try a quick way, and return false from `finish` if that fails. The panel is then
  // filled again. After this call it no longer tries.
  void take_care() {}

  // Whether no element from this position on can change the bin.
  bool is_settled(int /*bin*/, int64_t /*position*/) const { return false; }
  int size() const { return size_; }

  // How many elements each bin was given. Whoever fills the panel counts them.
  int64_t length = 0;

 protected:
  explicit panel_totals(const job& work) : work_(work) {}

  void resize(int size) {
    size_ = size;
    length = 0;
  }

  int padded_size() const { return round_up(size_, widest_vector); }

  // The group of the panel's bins that starts at `first`.
  bin_group group_at(bin_places places, int first) const {
    return {places.from(first), smaller(group_bins, size_ - first), {.all = static_cast<uint64_t>(length)}};
  }

  const job& work_;
  int size_ = 0;
};

// What the two policies of enclosed sums share. They add float32 or float64, with zeros for skipped elements.
class enclosed_panel : public panel_totals {
 public:
  static bool converts(const job& work) {
    return work.terms.skip_nan || work.terms.values.type != real_type(work) ||
           work.factors().type != real_type(work);
  }
  void convert(operand_places from, int count, std::array<std::byte*, 2> to, int bin);

  void reset(int size);
  void merge(enclosed_panel& other);

 protected:
  enclosed_panel(const job& work, int sums_per_bin);

  void clear_if_unused();
  // Whether the block may set the sums, in place of adding to them.
  bool is_first(const row_block& block);
  // As group_at, with each bin's own count.
  bin_group counted_group_at(bin_places places, int first);

  std::array<enclosed_planes<most_panel_bins>, 2> planes_;
  const enclosed_kernels& kernels_ = enclosed_simd();
  dtype real_;
  bool has_huge_ = false;

 private:
  // Each bin's count less the length, kept only if NaN is skipped and the job counts.
  alignas(64) panel_plane<uint64_t> counts_;
  int sums_per_bin_;
  bool has_counts_;
  bool is_unused_ = true;
};

class float_panel : public enclosed_panel {
 public:
  explicit float_panel(const job& work) : enclosed_panel(work, 1) {}

  void add(const row_block& block) {
    has_huge_ |= kernels_.add_rows(block, real_, is_first(block), planes_[0].sums());
  }
  void add(const line_block& block, int first_bin);
  bool finish(bin_places places, const open_bin_visitor& finish_open);
};

// Its quick way is to add squares of float32 without compensation.
class product_panel : public enclosed_panel {
 public:
  static constexpr bool has_factors = true;

  explicit product_panel(const job& work);

  void take_care() { how_.is_plain = false; }
  void add(const row_block& block) { kernels_.add_product_rows(block, how_, is_first(block), sums_from(0)); }
  void add(const line_block& block, int first_bin);
  bool finish(bin_places places, const open_bin_visitor& finish_open);

 private:
  product_sums sums_from(int first);

  product_adding how_;
  // How many more failures than successes plain sums may still have.
  int plain_credit_;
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
  bool finish(bin_places places, const open_bin_visitor& finish_open);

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
  bool finish(bin_places places, const open_bin_visitor& finish_open);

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
