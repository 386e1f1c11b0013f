// Plain loops over lanes, which the compiler vectorises for the target that Highway has switched on.
#include "cpu/products/kernels.hpp"

#include <cstring>
#include <functional>
#include <numeric>

#include "cpu/runtime/memory.hpp"

#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/products/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace samebits::detail::cpu::HWY_NAMESPACE {
namespace {

constexpr int fetch_distance = 4096;

template <class Real, int Lanes>
HWY_INLINE void add_product(running_sums<Lanes>& sums, int lane, double value, double factor) {
  const double product = value * factor;
  if constexpr (sizeof(Real) == 4) {
    sums.add(lane, product);
  } else {
    sums.template add<true>(lane, product, __builtin_fma(value, factor, -product));
  }
}

template <class Real, bool SumsFactors, int Lanes>
HWY_INLINE void add_lanes(const Real* HWY_RESTRICT values, const Real* HWY_RESTRICT factors, int count,
                          running_sums<Lanes>& HWY_RESTRICT products,
                          running_sums<Lanes>& HWY_RESTRICT plain) {
#pragma GCC unroll 1
  for (int lane = 0; lane < count; ++lane) {
    add_product<Real>(products, lane, values[lane], factors[lane]);
    if constexpr (SumsFactors) plain.add(lane, factors[lane]);
  }
}

template <class Real, bool SumsFactors, int Lanes>
HWY_INLINE void add_in_lanes(const Real* values, const Real* factors, int count, enclosed_bin& totals) {
  running_sums<Lanes> products{};
  running_sums<Lanes> plain{};
  int at = 0;
  for (; at + Lanes <= count; at += Lanes) {
    for (std::size_t line = 0; Lanes > 1 && line < Lanes * sizeof(Real); line += cache_line) {
      prefetch(values + at, fetch_distance + line);
      prefetch(factors + at, fetch_distance + line);
    }
    add_lanes<Real, SumsFactors>(values + at, factors + at, Lanes, products, plain);
  }
  add_lanes<Real, SumsFactors>(values + at, factors + at, count - at, products, plain);
  for (int half = Lanes / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) {
      for (running_sums<Lanes>* const sums : {&products, &plain}) {
        sums->template add<true>(lane, sums->high[half + lane], sums->low[half + lane]);
        sums->size[lane] += sums->size[half + lane];
      }
    }
  }
  if (totals.count == 0) {
    totals = {products.enclosure(0), plain.enclosure(0)};
  } else {
    totals.merge({products.enclosure(0), plain.enclosure(0)});
  }
}

template <class Real, bool SumsFactors>
HWY_INLINE void add_line_as(const Real* values, const Real* factors, int count, enclosed_bin& totals) {
  constexpr int lanes = 16;
  if (count < 2 * lanes) return add_in_lanes<Real, SumsFactors, 1>(values, factors, count, totals);
  add_in_lanes<Real, SumsFactors, lanes>(values, factors, count, totals);
}

template <class Real>
void add_line(const Real* values, const Real* factors, int count, bool sums_factors, enclosed_bin& totals) {
  if (sums_factors) return add_line_as<Real, true>(values, factors, count, totals);
  add_line_as<Real, false>(values, factors, count, totals);
}

template <class Real>
void add_row(const Real* values, const Real* factors, int count, bool sums_factors, row_sums& sums) {
  if (sums_factors) return add_lanes<Real, true>(values, factors, count, sums.products, sums.factors);
  add_lanes<Real, false>(values, factors, count, sums.products, sums.factors);
}

