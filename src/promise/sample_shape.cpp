#include "promise/sample_shape.hpp"

#include <bit>
#include <numeric>

#include "io/source.hpp"
#include "program/call.hpp"

namespace ferry::detail {
namespace {

constexpr Index kSmallElements = Index{1} << 16U;
constexpr Index kLongElements = Index{1} << 20U;
constexpr Index kMostPieces = 16;
/// A tile that is this long has room for a sample's pieces.
constexpr Index kLongTile = 64;
/// The smallest sample may go beyond the memory by as much as a process needs anyway.
constexpr std::size_t kNegligibleBytes = std::size_t{64} << 20U;
constexpr std::size_t kMostBytesSearched = std::size_t{64} << 20U;

// At most `wanted`. It is a multiple of the powers of two that all tiles are multiples of, since a kernel may count on
// that, and otherwise unlikely to match a period of the kernel or of the data.
Index awkward_length(Index wanted, Index common) {
  const Index power = std::gcd(common, static_cast<Index>(std::bit_floor(static_cast<std::size_t>(wanted))));
  Index factor = wanted / power;
  while (std::gcd(factor, 6) > 1) --factor;
  return power * factor;
}

}  // namespace

SampleShapes::SampleShapes(const PassStart& start, StepId id, DimId dim)
    : start_(start),
      program_(start.loaded.program()),
      id_(id),
      step_(program_.steps[id]),
      dim_(dim),
      halo_(step_.halo.contains(dim) ? step_.halo.at(dim) : 0),
      reach_(start.reach),
      tile_(program_.box_of(start.pass.tiling.largest_region(Extent::kCore)).size),
      units_(tile_.size(), 1) {
  Group group;
  group.steps = start.pass.steps;
  for (const AxisRules& axis : axis_rules(program_, {group}, start.cut)) units_[axis.dim] = axis.unit;
  if (step_.is_kernel() && program_.tile.contains(dim) && tile_[dim] < reach_[dim]) stay_within_a_fixed_tile();
}

// A launch that does not grow with the tile may cover no more than the job's own length. If the kernel is not even
// told the length, it covers no less.
void SampleShapes::stay_within_a_fixed_tile() {
  const auto call_for = [&](Index length) {
    Box region = Box::whole(tile_);
    region.size[dim_] = length;
    return evaluate_call(program_, step_, start_.followed(region), nullptr);
  };
  const Call own = call_for(tile_[dim_]);
  try {
    const Call longer = call_for(std::min(reach_[dim_], 2 * tile_[dim_]));
    if (longer.launch.extent != own.launch.extent) return;
    const bool is_told = !std::ranges::equal(own.values, longer.values, {}, &Element::bytes, &Element::bytes) ||
                         longer.launch.block != own.launch.block;
    reach_[dim_] = is_told ? tile_[dim_] : 0;
  } catch (const Error&) {
    reach_[dim_] = tile_[dim_];
  }
}

Index SampleShapes::layer_elements(const Shape& lengths) const {
  Box region = Box::whole(lengths);
  region.size[dim_] = 1;
  region = start_.followed(region);
  const Tiling along{{}, {{dim_}}, start_.cut.followers};
  Index most = 1;
  for (const ArrayId id : step_.tiled) {
    if (along.axes_of(program_.arrays[id]) > 0) most = std::max(most, volume(program_.arrays[id].box_in(region).size));
  }
  return most;
}

Index SampleShapes::least_pieces(const Shape& lengths) const {
  return std::clamp<Index>(ceil_div(64, layer_elements(lengths)), 3, kMostPieces);
}

bool SampleShapes::halve_across(Shape& lengths, Index shortest, bool keeps_fixed) const {
  std::optional<DimId> best;
  const auto half = [&](DimId dim) { return round_up(ceil_div(lengths[dim], 2), std::lcm(shortest, units_[dim])); };
  for (const DimId dim : start_.cut.dims) {
    const Index halo = step_.halo.contains(dim) ? step_.halo.at(dim) : 0;
    if (dim != dim_ && half(dim) < lengths[dim] && half(dim) > 4 * halo &&
        !(keeps_fixed && program_.tile.contains(dim)) && (!best || lengths[dim] > lengths[*best]))
      best = dim;
  }
  if (best) lengths[*best] = half(*best);
  return best.has_value();
}

// Whole blocks of threads fit them, as they may fit every tile of the job.
Shape SampleShapes::narrow_lengths() const {
  Shape lengths = tile_;
  while (layer_elements(lengths) * kLongTile > kSmallElements && halve_across(lengths, 32, true)) {
  }
  return lengths;
}

std::optional<SampleShape> SampleShapes::fitted(SampleShape shape, std::size_t room) const {
  const Index shortest = (2 * halo_) + 2;
  shape.piece = round_up(shape.piece < reach_[dim_] ? shape.piece : reach_[dim_] / 2, unit());
  shape.pieces =
      std::min(std::max(shape.pieces, ceil_div(6 * halo_, shape.piece)), ceil_div(reach_[dim_], shape.piece));
  while (true) {
    const std::size_t bytes = Excerpt::bytes_for(start_, id_, place(shape, 0, 0).region);
    if (bytes <= room) return shape;
    if (halve_across(shape.lengths, 32, true)) continue;
    const Index half = round_up(shape.piece / 2, unit());
    if (shape.pieces > 3 && (shape.pieces - 1) * shape.piece >= shortest) {
      --shape.pieces;
    } else if (half < shape.piece && half * shape.pieces >= shortest) {
      shape.piece = half;
    } else if (!halve_across(shape.lengths, 1, false)) {
      if (shape.pieces < 3 || 2 * shape.piece < shortest)
        return bytes <= kNegligibleBytes ? std::optional(shape) : std::nullopt;
      shape.pieces = 2;
    }
  }
}

// Halos are not compared, so this leaves one layer on each side of one cut, and one index along the other dims.
SampleShape SampleShapes::smallest() const {
  SampleShape shape{round_up(std::max<Index>(1, std::min(halo_ + 1, reach_[dim_] / 2)), unit()), 2, tile_};
  for (const DimId dim : start_.cut.dims) {
    const Index halo = step_.halo.contains(dim) ? step_.halo.at(dim) : 0;
    if (dim != dim_) shape.lengths[dim] = std::min(tile_[dim], round_up((2 * halo) + 1, units_[dim]));
  }
  return shape;
}

std::size_t SampleShapes::least_bytes() const {
  return Excerpt::bytes_for(start_, id_, place(smallest(), 0, 0).region);
}

std::optional<SampleShape> SampleShapes::small() const {
  const Shape lengths = narrow_lengths();
  const Index tile = tile_[dim_];
  const Index pieces = least_pieces(lengths);
  Index longest =
      std::min({kSmallElements / layer_elements(lengths), std::max<Index>(reach_[dim_] / 16, 1024), reach_[dim_]});
  if (tile >= kLongTile) longest = std::min(longest, tile);
  const Index wanted = std::max<Index>({longest / pieces, 2 * halo_, 1});
  const Index piece = tile <= wanted ? tile : awkward_length(wanted, std::gcd(tile, program_.dims[dim_].size));
  if (auto shape = fitted({piece, std::clamp(longest / piece, pieces, kMostPieces), lengths}, start_.free_bytes))
    return shape;
  const std::size_t beyond = least_bytes() - std::min(least_bytes(), start_.free_bytes);
  return beyond <= kNegligibleBytes ? std::optional(smallest()) : std::nullopt;
}

std::optional<SampleShape> SampleShapes::as_planned() const {
  const Index pieces = kLongElements / layer_elements(tile_) / tile_[dim_];
  return fitted({tile_[dim_], std::clamp<Index>(pieces, 3, kMostPieces), tile_}, start_.free_bytes);
}

std::optional<SampleShape> SampleShapes::long_one() const {
  const Shape lengths = narrow_lengths();
  const Index pieces = std::max<Index>(7, least_pieces(lengths));
  const Index length = std::min(reach_[dim_], std::max(kLongElements / layer_elements(lengths), kLongTile));
  return fitted({ceil_div(length, pieces) | 1, pieces, lengths}, std::max(start_.free_bytes, kNegligibleBytes));
}

Sample SampleShapes::place(const SampleShape& shape, double along, double across) const {
  return place(shape, [&](DimId dim, Index step, Index length) {
    const auto spare = static_cast<double>(std::max<Index>(0, reach_[dim] - length));
    const auto start = static_cast<Index>(spare * (dim == dim_ ? along : across));
    return dim == dim_ ? round_up(start, step) : start / step * step;
  });
}

Sample SampleShapes::place_around(const SampleShape& shape, const Shape& position) const {
  return place(shape, [&](DimId dim, Index step, Index length) {
    return std::max<Index>(0, position[dim] - (dim == dim_ ? 1 + ((length - step) / 2) : 0)) / step * step;
  });
}

Sample SampleShapes::place(const SampleShape& shape, const std::function<Index(DimId, Index, Index)>& start_of) const {
  Box region = program_.everything();
  for (const DimId dim : start_.cut.dims) {
    const Index step = dim == dim_ ? shape.piece : shape.lengths[dim];
    const Index length = dim == dim_ ? step * shape.pieces : step;
    if (step == 0) continue;
    region.start[dim] = start_of(dim, step, length);
    region.size[dim] = std::min(length, reach_[dim] - region.start[dim]);
  }
  Sample sample{start_.followed(region), {}};
  for (Index at = shape.piece; at < region.size[dim_]; at += shape.piece) sample.cuts.insert(region.start[dim_] + at);
  return sample;
}

// The plan's tiles suit the memory and the files' chunks.
std::optional<Shape> SampleShapes::variation_in(ArrayId id) const {
  const Array& array = program_.arrays[id];
  const Tiling& tiling = start_.pass.tiling;
  const std::size_t width = size_of(array.type);
  const auto axis = std::ranges::find(array.dims, dim_) - array.dims.begin();
  ChunkCache no_chunks(0);
  std::size_t searched = 0;
  for (Index tile = 0; tile < tiling.count() && searched < kMostBytesSearched; ++tile) {
    start_.cancel.throw_if_requested();
    Box region = program_.box_of(tiling.region(tile, Extent::kCore));
    ++region.size[dim_];
    region = intersect(region, Box::whole(reach_));
    const Box box = array.box_in(region);
    if (region.empty() || box.count() * width > start_.free_bytes / 3) break;
    const Bytes values(box.count() * width);
    start_.contents[id]->read(box, values.data(), {start_.thread_pool, no_chunks});
    searched += values.size();
    const Index layer = volume(Shape(box.size.begin() + axis + 1, box.size.end())) * static_cast<Index>(width);
    const Index block = layer * box.size[axis];
    for (const std::byte* first = values.data(); first != values.data() + values.size(); first += block) {
      if (std::equal(first + layer, first + block, first)) continue;
      const std::byte* other = std::mismatch(first + layer, first + block, first).first;
      const Shape found = position_in(box, (other - values.data()) / static_cast<Index>(width));
      for (std::size_t i = 0; i < found.size(); ++i) region.start[array.dims[i]] = found[i];
      return region.start;
    }
  }
  return std::nullopt;
}

std::optional<Shape> SampleShapes::find_variation() const {
  std::set<ArrayId> seen;
  for (const StepId id : start_.pass.steps) {
    const Step& step = program_.steps[id];
    for (const ArrayId array_id : step.tiled) {
      const Array& array = program_.arrays[array_id];
      const bool has_contents = !step.writes.contains(array_id) || array.stored || array.copy_of;
      if (!seen.insert(array_id).second || !has_contents || !array.has(dim_)) continue;
      if (auto position = variation_in(array_id)) return position;
    }
    if (id == id_) break;
  }
  return std::nullopt;
}

}  // namespace ferry::detail
