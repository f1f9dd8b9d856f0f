#pragma once

#include "run/prepare.hpp"

namespace ferry::detail {

/// Shrinks the job to a part from the middle of its data, of about `bytes`, along dims that its steps say may be cut.
/// The result is a job of its own: `n.total` is the sample's length.
void shrink_to_sample(Prepared& prepared, std::size_t bytes);

}  // namespace ferry::detail
