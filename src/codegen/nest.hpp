// A fusion as a nest of loops: what the code for both devices is made from.
#pragma once

#include <functional>

#include "codegen/fusion.hpp"
#include "program/kernel_text.hpp"

namespace ferry::detail::codegen {

/// In generated code, loop number `a` has the length `n{a}` and the counter `i{a}`.
class Nest {
 public:
  /// An array as the loops see it.
  struct Indexing {
    std::string pointer;
    std::string element;             ///< Its type in memory.
    std::vector<std::size_t> loops;  ///< Slowest first.
    std::vector<Shift> shifts;       ///< With loops for their axes.
    std::string picked;              ///< The position, if values say where it is. It then has no `loops`.
    std::size_t element_bytes = 0;   ///< Of a load.
  };
  struct Output {
    Indexing access;
    Strings values;       ///< One, unless the reducer takes more.
    std::string reducer;  ///< Empty for a store.

    [[nodiscard]] std::string value() const { return join(values); }
  };

  /// Gives an element of a load that the loop holds already, or nothing for one that comes from memory.
  using Fetch = std::function<std::optional<std::string>(std::size_t, const Indexing&)>;

  Nest(const Lowering& lowering, const Schedule& schedule, const Fusion& fusion);

  /// Neighbouring dims that every array treats alike are one loop. There is always at least one.
  std::vector<Dims> loops;
  Dims space;
  Dims split;  ///< Those of them along which it can be cut.
  KernelParameters parameters;
  std::string definitions;                ///< Of the reducers and primitives that the kernels' headers lack.
  std::map<std::size_t, Indexing> loads;  ///< By their places in `terms`.
  std::vector<Output> outputs;
  /// Of a reduction by groups, whose totals have `groups` positions along their dim.
  struct Grouping {
    std::string label;
    std::vector<std::size_t> kept;  ///< The loops that the totals have too.
    Index kept_size = 1;            ///< Of the whole arrays.
    Index count = 0;
    bool is_counting = true;  ///< Whether all totals are sums of 64-bit integers.
  };
  std::optional<Grouping> grouping;

  /// All that its kernel depends on. It is much quicker to make than the kernel, which the rounds of a loop share.
  [[nodiscard]] std::string signature() const;

  [[nodiscard]] std::vector<std::size_t> all_loops() const;
  [[nodiscard]] std::size_t inner() const { return loops.size() - 1; }
  /// In the order in which the kernel computes them.
  [[nodiscard]] const Terms& terms() const { return terms_; }
  [[nodiscard]] std::size_t term_count() const { return terms_.size(); }
  [[nodiscard]] const Output* first_reduction() const;
  /// How far shifts reach along a loop.
  [[nodiscard]] Index reach(std::size_t loop) const;
  /// How the kernel spells the distance of one of its shifts, or the reach along its inner loop.
  [[nodiscard]] std::string distance_text(Index distance) const;
  /// The loop along which some array that the inner loop crosses is contiguous.
  [[nodiscard]] std::optional<std::size_t> transposed_loop() const;

  /// The element's position at the counters. Unless `clamp_inner`, no shift along the inner loop meets an edge.
  [[nodiscard]] std::string position(const Indexing& access, bool clamp_inner = true) const;
  /// Statements that compute the outputs' values at the counters.
  [[nodiscard]] std::string body(const Fetch& fetch = {}, bool clamp_inner = true) const;
  /// Statements that write those that are stores.
  [[nodiscard]] std::string stores() const;
  /// `format` for each total by groups, with its number `i`, its reducer `R`, its `value`, and the `total` of `label`.
  [[nodiscard]] std::string for_each_output(std::string_view format) const;

 private:
  void order_terms(const LoopFacts& facts, const Terms& values);
  void form_loops(const Fusion& fusion);
  [[nodiscard]] std::size_t loop_of(DimId dim) const;
  [[nodiscard]] std::size_t place_of(TermId id) const;
  [[nodiscard]] std::vector<Follower> followers() const;
  [[nodiscard]] Indexing access_of(ArrayId array, const std::vector<std::optional<DimId>>& along,
                                   const std::string& element);
  [[nodiscard]] std::string picked_position(
      const std::vector<std::optional<DimId>>& along,
      const std::map<std::size_t, std::pair<std::string, std::string>>& picks) const;
  /// The parameter that has it.
  std::string length_of_whole(DimId dim);
  void define(std::string_view text);
  void add_output(const Store& store);
  void add_load(TermId id);
  void add_distance(Index distance);
  void add_parameters();

  const Graph& graph_;
  Terms terms_;
  std::unordered_map<TermId, std::size_t> places_;
  const Schedule& schedule_;
  /// In the order of their pointers' numbers, with their elements' types.
  std::vector<std::pair<ArrayId, std::string>> arrays_;
  std::map<ArrayId, const Reducer*> written_;
  Dims whole_dims_;
  Shape far_distances_;  // In the order of their parameters' numbers.
};

GeneratedKernel generate_for_cpu(const Nest& nest);
GeneratedKernel generate_for_gpu(const Nest& nest);
/// The part of that for a nest with a grouping.
GeneratedKernel generate_groups_for_gpu(const Nest& nest);

/// The threads of a generated kernel's block.
inline constexpr Index kBlock = 256;

// For a GPU's threads, which count through several loops at once.
/// The product of the loops' lengths.
std::string length_of(const std::vector<std::size_t>& loops);
/// Declares the loops' counters, for their element number `flat`.
std::string counters(const std::vector<std::size_t>& loops, std::string flat);

}  // namespace ferry::detail::codegen
