// The tiles that some groups may have, and what each would need. A tile is given by a length for each of the rules.
#pragma once

#include "plan/axes.hpp"

namespace ferry::detail {

class TileSpace {
 public:
  /// It borrows its arguments. There are several groups only for a resident loop.
  TileSpace(const Program& program, const std::vector<Group>& groups, const Cut& cut, const Machine& machine);

  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }
  [[nodiscard]] const Machine& machine() const { return machine_; }
  [[nodiscard]] const std::vector<AxisRules>& rules() const { return rules_; }

  [[nodiscard]] Shape largest() const;
  [[nodiscard]] Shape smallest(bool in_whole_chunks) const;
  [[nodiscard]] Tiling tiling(const Shape& lengths) const { return make_tiling(program_, cut_, rules_, lengths); }
  [[nodiscard]] Index count(const Shape& lengths) const;
  /// A measure of all the work: the elements of the largest array, or the points of the cut if those are more.
  [[nodiscard]] Index points() const;

  /// One for each group, not yet sized. They last until other lengths are asked about.
  const std::vector<Pass>& passes(const Shape& lengths);
  /// With one worker.
  Footprint need(const Shape& lengths);
  /// A parameter's type, a block's size or shared memory may limit a tile too.
  std::optional<Error> call_error(const Shape& lengths);

  struct Bytes {
    std::size_t streamed = 0;  ///< What a tile goes through.
    std::size_t totals = 0;    ///< What starts and ends a reduction across tiles, however small the tile is.
  };
  Bytes bytes(const Shape& lengths);

  /// Says what such a tile needs, and what the user can do about it.
  [[noreturn]] void refuse_size(const Shape& lengths, const Machine& machine);

 private:
  [[nodiscard]] std::string why_uncut(const Step& step) const;

  const Program& program_;
  const std::vector<Group>& groups_;
  const Cut& cut_;
  const Machine& machine_;
  std::vector<AxisRules> rules_;
  Shape built_for_;
  std::vector<Pass> built_;
};

/// Refuses a tiling whose lengths or offsets do not fit a step's parameters, or CUDA's limits.
void check_calls(const Program& program, const Pass& pass);

}  // namespace ferry::detail
