// The node has the operand x, the dim in `dims`, the distance in `offsets`, and a `boundary`.
#include "ops/algorithms/shift.hpp"

#include "ops/algorithms/views.hpp"

namespace ferry::detail::ops {
namespace {

// The shortest distance that gives the same.
Index shortest(Index distance, Index size, Boundary boundary) {
  if (size <= 1) return 0;
  if (boundary == Boundary::kEdge) return std::clamp(distance, 1 - size, size - 1);
  const Index period = boundary == Boundary::kWrap ? size : (2 * size) - (boundary == Boundary::kReflect ? 2 : 0);
  distance %= period;
  return distance > period / 2 ? distance - period : distance < -period / 2 ? distance + period : distance;
}

// Only loads are shifted. Anything else is stored first, and not computed again for each neighbour.
Term shifted_load(const Site& site) {
  Term load = site.graph[site.lowering.materialised(site.operands[0])];
  const auto axis = std::ranges::find(load.along, site.attributes.dims[0]) - load.along.begin();
  load.shifts.push_back({static_cast<std::size_t>(axis), site.attributes.offsets[0], site.attributes.boundary});
  return load;
}

bool wraps(const Site& site) { return site.attributes.boundary == Boundary::kWrap; }

// A halo is read and computed again by each neighbour, and a tile should be many times as long.
TileNeeds needs_of_halo(const Site& site) {
  const Term load = shifted_load(site);
  Shape window(load.along.size(), 1);
  for (const Shift& shift : load.shifts)
    window[shift.axis] += shift.boundary == Boundary::kWrap ? 0 : 2 * std::abs(shift.distance);
  window.push_back(static_cast<Index>(size_of(load.type)));
  return {.window_bytes = static_cast<std::size_t>(volume(window))};
}

// The elements of the shifted axis and of all faster ones.
Index slab_of(const Site& site) {
  const Term load = shifted_load(site);
  const Shape& shape = site.graph.program().arrays[load.array].shape;
  return volume({shape.begin() + static_cast<Index>(load.shifts.back().axis), shape.end()});
}

Terms shift_in_kernel(const Site& site) { return {site.graph.add(shifted_load(site))}; }

// The load reads a view of its array that is shifted already: along an axis that wraps, or else along all.
Terms shift_by_view(const Site& site) {
  Term load = shifted_load(site);
  const auto is_moved = [&, axis = load.shifts.back().axis](const Shift& shift) {
    return !wraps(site) || shift.axis == axis;
  };
  for (const Shift& shift : load.shifts) {
    const DimId dim = site.graph.program().arrays[load.array].dims[shift.axis];
    if (is_moved(shift))
      load.array = strided_view(site.lowering, load.array, dim, {shift.distance, 1, {dim}}, shift.boundary);
  }
  std::erase_if(load.shifts, is_moved);
  return {site.graph.add(load)};
}

Work work_in_tile(const Site& site) { return {.cached_bytes = site.bytes_of(site.operands[0])}; }

const HeavyPrimitive& shift_primitive() {
  static const HeavyPrimitive primitive{
      .name = "shift",
      .implementations =
          {{.name = "a halo",
            .suits = [](const Site& site) { return !wraps(site); },
            .needs = needs_of_halo,
            .work = work_in_tile,
            .lower = shift_in_kernel},
           {.name = "wrapping within a tile",
            .suits = [](const Site& site) { return wraps(site) && (!has_views(site) || slab_of(site) <= kSmallSlab); },
            .needs = [](const Site& site) { return TileNeeds{.elements = slab_of(site)}; },
            .work = work_in_tile,
            .lower = shift_in_kernel},
           {.name = "a view",
            .suits = has_views,
            .work = [](const Site& site) { return site.spill(site.bytes_of(site.operands[0])); },
            .lower = shift_by_view}},
      .only_moves_elements = true};
  return primitive;
}

}  // namespace

TermId shift_node(Graph& graph, TermId x, DimId dim, Index distance, Boundary boundary) {
  distance = shortest(distance, graph.size_of({dim}), boundary);
  if (distance == 0) return x;
  return graph.add_node({&shift_primitive(),
                         {x},
                         {.dims = {dim}, .offsets = {distance}, .boundary = boundary},
                         {{graph[x].type, graph[x].dims}}})[0];
}

}  // namespace ferry::detail::ops
