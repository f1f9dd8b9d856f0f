#pragma once

#include "core/correction.hpp"
#include "formats/output.hpp"

namespace ferry::detail {

struct Change {
  std::string text;            ///< `the job's 'params' and the input 'in.h5' have changed`.
  bool is_correction = false;  ///< Whether only ferry has changed.
};

/// Why the job's result is not the one that `then` describes, if it is not. `corrections` are those that concern the
/// job. Work that `is_unfinished` is the same whatever the keys `on_limit` and `verify` say.
std::optional<Change> what_changed(const Provenance& then, const Provenance& now, const Corrections& corrections,
                                   bool is_unfinished);

}  // namespace ferry::detail
