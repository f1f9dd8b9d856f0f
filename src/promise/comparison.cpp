#include "promise/comparison.hpp"

#include "promise/compare.hpp"

namespace ferry::detail {
namespace {

/// How many times its mean rounding error an element may be out by.
constexpr double kRoundingSpread = 64;
/// How much more than that a running sum may be out by.
constexpr double kRunningSumSpread = 100;
/// Fewer integers that are off by one could vanish with another halo by chance.
constexpr Index kTellingFlips = 12;

// An array that the step may write counts if it has been given contents.
bool is_input_of(const Step& step, const Array& array, ArrayId id) {
  return !step.writes.contains(id) || (!step.reduce.contains(id) && (array.stored || array.copy_of));
}

}  // namespace

Comparison::Comparison(const PassStart& start, StepId id, DimId dim, Index unit, Sample sample)
    : start_(start),
      program_(start.loaded.program()),
      step_(program_.steps[id]),
      dim_(dim),
      unit_(unit),
      halo_(step_.halo.contains(dim) ? round_up(step_.halo.at(dim), unit) : 0),
      cuts_(std::move(sample.cuts)),
      excerpt_(start, id, std::move(sample.region)) {
  // A step may compute in the narrowest floats that it has.
  for (const ArrayId written : step_.writes) {
    const bool is_sum = step_.reduce.contains(written) && !step_.reduce.at(written)->is_exact;
    double& tolerance = tolerances_[written] = 1e-10;
    for (const ArrayId array : step_.tiled)
      tolerance = std::max(tolerance, usual_tolerance(program_.arrays[array].type, is_sum));
  }
  const Tiling along{{}, {{dim}}, start.cut.followers};
  for (const auto& [array, data] : excerpt_.before()) {
    if (along.axes_of(program_.arrays[array]) == 0 || step_.reduce.contains(array)) continue;
    if (sample.takes_more_cuts && !varies(array, data, excerpt_.region())) cut_where_it_changes(array, data);
    const bool is_varied = varies(array, data, excerpt_.region());
    inputs_ += is_varied || is_input_of(step_, program_.arrays[array], array) ? 1 : 0;
    varied_inputs_ += is_varied ? 1 : 0;
  }
}

std::vector<std::byte> Comparison::layer_of(ArrayId id, const std::vector<std::byte>& data, const Box& region,
                                            Index at) const {
  const Array& array = program_.arrays[id];
  Box layer = region;
  layer.start[dim_] = at;
  layer.size[dim_] = 1;
  for (const Follower& f : start_.cut.followers) {
    if (f.leader != dim_) continue;
    layer.start[f.dim] = at * f.scale;
    layer.size[f.dim] = 1;
  }
  const Box box = array.box_in(layer);
  std::vector<std::byte> values(box.count() * size_of(array.type));
  copy_overlap(values.data(), box, data.data(), array.box_in(region), size_of(array.type));
  return values;
}

bool Comparison::varies(ArrayId id, const std::vector<std::byte>& data, const Box& region) const {
  const DType type = program_.arrays[id].type;
  return std::ranges::any_of(cuts_, [&](Index cut) {
    return cut > region.start[dim_] && cut < region.start[dim_] + region.size[dim_] &&
           differs(type, layer_of(id, data, region, cut - 1), layer_of(id, data, region, cut),
                   4 * usual_tolerance(type, false));
  });
}

// Also a halo away from there, which is where one that is too small shows.
void Comparison::cut_where_it_changes(ArrayId id, const std::vector<std::byte>& data) {
  const Box& region = excerpt_.region();
  const std::size_t width = size_of(program_.arrays[id].type);
  if (data.empty() || std::equal(data.begin() + static_cast<Index>(width), data.end(), data.begin())) return;
  const Index first = region.start[dim_];
  const Index end = first + region.size[dim_];
  const std::vector<std::byte> usual = layer_of(id, data, region, first);
  Index at = first + 1;
  while (at < end && layer_of(id, data, region, at) == usual) ++at;
  if (at == end) return;
  for (const Index near : {at - halo_, at, at + halo_, at + halo_ + 1}) {
    if (const Index cut = near / unit_ * unit_; cut > first && cut < end) cuts_.insert(cut);
  }
}

std::vector<Excerpt::Piece> Comparison::pieces_with(Index halo) const {
  const Box& region = excerpt_.region();
  const Index end = region.start[dim_] + region.size[dim_];
  const auto between = [&](Index from, Index to) {
    Box part = region;
    part.start[dim_] = std::max(from, region.start[dim_]);
    part.size[dim_] = std::min(to, end) - part.start[dim_];
    return start_.followed(part);
  };
  std::vector<Excerpt::Piece> pieces;
  Index from = region.start[dim_];
  for (auto cut = cuts_.begin(); from < end;) {
    const Index to = cut == cuts_.end() ? end : *cut++;
    pieces.push_back({between(from, to), between(from - halo, to + halo)});
    from = to;
  }
  return pieces;
}

Box Comparison::inner_region(Index halo) const {
  std::map<DimId, Index> halos = step_.halo;
  halos[dim_] = halo;
  Box inner = excerpt_.region();
  for (const auto& [dim, width] : halos) {
    const bool is_padded = program_.dims[dim].kind == Dim::Kind::kHidden;  // By `wrap`.
    Index end = inner.start[dim] + inner.size[dim];
    if (is_padded || end < program_.dims[dim].size) end -= width;
    if (is_padded || inner.start[dim] > 0) inner.start[dim] += width;
    inner.size[dim] = std::max<Index>(0, end - inner.start[dim]);
  }
  return start_.followed(inner);
}

// A library's filter of integers may compute in floats, in an order that depends on where the tile starts.
Index Comparison::flips_of(ArrayId id, const std::vector<std::byte>& a, const std::vector<std::byte>& b) const {
  return step_.is_kernel() || step_.reduce.contains(id) ? 0 : count_off_by_one(program_.arrays[id].type, a, b);
}

std::optional<std::string> Comparison::difference_of(const Arrays& a, const Arrays& b, const Box& region) const {
  for (const auto& [id, data] : a) {
    const Array& array = program_.arrays[id];
    auto change = difference(array, data, b.at(id), tolerances_.at(id), array.box_in(region));
    const Index flips = change ? flips_of(id, data, b.at(id)) : 0;
    if (change && (flips == 0 || flips >= kTellingFlips)) return change;
  }
  return std::nullopt;
}

// Whatever its arrays' types, a step may compute in `float32`. And `offset * dx + i * dx` rounds alike in a whole tile.
bool Comparison::may_be_rounding(ArrayId id, const std::vector<std::byte>& a, const std::vector<std::byte>& b) const {
  const DType type = program_.arrays[id].type;
  const double widest = std::max(kRunningSumSpread * tolerances_.at(id), usual_tolerance(DType::kFloat32, false));
  const std::string offset = program_.dims[dim_].name + ".offset";
  const bool has_offset = std::ranges::any_of(
      step_.spec()->args.value, [&](const Expr& arg) { return arg.source.find(offset) != std::string::npos; });
  return !differs(type, a, b, has_offset ? widest : tolerances_.at(id)) || flips_of(id, a, b) > 0 ||
         is_like_noise(type, a, b, widest);
}

std::optional<std::string> Comparison::change() {
  const auto found = change_with(halo_);
  may_be_rounding_ = found && found->may_be_rounding;
  return found ? std::optional(found->text) : std::nullopt;
}

std::optional<Comparison::Change> Comparison::change_with(Index halo) {
  const Box inner = inner_region(halo);
  const std::vector<Excerpt::Piece> whole{{excerpt_.region(), excerpt_.region()}};
  const std::vector<Excerpt::Piece> pieces = pieces_with(halo);
  const Arrays uncut = excerpt_.run(whole, inner);
  const Arrays cut = excerpt_.run(pieces, inner);
  auto change = difference_of(uncut, cut, inner);
  if (change && !std::exchange(is_calibrated_, true)) {
    if (difference_of(uncut, excerpt_.run(whole, inner), inner) ||
        difference_of(cut, excerpt_.run(pieces, inner), inner))
      throw Unrepeatable();
    // Where terms cancel, rounding is large beside the result. Inputs that are rounded otherwise show how large.
    for (const auto& [id, data] : excerpt_.run(whole, inner, true)) {
      const double rounding = mean_difference(program_.arrays[id].type, uncut.at(id), data);
      tolerances_[id] = std::max(tolerances_[id], kRoundingSpread * rounding);
    }
    change = difference_of(uncut, cut, inner);
  }
  if (change) {
    return Change{*change, step_.reduce.empty() && std::ranges::all_of(uncut, [&](const auto& entry) {
                             const auto& [id, data] = entry;
                             return may_be_rounding(id, data, cut.at(id));
                           })};
  }
  has_varied_result_ = std::ranges::any_of(uncut, [&](const auto& entry) {
    const auto& [id, data] = entry;
    if (!step_.reduce.contains(id)) return varies(id, data, inner);
    const DType type = program_.arrays[id].type;
    std::vector<std::byte> nothing(data.size());
    fill_elements(nothing.data(), data.size() / size_of(type), step_.reduce.at(id)->identity(type), size_of(type));
    return data != nothing;
  });
  return std::nullopt;
}

Comparison::Evidence Comparison::evidence() const {
  if (!has_varied_result_ || has_uniform_inputs()) return Evidence::kNone;
  return varied_inputs_ == inputs_ ? Evidence::kFull : Evidence::kSome;
}

std::optional<Index> Comparison::halo_needed() {
  if (!step_.reduce.empty()) return std::nullopt;
  // The halos at the ends of a part of the dim are not compared, and must leave most of it.
  const Index length = excerpt_.region().size[dim_];
  const Index widest = length == program_.dims[dim_].size && step_.spec()->wrap.empty() ? (length - 1) / 3 : length / 6;
  return narrowest_halo(halo_, widest, [&](Index halo) {
    const auto left = change_with(round_up(halo, unit_));
    return !left || (left->may_be_rounding && !may_be_rounding_);
  });
}

}  // namespace ferry::detail
