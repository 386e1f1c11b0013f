// The message for each fault.
#include "api/checks.hpp"
#include "api/engine.hpp"
#include "api/front_end.hpp"

namespace samebits::detail {
namespace {

bad_index_error outside(const char* array, const fault_report& report, bool names_bins) {
  const std::string value = report.type == dtype::uint64
                                ? std::to_string(report.bits)
                                : std::to_string(widen_integer(report.bits, report.type));
  const std::string range =
      report.limit == 0 ? ", but the range is empty" : ", outside 0.." + std::to_string(report.limit - 1);
  return {array, "[" + std::to_string(position_of_fault(report.word)) + "] is " + value, range,
          names_bins && integer_value(report.bits, report.type) >= 0};
}

}  // namespace

bad_index_error::bad_index_error(std::string array_name, std::string element_text, std::string range_text,
                                 bool more_bins_help)
    : index_error(array_name + element_text + range_text +
                  (more_bins_help ? "; use more bins" : "; correct it") +
                  ", or set on_bad_index to bad_index::drop"),
      array(std::move(array_name)),
      element(std::move(element_text)),
      range(std::move(range_text)),
      needs_more_bins(more_bins_help) {}

void throw_fault(const fault_report& report) {
  const std::string position = std::to_string(position_of_fault(report.word));
  switch (kind_of_fault(report.word)) {
    case fault_kind::edge_order:
      throw value_error("edges[" + position +
                        "] is NaN or lower than the edge before it; edges must not decrease");
    case fault_kind::bad_index:
      throw outside("index", report, true);
    case fault_kind::bad_gather:
      throw outside("gather", report, false);
    case fault_kind::pair_overflow:
      throw overflow_error("a[" + position + "] + b[" + position + "] does not fit " + text_of(report.type) +
                           "; convert a and b to a wider type");
    default:
      throw overflow_error("the result of bin " + position + " does not fit " + text_of(report.type) +
                           "; ask for a wider or a float result type");
  }
}

}  // namespace samebits::detail