template <class Real>
void add_keyed(const Real* values, const Real* factors, int count, const int64_t* keys,
               enclosed_entry* table) {
  constexpr int keys_ahead = 16;
  using pair = double __attribute__((vector_size(16), may_alias));
  using pair_bits = uint64_t __attribute__((vector_size(16)));
  for (int at = 0; at < count; ++at) {
    __builtin_prefetch(table + keys[smaller(at + keys_ahead, count - 1)]);
    enclosed_entry& entry = table[keys[at]];
    // running_sums::add for both lanes at once.
    auto* const parts = reinterpret_cast<pair*>(&entry.sums);
    const pair value{values[at], 1};
    const pair factor{factors[at], factors[at]};
    const pair term = value * factor;
    const pair high = parts[0] + term;
    const pair taken = high - parts[0];
    pair dropped = (parts[0] - (high - taken)) + (term - taken);
    if constexpr (sizeof(Real) == 8) dropped += pair{__builtin_fma(value[0], factor[0], -term[0]), 0};
    const pair low = parts[1] + dropped;
    parts[0] = high;
    parts[1] = low;
    parts[2] += reinterpret_cast<pair>(reinterpret_cast<pair_bits>(low) & INT64_MAX);
    ++entry.count;
  }
}

bool try_finish(const job& work, int64_t bin, const enclosed_bin& totals) {
  return try_finish_enclosed(work.finish, work.total.products, bin, totals);
}

// One bin's steps each wait for the last, but those of neighbouring bins share vectors.
void try_finish_spreads(const job& work, int64_t first_bin, const row_sums& sums, int columns, int64_t rows,
                        double underflow, bool* are_finished) {
  const auto count = static_cast<double>(rows);
  const double divisor = count * static_cast<double>(rows - work.finish.out.ddof);
  double highs[product_tile_columns];
  double lows[product_tile_columns];
  double radii[product_tile_columns];
  for (int column = 0; column < columns; ++column) {
    const ball variance =
        divided(spread_of(count, sums.factors.enclosure(column), sums.products.enclosure(column, underflow)),
                divisor);
    highs[column] = variance.high;
    lows[column] = variance.low;
    radii[column] = variance.radius;
  }
  const job_finish& finish = work.finish;
  for (int column = 0; column < columns; ++column) {
    const ball variance{highs[column], lows[column], radii[column]};
    are_finished[column] = try_store_float(
        finish, first_bin + column, finish.kind == finish_kind::variance ? variance : square_root(variance));
  }
}

// Only the planes that these bins use are added. False if one lies near either end of float64's range.
bool enclose_planes(const bin_table& table, int unit_exponent, int64_t first_bin, int columns,
                    running_sums<product_tile_columns>& HWY_RESTRICT sums) {
  sums.clear(columns);
  for (int limb = table.window.first; limb < table.window.end(); ++limb) {
    const int32_t* HWY_RESTRICT const digits = &table.span(first_bin)[limb];
    if (std::reduce(digits, digits + columns, 0, std::bit_or{}) == 0) continue;
    const int exponent = unit_exponent + limb_bits * limb;
    if (exponent < -1000 || exponent + limb_bits > 1000) return false;
    const double unit = std::ldexp(1.0, exponent);
    for (int column = 0; column < columns; ++column) sums.add(column, digits[column] * unit);
  }
  return true;
}

void round_kept(const finish_products_task& task, int64_t first, int columns) {
  const auto& [factors, products] = task.tables;
  row_sums sums;
  const bool is_enclosed =
      enclose_planes(factors, task.format.factor_unit(), first, columns, sums.factors) &&
      enclose_planes(products, task.format.product_unit(), first, columns, sums.products);
  for (int column = 0; column < columns; ++column) {
    const int64_t at = first + column;
    if (!is_enclosed || (factors.flags[at] | products.flags[at]) != 0 ||
        !try_finish_enclosed(task.finish, task.format, task.first_bin + at,
                             {sums.products.enclosure(column), sums.factors.enclosure(column),
                              static_cast<int64_t>(factors.counts[at])}))
      task(at);
  }
}

