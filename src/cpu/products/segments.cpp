// Each bin gathers its own slices: a column at a time if rows are narrow, and otherwise a tile of columns.
#include "cpu/products/kernels.hpp"
#include "cpu/products/number_reader.hpp"
#include "cpu/products/products.hpp"
#include "cpu/runtime/threads.hpp"
#include "cpu/slice_groups.hpp"

namespace samebits::detail::cpu {
namespace {

constexpr int64_t elements_per_tile_span = 1 << 15;
constexpr int64_t dense_batch = 1 << 14;
constexpr int64_t rows_ahead = 4;
// Shorter lines spend their time in the finish, and so gain nothing from rough sums.
constexpr int64_t least_rough_line = 128;

bool may_add_roughly(const job& work) {
  const job_finish& finish = work.finish;
  if (!work.total.products.is_narrow() || work.has_weights() || !finish.only_stores()) return false;
  if (work.shape.inner < least_product_row) return is_float(finish.out.type) && size_of(finish.out.type) <= 4;
  return finish.out.type == dtype::float32 && is_spread(finish.kind) && !work.terms.skip_nan;
}

// Some columns of one key, which is `first.along`, and the part of its segment that is to be read.
struct tile {
  element_place first;
  int columns;
  int64_t begin;
  int64_t end;
};

template <class Real>
class tile_reader {
 public:
  tile_reader(const job& work, const slice_groups& groups)
      : work_(work), order_(groups.order()), places_(groups.start(work_.keys.size)), pairs_(work) {}

  // These two are for a job that may_add_roughly. This one takes a whole segment.
  bool try_finish_roughly(const tile& whole) {
    const int64_t bin = bin_at(work_, whole.first, whole.first.along);
    if (work_.shape.inner < least_product_row) {
      return whole.end - whole.begin >= least_rough_line &&
             kernels_.try_finish(work_, bin, enclose_column_roughly(whole));
    }
    std::fill_n(sums_.products.high, whole.columns, 0);
    std::fill_n(sums_.factors.high, whole.columns, 0);
    const int64_t rows = for_each_row(whole, [&](const number_pairs<Real>& pairs) {
      if constexpr (sizeof(Real) == 4) rough_.add_row(pairs.values, whole.columns, sums_);
    });
    return rows > work_.finish.out.ddof && rows <= most_spread_rows &&
           rough_.try_finish_spreads(work_, bin, sums_, whole.columns, rows);
  }

  enclosed_bin enclose_column_roughly(const tile& part) {
    return add_column(part, [&](const number_pairs<Real>& pairs, int count, enclosed_bin& totals) {
      if constexpr (sizeof(Real) == 4)
        rough_.add_line(pairs.values, count, work_.total.products.sums_factors, totals);
    });
  }

  // Calls visit(column, totals) for each column, except those of a whole segment that it has finished itself.
  template <class Visit>
  void enclose(const tile& part, bool is_whole, const Visit& visit) {
    if (work_.shape.inner < least_product_row) return visit(0, enclose_column(part));
    const int64_t rows = add_rows(part);
    std::array<bool, product_tile_columns> are_finished{};
    if (is_whole && is_spread(work_.finish.kind) && !work_.terms.skip_nan && rows > work_.finish.out.ddof &&
        rows <= most_spread_rows) {
      kernels_.try_finish_spreads(work_, bin_at(work_, part.first, part.first.along), sums_, part.columns,
                                  rows, underflow_of(work_, rows), are_finished.data());
    }
    for (int column = 0; column < part.columns; ++column) {
      if (are_finished[column]) continue;
      const int64_t count = rows - skipped_[column];
      visit(column, enclosed_bin{sums_.products.enclosure(column, underflow_of(work_, count)),
                                 work_.total.products.sums_factors ? sums_.factors.enclosure(column) : ball{},
                                 count});
    }
  }

 private:
  int64_t position(int64_t at) const { return order_ != nullptr ? order_[at] : at; }
  int64_t slice_at(int64_t position) const { return value_slice(work_, position, work_.finish.fault); }

  // Leaves out the slices whose gather is dropped.
  number_pairs<Real> read_listed(const element_place& place, int64_t first, int& count) {
    if (!work_.terms.gather.slices.present)
      return pairs_.listed(place, order_ + first, order_ + first, count);
    int listed = 0;
    for (int at = 0; at < count; ++at) {
      positions_[listed] = order_[first + at];
      slices_[listed] = slice_at(positions_[listed]);
      listed += slices_[listed] != no_bin ? 1 : 0;
    }
    count = listed;
    return pairs_.listed(place, positions_.data(), slices_.data(), count);
  }

  enclosed_bin enclose_column(const tile& part) {
    return add_column(part, [&](const number_pairs<Real>& pairs, int count, enclosed_bin& totals) {
      kernels_.add_line(pairs.values, pairs.factors, count, work_.total.products.sums_factors, totals);
    });
  }

  template <class Add>
  enclosed_bin add_column(const tile& part, const Add& add) {
    enclosed_bin totals;
    const int64_t step = order_ == nullptr && pairs_.is_dense_along() ? dense_batch : product_batch;
    for (int64_t at = part.begin; at < part.end; at += step) {
      auto count = static_cast<int>(smaller(step, part.end - at));
      const element_place place{part.first.outer, at, part.first.inner};
      number_pairs<Real> pairs =
          order_ != nullptr ? read_listed(place, at, count) : pairs_.run(place, at, 1, count);
      int64_t taken = count;
      pairs_.skip(pairs, count, [&](int /*at*/) { --taken; });
      add(pairs, count, totals);
      totals.count += taken;
    }
    totals.products.radius += underflow_of(work_, totals.count);
    return totals;
  }

