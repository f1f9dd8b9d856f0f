#pragma once

#include "run/prepare.hpp"

namespace ferry::detail {

Provenance provenance_of(const Prepared& prepared);

/// What differs, in words: `the job's 'params' and the input 'in.h5' have changed`.
std::string what_changed(const Provenance& then, const Provenance& now);

}  // namespace ferry::detail
