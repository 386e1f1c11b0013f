#include "driver/launches.hpp"

namespace samebits::driver {
namespace {

CUresult finish_as_it_was(const launch_plan& plan, original_call as_it_was) {
  const CUresult status = plan.is_refused ? refused : as_it_was();
  if (status == CUDA_SUCCESS || plan.is_refused) count_in(plan.counter);
  return status;
}

CUresult submit(CUfunction function, const launch_shape& shape, void** arguments, CUstream stream,
                std::vector<CUlaunchAttribute>& attributes) {
  const CUlaunchConfig config{shape.grid[0],      shape.grid[1],
                              shape.grid[2],      shape.block[0],
                              shape.block[1],     shape.block[2],
                              shape.shared_bytes, stream,
                              attributes.data(),  static_cast<unsigned>(attributes.size())};
  return SAMEBITS_REAL(cuLaunchKernelEx)(&config, function, arguments, nullptr);
}

// Throws only if nothing has been launched.
CUresult launch_copy(context& owner, const launch& call, launch_plan& plan,
                     std::span<const CUlaunchAttribute> attributes) {
  const shadow_use& use = plan.use_of_shadow;
  shadows& pool = owner.shop().pool;
  std::shared_ptr<shadow> taken;
  if (plan.planes != 0) {
    taken = pool.take(plan.planes, use);
    plan.use(*taken);
  }
  // A launch that depends on this one must wait for the settling, and this one for the settling before it.
  std::vector<CUlaunchAttribute> own;
  std::vector<CUlaunchAttribute> of_follower;
  for (const CUlaunchAttribute& one : attributes) {
    if (one.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT || one.id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
      of_follower.push_back(one);
    if (one.id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT &&
        one.id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
      own.push_back(one);
  }
  launch_shape shape = call;
  shape.shared_bytes = plan.shared_bytes;
  require(submit(plan.copy, shape, plan.arguments.data(), use.stream, own));
  count_in(plan.counter);

  if (taken) pool.wait_for_same_targets(*taken, use);
  const CUresult status = submit(plan.after.function, {{plan.after.blocks, 1, 1}, {plan.after.threads, 1, 1}},
                                 plan.after.arguments().data(), use.stream, of_follower);
  if (taken) pool.finish(*taken, use);
  return status;
}

}  // namespace

shadow_use use_on(CUstream stream) {
  shadow_use use{stream};
  SAMEBITS_REAL(cuStreamGetId)(stream, &use.stream_id);
  return use;
}

CUresult launch_on_stream(const launch& call, CUstream stream, std::span<const CUlaunchAttribute> attributes,
                          original_call as_it_was) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (call.function == nullptr || SAMEBITS_REAL(cuStreamIsCapturing)(stream, &capture) != CUDA_SUCCESS)
    return as_it_was();
  if (capture != CU_STREAM_CAPTURE_STATUS_NONE) {
    // It becomes a node of a graph, and is rewritten when the graph is instantiated. The node will not tell
    // which library its function is from, so that is looked up now.
    if (context* const owner = context::current()) owner->kernel_for(call.function);
    return as_it_was();
  }
  CUcontext handle = nullptr;
  if (SAMEBITS_REAL(cuStreamGetCtx)(stream, &handle) != CUDA_SUCCESS) return as_it_was();
  context* const owner = context::of(handle);
  if (owner == nullptr) {
    return count_unseen_launch("Its kernels need a driver for CUDA 12.5 or later.") ? as_it_was() : refused;
  }
  const std::shared_ptr<kernel> known = owner->kernel_for(call.function);
  if (!known->has_copy() && !known->may_wait()) return finish_as_it_was(known->plan(call, {}), as_it_was);

  std::unique_lock lock(owner->lock);
  const working_in here(handle);
  const shadow_use use = use_on(stream);
  if (known->may_wait()) {
    owner->waiting_streams.insert(use.stream_id);
    if (workshop* const shop = owner->shop_if_open()) shop->pool.wait_for_signals(use);
  }
  launch_plan plan = known->plan(call, use);
  if (plan.planes != 0 && owner->shop().pool.races_with_another_thread(plan.use_of_shadow)) {
    known->doubt(plan,
                 "Two threads launch it at once with the same targets, and each launch rounds them. Give "
                 "each thread its own.");
  }
  if (plan.copy != nullptr && !plan.is_refused) {
    try {
      if (plan.planes != 0) owner->give_back_memory(false, plan.planes);
      return launch_copy(*owner, call, plan, attributes);
    } catch (const driver_error& error) {
      plan =
          known->as_it_was(ptx::joined("The rewritten kernel could not be launched (", error.what(), ")."));
    }
  }
  lock.unlock();
  return finish_as_it_was(plan, as_it_was);
}

}  // namespace samebits::driver
