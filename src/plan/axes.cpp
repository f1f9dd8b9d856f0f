#include "plan/axes.hpp"

#include <numeric>

namespace ferry::detail {
namespace {

// Where `dim`, or a dim that follows it, is in the array, and how much faster that one runs.
struct Position {
  std::size_t index;
  Index scale;
};

std::optional<Position> position_of(const Array& array, DimId dim, const Cut& cut) {
  for (std::size_t i = 0; i < array.dims.size(); ++i) {
    if (array.dims[i] == dim) return Position{i, 1};
    for (const Follower& follower : cut.followers) {
      if (follower.leader == dim && follower.dim == array.dims[i]) return Position{i, follower.scale};
    }
  }
  return std::nullopt;
}

// The elements between neighbours along one of the array's dims.
Index stride_of(const Array& array, std::size_t index) {
  Index stride = 1;
  for (std::size_t i = index + 1; i < array.dims.size(); ++i)
    stride = capped_product(stride, std::max<Index>(1, array.shape[i]));
  return stride;
}

Index lengths_in(const Shape& chunk, const Position& at) {
  return chunk[at.index] / std::gcd(chunk[at.index], at.scale);
}

Index unit_of(const Program& program, const Step& step, DimId dim, const Cut& cut) {
  Index unit = 1;
  for (const Argument& argument : step.args) {
    if (argument.array() == nullptr || argument.array()->is_whole()) continue;
    const Array& array = program.arrays[argument.array()->id];
    const auto vector_width = static_cast<Index>(argument.parameter.vector_width(array.type));
    const auto at = vector_width > 1 ? position_of(array, dim, cut) : std::nullopt;
    if (at)
      unit =
          std::lcm(unit, vector_width / std::gcd(vector_width, stride_of(array, at->index) % vector_width * at->scale));
  }
  return unit;
}

}  // namespace

std::vector<AxisRules> axis_rules(const Program& program, const std::vector<Group>& groups, const Cut& cut) {
  std::vector<std::pair<std::pair<bool, Index>, AxisRules>> ranked;
  for (const DimId dim : cut.dims) {
    AxisRules rules;
    rules.dim = dim;
    rules.size = program.dims[dim].size;
    bool is_kept = true;
    Index stride = INT64_MAX;  // A dim that no array has is free to cut.
    std::size_t largest = 0;
    std::multimap<std::size_t, Index, std::greater<>> chunks;
    Index least_grain = 1;
    std::vector<std::pair<std::size_t, Index>> strides;
    for (const Group& group : groups) {
      for (const auto& [array, width] : stale_widths(program, group.steps, dim))
        rules.halo = std::max(rules.halo, width);
      for (const StepId id : group.steps) {
        const Step& step = program.steps[id];
        rules.unit = std::lcm(rules.unit, unit_of(program, step, dim, cut));
        if (step.grain.contains(dim)) least_grain = std::max(least_grain, step.grain.at(dim));
        for (const ArrayId array_id : step.tiled) {
          const Array& array = program.arrays[array_id];
          const auto at = position_of(array, dim, cut);
          is_kept = is_kept && (at || !step.reduce.contains(array_id));
          if (!at) continue;
          const bool is_of_blocks = program.dims[dim].kind == Dim::Kind::kHidden;
          strides.emplace_back(array.bytes(),
                               capped_product(stride_of(array, at->index), is_of_blocks ? at->scale : 1));
          if (array.bytes() > largest) {
            largest = array.bytes();
            stride = stride_of(array, at->index);
          }
          if (array.stored && !array.stored->chunk.empty() && !group.left.contains(array_id))
            chunks.emplace(array.bytes(), lengths_in(array.stored->chunk, *at));
          if (!array.chunk.empty() && (step.as<Copy>() != nullptr || !array.is_recut))
            chunks.emplace(array.bytes(), lengths_in(array.chunk, *at));
        }
      }
    }
    rules.least = least_grain;
    for (const auto& entry : chunks) rules.chunks.insert(entry.second);
    // The chunks of the largest array, and of the others as far as that keeps tiles small.
    for (const auto& [bytes, length] : chunks) {
      if (const Index both = std::lcm(rules.grain, length);
          bytes == chunks.begin()->first ? both <= 4 * std::max(rules.grain, length) : both <= 4 * rules.grain)
        rules.grain = both;
    }
    // A row shorter than a page makes every read and write a system call of its own.
    for (const auto& [bytes, elements] : strides) {
      if (chunks.empty() && bytes >= largest / 8) least_grain = std::max(least_grain, ceil_div(1024, elements));
    }
    rules.grain = round_up(least_grain, rules.grain);
    rules.grain = std::lcm(rules.grain, rules.unit);
    rules.halo = round_up(rules.halo, rules.unit);
    // A pass that copies is there to meet a file in whole chunks, where the user's tile may not.
    const auto fixed = program.tile.find(dim);
    const bool is_copy = program.steps[groups[0].steps[0]].as<Copy>() != nullptr;
    if (fixed != program.tile.end() && !(is_copy && !chunks.empty() && fixed->second.value % rules.grain != 0)) {
      rules.fixed = std::min(fixed->second.value, rules.size);
      if (*rules.fixed < rules.size && *rules.fixed % rules.unit != 0) {
        refuse(fixed->second.place,
               "a tile's length along '{}' must be a multiple of {}, because a kernel takes several elements at a time",
               program.dims[dim].shown_name(), rules.unit);
      }
    }
    ranked.push_back({{is_kept, stride}, rules});
  }
  std::stable_sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) { return a.first > b.first; });
  std::vector<AxisRules> all;
  all.reserve(ranked.size());
  for (const auto& entry : ranked) all.push_back(entry.second);
  return all;
}

Tiling make_tiling(const Program& program, const Cut& cut, const std::vector<AxisRules>& rules, const Shape& lengths) {
  Tiling tiling;
  for (std::size_t i = 0; i < rules.size(); ++i) {
    if (lengths[i] >= rules[i].size) continue;
    tiling.axes.push_back({rules[i].dim, lengths[i], rules[i].halo});
    std::copy_if(cut.followers.begin(), cut.followers.end(), std::back_inserter(tiling.followers),
                 [&](const Follower& follower) { return follower.leader == rules[i].dim; });
  }
  return tiling_along(program, std::move(tiling.axes), std::move(tiling.followers));
}

}  // namespace ferry::detail
