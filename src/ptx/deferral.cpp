#include "ptx/deferral.hpp"

namespace samebits::ptx {
namespace {

void include(flags& set, const flags& more) {
  for (std::size_t at = 0; at < set.size(); ++at) set[at] = set[at] || more[at];
}

// A strong read whose value matters. It may be how a thread learns that another has got somewhere.
bool is_poll(const program& code, const access& one) {
  return one.reads && is_strong(*code[one.step].code) && code.is_result_used(one.step);
}

class planner {
 public:
  planner(const program& code, const addresses& memory) : code_(code), memory_(memory) {}

  deferral plan() && {
    for (const access& one : memory_.accesses()) {
      const std::optional<float_add> add = as_float_add(at(one.step));
      (add ? plan_.adds : others_).push_back(&one);
      if (add && one.may_be_shared) plan_.shared_formats |= 1U << static_cast<int>(add->type);
      if (is_poll(code_, one)) polls_.push_back(one.step);
    }
    find_kept_masks();
    plan_global();
    plan_shared();
    return std::move(plan_);
  }

 private:
  const statement& at(int step) const { return *code_[step].code; }
  synchronization sync(int step) const { return synchronization_of(at(step)); }

  std::vector<int> steps_with(synchronization kind) const {
    return code_.steps_where([&](int step) { return sync(step) == kind; });
  }

  std::vector<int> adds_in(bool access::*space) const {
    std::vector<int> steps;
    for (const access* add : plan_.adds) {
      if (add->*space) steps.push_back(add->step);
    }
    return steps;
  }

  void refuse(cause why, int step) {
    if (!plan_.obstacle) plan_.obstacle = {why, step};
  }

  // The assembler takes such a mask to be the same in all lanes that use it, but lanes with other masks may
  // join during a rewritten add. A mask from a match is known to differ between lanes.
  void find_kept_masks() {
    for (const int source : code_.steps_where([&](int step) { return at(step).opcode == "activemask"; })) {
      const auto is_source = [&](int step) { return step == source; };
      const flags masked = code_.after({&source, 1}, is_source);
      std::vector<int> adds;
      for (const access* add : plan_.adds) {
        if (masked[add->step]) adds.push_back(add->step);
      }
      const flags later = code_.after(adds, is_source);
      const flags masks = code_.computed_from(code_[source].writes, [&](int step) {
        return is_one_of(at(step).opcode, {"mov", "and", "vote"});
      });
      for (const int step : code_.steps_where(
               [&](int step) { return later[step] && at(step).has("sync") && !at(step).operands.empty(); })) {
        if (any_in(masks, code_.values_of(step, at(step).operands.back())))
          refuse(cause::keeps_active_mask, step);
      }
    }
  }

  void plan_global() {
    const std::vector<int> adds = adds_in(&access::may_be_global);
    if (adds.empty()) return;
    const flags own_thread = code_.after(adds);
    const flags follows = after_any_threads_add(adds, own_thread);
    for (const access* one : others_) {
      if (!one->may_be_global || is_another_field(*one)) continue;
      const statement& instruction = at(one->step);
      const bool may_follow = !is_read_only(instruction) && (follows[one->step] || is_strong(instruction));
      if (may_follow || one->reads) plan_.bystanders.push_back({one, may_follow});
      if (may_follow && one->bytes != 0) plan_.global_guards.push_back(one);
    }
    find_signals(adds, follows);
  }

  // The steps that some thread can reach knowing that some thread has added.
  flags after_any_threads_add(const std::vector<int>& adds, flags follows) const {
    std::vector<int> meetings;
    for (const int barrier : steps_with(synchronization::block_barrier)) {
      // The whole block passes a barrier at once, so one that comes before every add orders none of them.
      const flags later = code_.after({&barrier, 1});
      if (!std::ranges::all_of(adds, [&](int add) { return later[add]; })) meetings.push_back(barrier);
    }
    include(follows, code_.after(meetings));
    const std::vector<int> other_barriers = steps_with(synchronization::other_barrier);
    if (any_in(follows, other_barriers)) include(follows, code_.after(other_barriers));
    if (std::ranges::any_of(others_, [&](const access* one) { return one->writes && follows[one->step]; })) {
      include(follows, code_.after(polls_));
    }
    return follows;
  }

  bool is_another_field(const access& one) const {
    return std::ranges::all_of(plan_.adds, [&](const access* add) {
      return !add->may_be_global || (!one.form.may_be_anything && !add->form.may_be_anything &&
                                     one.form.origins.size() == 1 && one.form.origins == add->form.origins &&
                                     overlap_of(place_of(*add), place_of(one), 0) == overlap::never);
    });
  }