  // Returns their number.
  int64_t add_rows(const tile& part) {
    sums_.products.clear(part.columns);
    if (work_.total.products.sums_factors) sums_.factors.clear(part.columns);
    std::fill_n(skipped_.data(), part.columns, 0);
    return for_each_row(part, [&](number_pairs<Real> pairs) {
      pairs_.skip(pairs, part.columns, [&](int column) { ++skipped_[column]; });
      kernels_.add_row(pairs.values, pairs.factors, part.columns, work_.total.products.sums_factors, sums_);
    });
  }

  template <class Visit>
  int64_t for_each_row(const tile& part, const Visit& visit) {
    int64_t rows = 0;
    for (int64_t at = part.begin; at < part.end; ++at) {
      // Short segments are many, so this reaches into the next.
      if (at + rows_ahead < places_) prefetch_row(part, slice_at(position(at + rows_ahead)));
      const element_place place{part.first.outer, position(at), part.first.inner};
      const int64_t slice = slice_at(place.along);
      if (slice == no_bin) continue;
      visit(pairs_.run(place, slice, 2, part.columns));
      ++rows;
    }
    return rows;
  }

  void prefetch_row(const tile& part, int64_t slice) const {
    const column& values = work_.terms.values;
    if (slice == no_bin || !values.simple) return;
    const std::byte* const row = values.simple_address({part.first.outer, slice, part.first.inner});
    for (int offset = 0; offset < part.columns * size_of(values.type); offset += cache_line)
      prefetch(row, offset);
  }

  const job& work_;
  const int64_t* order_;
  int64_t places_;
  const product_kernels<Real>& kernels_ = kernels_for<Real>();
  const rough_kernels& rough_ = rough_simd();
  pair_reader<Real> pairs_;
  alignas(cache_line) row_sums sums_;
  std::array<int64_t, product_tile_columns> skipped_;
  std::array<int64_t, product_batch> positions_;
  std::array<int64_t, product_batch> slices_;
};

template <class Real>
void run_as(const job& work, const cpu_product_plan& plan, const slice_groups& groups) {
  const int64_t width = work.shape.inner < least_product_row ? 1 : product_tile_columns;
  const job_shape tiles{work.shape.outer, work.keys.size, divide_up(work.shape.inner, width)};
  const auto tile_at = [&](int64_t number) {
    const auto [outer, key, column] = place_of(tiles, number);
    return tile{{outer, key, column * width},
                static_cast<int>(smaller(width, work.shape.inner - column * width)),
                groups.start(key),
                groups.start(key + 1)};
  };
  const auto try_finish = kernels_for<Real>().try_finish;
  const auto finish = [&](const tile& whole, int column, const enclosed_bin& totals) {
    const element_place place{whole.first.outer, whole.first.along, whole.first.inner + column};
    if (!try_finish(work, bin_at(work, place, place.along), totals))
      finish_segment_exactly(work, place, groups.order(), whole.begin, whole.end);
  };

  const bool is_rough_first = may_add_roughly(work);
  if (plan.pieces == 1) {
    const int64_t effort = divide_up(work.shape.elements() + work.bins(), tiles.elements());
    for_each_span(plan.threads, tiles.elements(), divide_up(elements_per_tile_span, effort),
                  [&](int /*worker*/, int64_t first, int64_t end) {
                    tile_reader<Real> reader(work, groups);
                    // What makes rough sums fail, such as a large mean, mostly holds for all the bins.
                    int credit = is_rough_first ? 4 : 0;
                    for (; first < end; ++first) {
                      const tile whole = tile_at(first);
                      if (credit > 0 && reader.try_finish_roughly(whole)) {
                        ++credit;
                        continue;
                      }
                      credit = larger(credit - 1, 0);
                      reader.enclose(whole, true,
                                     [&](int column, const auto& totals) { finish(whole, column, totals); });
                    }
                  });
    return;
  }

  const scratch<enclosed_bin> partial = make_scratch<enclosed_bin>(work.bins() * plan.pieces);
  const auto add_pieces = [&](bool is_rough) {
    for_each_piece(plan.threads, tiles.elements() * plan.pieces, [&](int /*worker*/, int64_t number) {
      const int64_t piece = number % plan.pieces;
      tile part = tile_at(number / plan.pieces);
      part.begin = work.shape.length * piece / plan.pieces;
      part.end = work.shape.length * (piece + 1) / plan.pieces;
      const auto keep = [&](int column, const enclosed_bin& totals) {
        partial[(bin_at(work, part.first, 0) + column) * plan.pieces + piece] = totals;
      };
      tile_reader<Real> reader(work, groups);
      is_rough ? keep(0, reader.enclose_column_roughly(part)) : reader.enclose(part, false, keep);
    });
  };
  const auto merged = [&](int64_t bin) {
    enclosed_bin totals;
    for (int64_t piece = 0; piece < plan.pieces; ++piece) totals.merge(partial[bin * plan.pieces + piece]);
    return totals;
  };
  if (is_rough_first && width == 1) {
    add_pieces(true);
    int64_t bin = 0;
    while (bin < work.bins() && try_finish(work, bin, merged(bin))) ++bin;
    if (bin == work.bins()) return;
  }
  add_pieces(false);
  for_each_piece(plan.threads, work.bins(), [&](int /*worker*/, int64_t bin) {
    finish({place_of({work.shape.outer, 1, work.shape.inner}, bin), 1, 0, work.shape.length}, 0, merged(bin));
  });
}

}  // namespace

void run_product_segments(const job& work, const cpu_product_plan& plan) {
  const slice_groups groups(work);
  if (!may_finish(work.finish.fault)) return;
  work.total.products.is_narrow() ? run_as<float>(work, plan, groups) : run_as<double>(work, plan, groups);
}

}  // namespace samebits::detail::cpu
