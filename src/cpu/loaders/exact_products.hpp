// Takes the products of a batch one at a time, as integers.
#pragma once

#include "core/terms/product.hpp"
#include "cpu/loaders/batch_reader.hpp"

namespace samebits::detail::cpu {

SAMEBITS_INLINE product_element product_at(const product_format& format, const batch& elements,
                                           int position) {
  const auto parts_at = [position](const void* array, dtype type) __attribute__((always_inline)) {
    return parts_of(load_bits(static_cast<const std::byte*>(array) + position * size_of(type), type), type);
  };
  return {parts_at(elements.values, format.value),
          parts_at(elements.weights != nullptr ? elements.weights : elements.values, format.factor)};
}

inline void deposit_element(const product_element& element, const product_tables& tables, int64_t bin) {
  ++tables.factors.counts[bin];
  if (const uint32_t special = special_product(element.value, element.factor); special != 0) {
    tables.products.flags[bin] |= special;
    tables.factors.flags[bin] |= element.factor.special;
  }
  deposit_product(element, 0, bounded_span{tables.products.span(bin)});
  deposit_number(element.factor, 0, bounded_span{tables.factors.span(bin)});
}

}  // namespace samebits::detail::cpu
