#include "program/segment.hpp"

#include "core/text.hpp"

namespace ferry::detail {

Error unmet_until(const Place& place, Index rounds, bool is_saved) {
  return {Status::kFailed, place,
          fmt::format("'until' does not hold after {}; give 'repeat' more, or add 'on_limit: keep' to take the result "
                      "as it is{}",
                      counted(rounds, "round"), is_saved ? ", which needs no round to be done again" : "")};
}

}  // namespace ferry::detail