  // After a fence or a release, the host or another kernel may read the targets, where no guard can stand.
  void find_signals(const std::vector<int>& adds, const flags& follows) {
    std::vector<int> fences;
    for (const int fence : steps_with(synchronization::wide_fence)) {
      if (!follows[fence] || is_part_of_next_atomic(fence)) continue;
      if (at(fence).has("proxy")) refuse(cause::cannot_guard, fence);
      fences.push_back(fence);
    }
    const flags fenced = code_.after(fences);
    // Triton makes every atomic a release unless it is told otherwise. If the adds are releases too, a count
    // beside them is hardly a signal.
    const bool releases_by_default = std::ranges::any_of(adds, [&](int add) { return is_release(at(add)); });
    for (const access* one : others_) {
      if (!one->may_be_global || !one->writes || !follows[one->step]) continue;
      const statement& write = at(one->step);
      const bool is_count = releases_by_default && is_atomic(write) &&
                            !write.has_any({"sys", "exch", "cas"}) && !code_.is_result_used(one->step);
      if (fenced[one->step] || (is_release(write) && !is_count && !write.has("cta")))
        refuse(cause::signals_others, one->step);
      plan_.may_signal |= is_release(write);
    }
  }

  // A sequentially consistent add starts with a fence, and so does a grid's barrier. Neither is a signal.
  bool is_part_of_next_atomic(int fence) const {
    int step = fence + 1;
    while (step < code_.size() && code_[step].next.size() == 1 && code_[step].next[0] == step + 1 &&
           memory_operands(at(step)).empty())
      ++step;
    return step < code_.size() &&
           (memory_.is_drivers(step) || (as_float_add(at(step)) && at(step).has_any({"acquire", "acq_rel"})));
  }

  void plan_shared() {
    const std::vector<int> adds = adds_in(&access::may_be_shared);
    if (adds.empty()) return;
    for (const int step : code_.steps_where([](int) { return true; })) {
      const statement& one = at(step);
      if (one.opcode == "mapa" || one.has("shared::cluster")) refuse(cause::adds_across_cluster, step);
      if (may_share_block_barrier(one)) refuse(cause::splits_block_barrier, step);
      if (one.text.find("_smem_size") != std::string_view::npos) refuse(cause::cannot_be_copied, step);
    }
    const auto settles = [&](int step) { return sync(step) == synchronization::block_barrier; };
    flags pending = code_.after(adds, settles);
    std::vector<int> meetings = steps_with(synchronization::other_barrier);
    if (any_in(pending, meetings) || any_in(pending, steps_with(synchronization::block_fence)) ||
        any_in(pending, steps_with(synchronization::wide_fence))) {
      meetings.insert(meetings.end(), polls_.begin(), polls_.end());
      include(pending, code_.after(meetings, settles));
    }
    for (const access* one : others_) {
      if (!one->may_be_shared || !(pending[one->step] || is_strong(at(one->step)))) continue;
      const overlap meeting = shared_overlap(*one);
      if (meeting == overlap::from_the_start && pending[one->step]) refuse(cause::sees_target, one->step);
      if (meeting != overlap::never)
        one->bytes == 0 ? refuse(cause::cannot_guard, one->step) : plan_.shared_guards.push_back(one);
    }
  }

  overlap shared_overlap(const access& one) const {
    overlap worst = overlap::never;
    for (const access* add : plan_.adds) {
      if (!add->may_be_shared) continue;
      if (one.form.may_be_anything || add->form.may_be_anything) worst = std::max(worst, overlap::perhaps);
      for (const int common : one.form.origins) {
        const origin& base = memory_.origins()[common];
        if (!base.is_shared() || std::ranges::find(add->form.origins, common) == add->form.origins.end())
          continue;
        // Kernels carve dynamic shared memory into arrays whose starts are known only when they run.
        const overlap limit =
            base.is == origin::kind::dynamic_shared ? overlap::perhaps : overlap::from_the_start;
        worst = std::max(worst, std::min(limit, overlap_of(place_of(*add), place_of(one), 0)));
      }
    }
    return worst;
  }

  const program& code_;
  const addresses& memory_;
  deferral plan_;
  std::vector<const access*> others_;
  std::vector<int> polls_;
};

}  // namespace

deferral plan_deferral(const program& code, const addresses& memory) { return planner(code, memory).plan(); }

bool may_wait(const program& code, const addresses& memory) {
  return std::ranges::any_of(memory.accesses(), [&](const access& one) {
    return one.may_be_global && code[one.step].is_in_loop && is_poll(code, one);
  });
}

place place_of(const access& one) {
  return {one.form.origins, one.form.may_be_anything, one.form.stride, one.form.offset, one.bytes};
}

}  // namespace samebits::ptx