template <bool SumsValues>
HWY_INLINE void add_line_roughly_as(const float* values, int count, enclosed_bin& totals) {
  constexpr int lanes = SumsValues ? 16 : 32;
  double sums[lanes] = {};
  double squares[lanes] = {};
  const auto add = [&](const float* HWY_RESTRICT group, int size) __attribute__((always_inline)) {
#pragma GCC unroll 1
    for (int lane = 0; lane < size; ++lane) {
      const double value = group[lane];
      squares[lane] += value * value;
      if constexpr (SumsValues) sums[lane] += value;
    }
  };
  int at = 0;
  for (; at + lanes <= count; at += lanes) {
    for (std::size_t line = 0; line < lanes * sizeof(float); line += cache_line)
      prefetch(values + at, fetch_distance + line);
    add(values + at, lanes);
  }
  add(values + at, count - at);
  const double sum = std::accumulate(sums, sums + lanes, 0.0);
  const double square = std::accumulate(squares, squares + lanes, 0.0);
  // Twice what the additions on any term's way can lose of the magnitudes' sum.
  const double lost = 0x1p-52 * (divide_up(count, lanes) + lanes);
  totals.merge({{square, 0, lost * square}, {sum, 0, lost * std::sqrt(count * square)}});
}

void add_line_roughly(const float* values, int count, bool sums_values, enclosed_bin& totals) {
  sums_values ? add_line_roughly_as<true>(values, count, totals)
              : add_line_roughly_as<false>(values, count, totals);
}

void add_row_roughly(const float* HWY_RESTRICT values, int count, row_sums& HWY_RESTRICT sums) {
  for (int column = 0; column < count; ++column) {
    const double value = values[column];
    sums.products.high[column] += value * value;
    sums.factors.high[column] += value;
  }
}

bool try_finish_spreads_roughly(const job& work, int64_t first_bin, const row_sums& sums, int columns,
                                int64_t rows) {
  const auto count = static_cast<double>(rows);
  const double scale = 1 / (count * static_cast<double>(rows - work.finish.out.ddof));
  // The sums lose up to 3 * count roundings' worth of count * squares, and the steps below up to ten more.
  const double lost = 0x1p-51 * (count + 4);
  float results[product_tile_columns];
  int open = 0;
  const auto round_all = [&](const auto& finish) __attribute__((always_inline)) {
    for (int column = 0; column < columns; ++column) {
      const double most = count * sums.products.high[column];
      const double spread = most - sums.factors.high[column] * sums.factors.high[column];
      results[column] = static_cast<float>(finish((spread + lost * most) * scale));
      open += results[column] == static_cast<float>(finish((spread - lost * most) * scale)) ? 0 : 1;
    }
  };
  if (work.finish.kind == finish_kind::variance) {
    round_all([](double variance) { return variance; });
  } else {
    round_all([](double variance) { return std::sqrt(variance); });
  }
  if (open == 0)
    std::memcpy(work.finish.out.data + first_bin * sizeof(float), results, columns * sizeof(float));
  return open == 0;
}

const rough_kernels* rough_kernel_set() {
  static constexpr rough_kernels table{add_line_roughly, add_row_roughly, try_finish_spreads_roughly};
  return &table;
}

template <class Real>
constexpr product_kernels<Real> kernel_table{add_line<Real>, add_row<Real>,      add_keyed<Real>,
                                             try_finish,     try_finish_spreads, round_kept};

const product_kernels<float>* narrow_kernels() { return &kernel_table<float>; }
const product_kernels<double>* wide_kernels() { return &kernel_table<double>; }

}  // namespace
}  // namespace samebits::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace samebits::detail::cpu {

HWY_EXPORT(narrow_kernels);
HWY_EXPORT(wide_kernels);
HWY_EXPORT(rough_kernel_set);

const rough_kernels& rough_simd() { return *HWY_DYNAMIC_DISPATCH(rough_kernel_set)(); }

template <>
const product_kernels<float>& kernels_for() {
  return *HWY_DYNAMIC_DISPATCH(narrow_kernels)();
}

template <>
const product_kernels<double>& kernels_for() {
  return *HWY_DYNAMIC_DISPATCH(wide_kernels)();
}

}  // namespace samebits::detail::cpu
#endif
