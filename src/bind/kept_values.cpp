#include "bind/kept_values.hpp"

#include <unordered_set>

#include "lower/implementation.hpp"

namespace ferry::detail {
namespace {

// A total that is this many times smaller than its operand costs next to nothing to keep.
constexpr Index kSmallTotal = 64;
// A gather that leaves out this much of its operand is cheaper to keep than to repeat.
constexpr Index kSparseGather = 4;
// A small window is elementwise work on shifted values. From so many operations on, it counts as heavy.
constexpr int kHeavyStencil = 8;
// A gather counts as so many of those, so that a chain of compresses is not gone through again for each new one.
constexpr int kGatherWork = 4;
// A total of no more bytes is kept even if no name holds it, in case a later formula spells it out again.
constexpr double kTinyBytes = 4096;

class KeptValueChooser {
 public:
  KeptValueChooser(Graph& graph, const std::map<TermId, ArrayId>& computed, const std::set<TermId>& stored_anyway)
      : graph_(graph), computed_(computed), stored_anyway_(stored_anyway) {}

  KeptValues choose(Terms wanted, const Terms& live) {
    const auto keep_if_tiny = [&](TermId id) {
      if (is_heavy(id) && bytes_of(id) <= kTinyBytes && !stored_anyway_.contains(id)) keep(id);
      return !is_heavy(id);
    };
    for_each_below({stored_anyway_.begin(), stored_anyway_.end()}, keep_if_tiny, false);
    for_each_below(live, [&](TermId id) {
      const bool is_small = is_heavy(id) && shrinks_by(id, kSmallTotal);
      if (is_small) wanted.push_back(id);
      return !is_small;
    });
    note_work_of_segment(wanted);

    // What later segments need by itself is kept in any case, and so costs nothing to make other values from.
    Terms shared;
    for_each_below(live, [&](TermId id) {
      if (!is_in_segment(id)) return true;
      is_heavy(id) ? keep(id) : shared.push_back(id);
      return false;
    });
    weigh(shared);
    for_each_below(shared, [&](TermId id) {
      if (weights_.at(id).is_best_stored) keep(id);
      return !weights_.at(id).is_best_stored && !is_heavy(id);
    });
    for (const auto& [id, array] : computed_) {
      if (bytes_of(id) <= kTinyBytes) held_.insert(id);
    }
    return {{to_store_.begin(), to_store_.end()}, std::move(held_)};
  }

 private:
  struct Weight {
    double bytes = 0;  // The least that must be stored for the term to need no heavy work again.
    bool is_best_stored = false;
    std::optional<int> stencil_work;  // The operations on shifted or gathered values, if it has any of those.
  };

  [[nodiscard]] bool is_result(TermId id) const { return graph_[id].form == Term::Form::kResult; }
  [[nodiscard]] const Terms& operands_of(TermId id) const {
    return is_result(id) ? graph_.node_of(id).operands : graph_[id].operands;
  }
  [[nodiscard]] double bytes_of(TermId id) const {
    return static_cast<double>(graph_.size_of(graph_[id].dims)) * static_cast<double>(size_of(graph_[id].type));
  }
  [[nodiscard]] bool shrinks_by(TermId id, Index factor) const {
    const Terms& operands = operands_of(id);
    return !operands.empty() && graph_.size_of(graph_[id].dims) <= graph_.size_of(graph_[operands[0]].dims) / factor;
  }
  [[nodiscard]] bool is_heavy(TermId id) const {
    return is_result(id) && (!graph_.node_of(id).primitive->only_moves_elements || shrinks_by(id, kSparseGather));
  }
  [[nodiscard]] bool is_in_segment(TermId id) const {
    return is_result(id) ? nodes_.contains(graph_[id].node) : terms_.contains(id);
  }

  // A result may have other names or another order for its dims. It is stored as its node gives it.
  TermId plain(TermId id) { return is_result(id) ? graph_.sibling(id, graph_[id].result) : id; }
  bool is_computed(TermId id) { return computed_.contains(id) || computed_.contains(plain(id)); }
  void keep(TermId id) { to_store_.insert(plain(id)); }

  // Visits the roots, and the operands of each for which `visit` gives true. It stops at what arrays hold.
  void for_each_below(Terms open, const std::function<bool(TermId)>& visit, bool is_for_later = true) {
    std::unordered_set<TermId> seen;
    while (!open.empty()) {
      const TermId id = open.back();
      open.pop_back();
      if (!seen.insert(id).second || (is_for_later && stored_anyway_.contains(id))) continue;
      if (is_computed(id)) {
        if (is_for_later) held_.insert(computed_.contains(id) ? id : plain(id));
      } else if (visit(id)) {
        open.insert(open.end(), operands_of(id).begin(), operands_of(id).end());
      }
    }
  }

  void note_work_of_segment(const Terms& wanted) {
    const auto note = [&](TermId id) {
      is_result(id) ? nodes_.insert(graph_[id].node) : terms_.insert(id);
      return true;
    };
    for_each_below(wanted, note, false);
  }

  // A value that is used twice is counted twice, which errs towards storing what is made from it.
  void weigh(const Terms& roots) {
    std::set<TermId> all;
    for_each_below(roots, [&](TermId id) {
      all.insert(id);
      return !is_heavy(id);
    });
    for (const TermId id : all) {
      Weight& weight = weights_[id];
      if (is_heavy(id)) {
        weight = {to_store_.contains(plain(id)) ? 0 : bytes_of(id), true, std::nullopt};
        continue;
      }
      int most_work = 0;
      if (is_result(id)) weight.stencil_work = operands_of(id).size() > 1 ? kGatherWork : 0;
      for (const TermId operand : operands_of(id)) {
        const auto known = weights_.find(operand);
        if (known == weights_.end()) continue;
        weight.bytes += known->second.bytes;
        const std::optional<int> work = known->second.stencil_work;
        if (!work) continue;
        most_work = std::max(most_work, *work);
        weight.stencil_work = std::min(kHeavyStencil, weight.stencil_work.value_or(1) + *work);
      }
      const bool becomes_heavy = weight.stencil_work == kHeavyStencil && most_work < kHeavyStencil;
      weight.is_best_stored = becomes_heavy || (weight.bytes > 0 && bytes_of(id) <= weight.bytes);
      if (weight.is_best_stored) weight.bytes = bytes_of(id);
    }
  }

  Graph& graph_;
  const std::map<TermId, ArrayId>& computed_;
  const std::set<TermId>& stored_anyway_;
  std::unordered_set<TermId> terms_;  // Those that the segment computes, and the nodes of its results.
  std::unordered_set<NodeId> nodes_;
  std::unordered_map<TermId, Weight> weights_;
  std::set<TermId> to_store_;
  std::set<TermId> held_;
};

}  // namespace

KeptValues choose_kept_values(Graph& graph, Terms wanted, const Terms& live, const std::map<TermId, ArrayId>& computed,
                              const std::set<TermId>& stored_anyway) {
  return KeptValueChooser(graph, computed, stored_anyway).choose(std::move(wanted), live);
}

}  // namespace ferry::detail
