// The message for each fault.
#include "api/checks.hpp"
#include "api/engine.hpp"

namespace samebits::detail {
namespace {

std::string outside_text(std::string_view name, const fault_report& report) {
  const std::string value = report.type == dtype::uint64
                                ? std::to_string(report.bits)
                                : std::to_string(widen_integer(report.bits, report.type));
  const std::string range =
      report.limit == 0 ? ", but the range is empty" : ", outside 0.." + std::to_string(report.limit - 1);
  return std::string(name) + "[" + std::to_string(position_of_fault(report.word)) + "] is " + value + range;
}

}  // namespace

void throw_fault(const fault_report& report) {
  const std::string position = std::to_string(position_of_fault(report.word));
  switch (kind_of_fault(report.word)) {
    case fault_kind::edge_order:
      throw value_error("edges[" + position +
                        "] is NaN or lower than the edge before it; edges must not decrease");
    case fault_kind::bad_index: {
      const bool negative = integer_value(report.bits, report.type) < 0;
      throw index_error(outside_text("index", report) + (negative ? "; correct it" : "; raise size") +
                        ", or pass on_bad_index=\"drop\"");
    }
    case fault_kind::bad_gather:
      throw index_error(outside_text("gather", report) + "; correct it, or pass on_bad_index=\"drop\"");
    case fault_kind::pair_overflow:
      throw overflow_error("a[" + position + "] + b[" + position + "] does not fit " + text_of(report.type) +
                           "; convert a and b to a wider type");
    default:
      throw overflow_error("the result of bin " + position + " does not fit " + text_of(report.type) +
                           "; ask for a wider or a float result type");
  }
}

}  // namespace samebits::detail
