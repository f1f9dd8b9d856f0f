#include "plan/tile_space.hpp"

#include "plan/footprint.hpp"
#include "plan/pass_builder.hpp"
#include "program/call.hpp"

namespace ferry::detail {

TileSpace::TileSpace(const Program& program, const std::vector<Group>& groups, const Cut& cut, const Machine& machine)
    : program_(program), groups_(groups), cut_(cut), machine_(machine), rules_(axis_rules(program, groups, cut)) {}

Shape TileSpace::largest() const {
  Shape lengths;
  for (const AxisRules& axis : rules_) lengths.push_back(axis.fixed.value_or(axis.size));
  return lengths;
}

Shape TileSpace::smallest(bool in_whole_chunks) const {
  Shape lengths;
  for (const AxisRules& axis : rules_)
    lengths.push_back(axis.fixed.value_or(std::min(axis.size, in_whole_chunks ? axis.grain : axis.unit)));
  return lengths;
}

Index TileSpace::count(const Shape& lengths) const {
  Shape counts(rules_.size(), 1);
  for (std::size_t i = 0; i < rules_.size(); ++i) {
    if (lengths[i] < rules_[i].size) counts[i] = ceil_div(rules_[i].size, lengths[i]);
  }
  return volume(counts);
}

Index TileSpace::points() const {
  Shape sizes;
  for (const AxisRules& axis : rules_) sizes.push_back(axis.size);
  Index most = volume(sizes);
  for (const StepId id : groups_[0].steps) {
    for (const ArrayId array : program_.steps[id].tiled) most = std::max(most, volume(program_.arrays[array].shape));
  }
  return most;
}

const std::vector<Pass>& TileSpace::passes(const Shape& lengths) {
  if (!built_.empty() && built_for_ == lengths) return built_;
  const Tiling tiles = tiling(lengths);
  built_.clear();
  built_for_ = lengths;
  for (const Group& group : groups_) built_.push_back(build_pass(program_, group, tiles, machine_));
  return built_;
}

Footprint TileSpace::need(const Shape& lengths) {
  Footprint most;
  for (const Pass& pass : passes(lengths)) {
    const Footprint one = footprint_of(program_, pass, 1, machine_);
    most = {std::max(most.host, one.host), std::max(most.device, one.device)};
  }
  return most;
}

std::optional<Error> TileSpace::call_error(const Shape& lengths) {
  try {
    for (const Pass& pass : passes(lengths)) check_calls(program_, pass);
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

TileSpace::Bytes TileSpace::bytes(const Shape& lengths) {
  // A total that a worker keeps only passes through the cache for each tile, and is not cleared, copied and merged.
  constexpr std::size_t kKeptIsCheaper = 16;
  Bytes most{static_cast<std::size_t>(volume(lengths)), 0};  // Dims that no array has are work too.
  for (const Pass& pass : passes(lengths)) {
    Bytes own{working_set(pass), 0};
    for (const Result& result : pass.results) {
      if (!result.across_tiles) continue;
      own.streamed -= pass.slots[result.slot].bytes;
      own.totals += pass.slots[result.slot].bytes / (result.accumulates ? kKeptIsCheaper : 1);
    }
    // With one tile, arrays that are only read belong to the rank.
    for (const Slot& slot : pass.slots) {
      const auto is_along = [&](const AxisRules& axis) { return program_.arrays[slot.array].has(axis.dim); };
      if (slot.owner == Slot::Owner::kRank && pass.tiling.axes.empty() && std::ranges::any_of(rules_, is_along))
        own.streamed += slot.bytes;
    }
    most = {std::max(most.streamed, own.streamed), std::max(most.totals, own.totals)};
  }
  return most;
}

// Of a step that stands for a formula.
std::string TileSpace::why_uncut(const Step& step) const {
  Dims whole;
  std::ranges::copy_if(step.dims, std::back_inserter(whole), [&](DimId dim) {
    return !cut_.dims.contains(dim) && program_.dims[dim].kind != Dim::Kind::kHidden &&
           std::ranges::count(step.followers, dim, &Follower::dim) == 0;
  });
  Strings reasons;
  if (!whole.empty()) reasons.push_back("all of " + program_.names_of(whole));
  for (const auto& [dim, width] : step.halo)
    reasons.push_back(
        fmt::format("{} on each side along '{}'", counted(width, "neighbour"), program_.dims[dim].shown_name()));
  return reasons.empty() ? "" : fmt::format("The formula must see {} together. ", join(reasons, " and "));
}

void TileSpace::refuse_size(const Shape& lengths, const Machine& machine) {
  const Footprint bytes = need(lengths);
  const bool on_gpu = bytes.device > machine.device_bytes;
  const Pass& pass = passes(lengths).front();
  std::vector<Slot> slots = pass.slots;
  std::stable_sort(slots.begin(), slots.end(), [](const Slot& a, const Slot& b) { return a.bytes > b.bytes; });
  slots.resize(std::min<std::size_t>(slots.size(), 4));
  Strings parts;
  for (const Slot& slot : slots) {
    const Array& array = program_.arrays[slot.array];
    parts.push_back(fmt::format("{} {}", program_.describe(slot.array), format_bytes(slot.bytes)));
    if (array.stored && array.stored->chunk_bytes() > slot.bytes)
      parts.back() += fmt::format(" from chunks of {}", format_bytes(array.stored->chunk_bytes()));
  }
  const Step& step = program_.steps[pass.steps.front()];
  const bool is_fixed =
      std::any_of(rules_.begin(), rules_.end(), [](const AxisRules& axis) { return axis.fixed.has_value(); });
  if (step.spec() == nullptr) {
    refuse(step.place, "{} needs {} at once ({}), and a rank has {}{}. {}", step.label,
           format_bytes(on_gpu ? bytes.device : bytes.host), join(parts),
           format_bytes(on_gpu ? machine.device_bytes : machine.host_bytes), on_gpu ? " on its GPU" : "",
           is_fixed ? "Use a smaller tile, or raise --memory" : why_uncut(step) + "Raise --memory");
  }
  refuse(step.place, "{} needs {} {} ({}), and a rank has {}{}. {}{}", step.label,
         format_bytes(on_gpu ? bytes.device : bytes.host),
         step.split.empty() ? "for its whole arrays" : "for its smallest tile", join(parts),
         format_bytes(on_gpu ? machine.device_bytes : machine.host_bytes), on_gpu ? " on its GPU" : "",
         step.split.empty() ? "Give it a 'split'"
         : is_fixed         ? "Use a smaller tile"
                            : "Add dims to its 'split'",
         ", or raise --memory");
}

void check_calls(const Program& program, const Pass& pass) {
  const Tiling& tiling = pass.tiling;
  std::map<Extent, std::vector<Region>> regions;
  for (const Op& op : pass.ops) {
    const auto* invoke = std::get_if<op::Invoke>(&op);
    if (invoke == nullptr) continue;
    const Extent extent = invoke->extent;
    std::vector<Region>& tried = regions[extent];
    if (tried.empty())
      tried = {tiling.largest_region(extent), tiling.region(0, extent), tiling.region(tiling.count() - 1, extent)};
    // Ferry's own numbers only grow with the tile. A user's expression may fail on any.
    const Step& step = program.steps[invoke->step];
    for (std::size_t i = 0; i < (step.spec() == nullptr ? 1 : tried.size()); ++i)
      evaluate_call(program, step, tried[i], nullptr);
  }
}

}  // namespace ferry::detail
