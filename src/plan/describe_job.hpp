// The plans of all of a job's segments, told as one.
#pragma once

#include <nlohmann/json.hpp>

#include "plan/plan.hpp"

namespace ferry::detail {

class JobDescription {
 public:
  /// Adds the next segment. A first segment starts the description afresh.
  void add(const Program& program, const Plan& plan);
  /// Leaves out all that follows the first found length.
  void forget_trials();

  /// `whole` is the job's program, or its outline.
  [[nodiscard]] std::string text(const Program& whole) const;
  /// Gives an object `arrays`, `passes` and `finds`, once; docs/commands.md has the fields.
  void move_json_to(nlohmann::ordered_json& object, const Program& whole);

 private:
  Strings lines_;
  int passes_told_ = 0;
  std::size_t depth_ = 0;
  nlohmann::ordered_json passes_ = nlohmann::ordered_json::array();
  nlohmann::ordered_json finds_ = nlohmann::ordered_json::array();
  std::size_t lines_before_trials_ = 0;
};

}  // namespace ferry::detail
