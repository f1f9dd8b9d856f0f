#include "plan/obstacles.hpp"

namespace ferry::detail {
namespace {

void drop_followers_without_a_leader(Cut& cut) {
  std::erase_if(cut.followers, [&](const Follower& follower) { return !cut.dims.contains(follower.leader); });
}

}  // namespace

Cut finishing(Cut cut, const Dims& dims) {
  std::erase_if(cut.dims, [&](DimId dim) {
    const auto follows = [&](const Follower& f) { return f.leader == dim && contains(dims, f.dim); };
    return !contains(dims, dim) && std::ranges::none_of(cut.followers, follows);
  });
  drop_followers_without_a_leader(cut);
  return cut;
}

bool Obstacles::is_total(ArrayId id) const {
  const auto found = written_.find(id);
  return found != written_.end() && found->second == Contents::kTotal;
}

void Obstacles::add(const Step& step, const std::set<ArrayId>& fresh) {
  for (const ArrayId array : step.tiled) {
    if (is_total(array)) dims_of_read_totals_.insert(program_.arrays[array].dims);
  }
  for (const ArrayId array : step.writes) {
    written_[array] = !step.reduce.contains(array) ? Contents::kWritten
                      : fresh.contains(array)      ? Contents::kTotal
                                                   : Contents::kPartial;
  }
  for (const auto& halo : step.halo) {
    if (needs_core_ != nullptr) late_halos_.insert(halo.first);
  }
  if (needs_core_ == nullptr && step.needs_core(is_halo_stale_)) needs_core_ = &step;
  is_halo_stale_ = is_halo_stale_ || !step.halo.empty();
  has_copy_ = has_copy_ || step.as<Copy>() != nullptr;
}

std::string Obstacles::before(const Step& step) const {
  if (has_copy_ || step.as<Copy>() != nullptr) return fmt::format("{} is better cut in its own way", step.label);
  for (const auto* arrays : {&step.tiled, &step.whole, &step.gathered, &step.scalars}) {
    for (const ArrayId array : *arrays) {
      const auto written = written_.find(array);
      if (written == written_.end()) continue;
      const bool needs_storage = step.needs_all_of(array) || step.reduce.contains(array);
      if (written->second == Contents::kPartial || (written->second == Contents::kTotal && needs_storage))
        return fmt::format("{} needs the finished reduction {}", step.label, program_.describe(array));
      if (step.needs_all_of(array)) return fmt::format("{} needs all of {}", step.label, program_.describe(array));
      if (step.reduce.contains(array))
        return fmt::format("{} reduces into {}, which must be complete first", step.label, program_.describe(array));
    }
  }
  return {};
}

std::string Obstacles::awaited_by(const Step& step) const {
  for (const ArrayId array : step.tiled) {
    if (is_total(array)) return fmt::format("{} needs the finished reduction {}", step.label, program_.describe(array));
  }
  if (needs_core_ == nullptr || step.halo.empty()) return {};
  return fmt::format("{} needs a halo, and {} must see each element once", step.label, needs_core_->label);
}

Cut Obstacles::narrowed(Cut cut, const Step& step) const {
  for (const Dims& dims : dims_of_read_totals_) cut = finishing(std::move(cut), dims);
  for (const ArrayId array : step.tiled) {
    if (is_total(array)) cut = finishing(std::move(cut), program_.arrays[array].dims);
  }
  // The halo has been left behind by then, so a tile must hold all of such a dim.
  std::erase_if(cut.dims, [&](DimId dim) {
    return late_halos_.contains(dim) || (needs_core_ != nullptr && step.halo.contains(dim));
  });
  drop_followers_without_a_leader(cut);
  return cut;
}

}  // namespace ferry::detail
