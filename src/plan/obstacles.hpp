// What the steps of a pass have done that keeps another from running on their tile straight after them.
#pragma once

#include "plan/cut.hpp"

namespace ferry::detail {

class Obstacles {
 public:
  explicit Obstacles(const Program& program) : program_(program) {}

  /// `fresh` are the arrays that it reduces into, and whose earlier contents play no part.
  void add(const Step& step, const std::set<ArrayId>& fresh);

  /// Why the step cannot follow under any cut. It is empty if the step can.
  [[nodiscard]] std::string before(const Step& step) const;
  /// Why it can follow only where a tile holds all of certain dims. It is empty if the step asks for none.
  [[nodiscard]] std::string awaited_by(const Step& step) const;
  /// `cut` without the dims that a tile must hold whole, for the steps so far and for this one.
  [[nodiscard]] Cut narrowed(Cut cut, const Step& step) const;

 private:
  enum class Contents {
    kWritten,
    kTotal,    ///< A tile has its part of the finished reduction, if no other tile adds to that.
    kPartial,  ///< The host has yet to combine it with the earlier contents.
  };

  [[nodiscard]] bool is_total(ArrayId id) const;

  const Program& program_;
  std::map<ArrayId, Contents> written_;
  std::set<Dims> dims_of_read_totals_;
  std::set<DimId> late_halos_;  // Of steps after the one that needs the core.
  const Step* needs_core_ = nullptr;
  bool is_halo_stale_ = false;
  bool has_copy_ = false;
};

/// `cut`, but only along dims that a total with `dims` has, so that each tile finishes its own part of that.
Cut finishing(Cut cut, const Dims& dims);

}  // namespace ferry::detail
