// The ways to do a heavy operation, and the choice among them.
#pragma once

#include "cost/nominal.hpp"
#include "cost/work.hpp"
#include "program/graph.hpp"

namespace ferry::detail {

class Lowering;

/// A node, and the machine that it is being lowered for.
struct Site {
  Lowering& lowering;
  Graph& graph;
  const NominalMachine& machine;
  const HeavyNode& node;
  const Terms& operands = node.operands;
  const NodeAttributes& attributes = node.attributes;

  /// The elements of a term, and their bytes.
  [[nodiscard]] double elements_of(TermId id) const { return static_cast<double>(graph.size_of(graph[id].dims)); }
  [[nodiscard]] double bytes_of(TermId id) const {
    return elements_of(id) * static_cast<double>(size_of(graph[id].type));
  }
  /// The work of kernels that read and write so many bytes, tile by tile.
  [[nodiscard]] Work sweep(double bytes) const;
  /// That of bringing so many bytes from storage to the device, in a later pass.
  [[nodiscard]] Work fetch(double bytes) const;
  /// That of taking them there first, and then fetching them.
  [[nodiscard]] Work spill(double bytes) const;
};

enum class Devices { kAny, kCpu, kGpu };

/// The least that one tile must hold.
struct TileNeeds {
  Index elements = 0;               ///< Of an array, which it must see together: a line to sort, say.
  std::size_t window_bytes = 0;     ///< An element with all of its halo.
  std::size_t workspace_bytes = 0;  ///< Beside its arrays.
};

/// One way to do a heavy primitive. Only `lower` is required.
struct Implementation {
  std::string_view name;  ///< For `ferry check --verbose`.
  Devices devices = Devices::kAny;
  /// Whether it is meant for the node's shapes and types.
  bool (*suits)(const Site&) = nullptr;
  TileNeeds (*needs)(const Site&) = nullptr;
  /// For the whole node. It is only compared with that of the primitive's other implementations.
  Work (*work)(const Site&) = nullptr;
  /// Gives a term for each result. It may add steps, and use any other operation, whose nodes are lowered in turn.
  Terms (*lower)(const Site&) = nullptr;
};

struct HeavyPrimitive {
  std::string_view name;
  /// If no candidate fits, the last is taken, and the planner says what a tile of it would need.
  std::vector<Implementation> implementations;
  /// Whether each element of its results is one of its first operand's.
  bool only_moves_elements = false;
  /// Bounds on all its results, given those that are known of its operands. Where it gives none, or is absent, a
  /// conversion of a result may have to be checked while the job runs.
  std::optional<Bounds> (*bounds)(const Graph&, const HeavyNode&, std::span<const std::optional<Bounds>>) = nullptr;
};

/// Takes the candidates for the device and the shapes, then those that fit the memory, and then the quickest.
const Implementation& choose_implementation(const Site& site);

}  // namespace ferry::detail
