// What a loop that computes a lowered term would be like. Each fact follows from those of the term's operands, so none
// needs a walk along a chain.
#pragma once

#include <array>

#include "program/graph.hpp"

namespace ferry::detail {

/// Of a generated kernel.
struct KernelSize {
  /// Compilers take more than linear time, and a median of 7 by 7 has about a quarter of this.
  static constexpr std::size_t kMostTerms = 8192;
  /// Of 8 bytes. Before CUDA 12.1 all have 4 KiB, of which the loops' lengths need a little.
  static constexpr std::size_t kMostParameters = 448;

  std::size_t terms = 0;
  std::size_t parameters = 0;

  friend KernelSize operator+(KernelSize a, KernelSize b) { return {a.terms + b.terms, a.parameters + b.parameters}; }
  [[nodiscard]] bool is_too_large() const { return terms > kMostTerms || parameters > kMostParameters; }
  /// Sizes are added up as if nothing were shared, and counted again when that is too large. A kernel is closed once
  /// it is half full by that count, so counting is rare.
  [[nodiscard]] bool is_half_full() const { return (*this + *this).is_too_large(); }
};

/// A stencil's distances are written into its kernel, where the compiler folds them into addresses. One that is longer
/// than any stencil's, such as a lag or half a dim, is a parameter, so that the kernel serves every distance.
constexpr bool is_far(Index distance) { return distance > 48 || distance < -48; }

class LoopFacts {
 public:
  /// So many passes' results within one term make a chain long.
  static constexpr std::size_t kMostLevels = 6;

  struct Facts {
    std::size_t order = 0;  ///< In which it was lowered, from 1.
    KernelSize size;        ///< At most.
    int depth = 0;
    bool has_shift = false;
    bool is_cheap = true;  ///< It reads no array, and has no expensive function.
    Dims uncut;            ///< Those of which a kernel must see everything.
    /// The load of the largest array within it, with its number of dims and elements.
    std::optional<TermId> largest_load;
    std::pair<std::size_t, Index> largest_size;
    /// An array's level is the length of the longest chain of tasks behind it. These are some of those that it reads.
    std::array<int, kMostLevels> levels{};
    std::size_t level_count = 0;
  };

  explicit LoopFacts(const Graph& graph) : graph_(graph) {}

  /// Its operands must have been added. `level` is that of a load's array.
  void add(TermId id, KernelSize of_operands, int level);
  [[nodiscard]] const Facts& operator[](TermId id) const { return facts_[places_[id]]; }

  /// The terms' dims, in the order of the largest array that they read.
  [[nodiscard]] Dims natural_order(const Terms& ids) const;
  [[nodiscard]] Dims uncut(const Terms& ids) const;
  /// As if the terms shared nothing.
  [[nodiscard]] KernelSize size_bound(const Terms& ids) const;
  [[nodiscard]] KernelSize exact_size(const Terms& ids) const;
  [[nodiscard]] bool has_more_terms_than(TermId id, std::size_t count) const;
  [[nodiscard]] bool is_expensive(TermId id) const;

 private:
  [[nodiscard]] Dims layout_of(const Term& load) const;
  [[nodiscard]] bool has_larger_load(const Facts& a, const Facts& b) const;

  const Graph& graph_;
  std::vector<std::size_t> places_;  // In `facts_`, for each term.
  std::deque<Facts> facts_;
};

}  // namespace ferry::detail
