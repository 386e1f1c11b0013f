#include "cuda/segments/gather.cuh"

namespace samebits::detail::cuda {

void gather_singly(const queue& on, const job& work, const segment_list& list) {
  with_total(work.total.kind,
             [&]<class Total>(Total) { launch_gather<Total, single_loader<Total>>(on, work, list); });
}

}  // namespace samebits::detail::cuda
