// A step's `tune`: one value for each of its params is a variant.
#pragma once

#include "job/job.hpp"
#include "job/params.hpp"

namespace ferry::detail {

/// Each param's value, by its name.
using Variant = std::map<std::string, std::string>;

Variant default_variant(const TuneSpec& tune);
/// `block_size_x=32, unroll=4`, in the order of `tune`.
std::string describe(const TuneSpec& tune, const Variant& variant);

/// The first restriction that the variant does not meet; null if it meets all. One that divides by zero is not met.
const Expr* unmet_restriction(const TuneSpec& tune, const Variant& variant);
/// Whether it is one of the step's variants, and meets the restrictions.
bool allows(const TuneSpec& tune, const Variant& variant);

/// The step with the values as macros, and in its expressions. It has no `tune` left.
KernelSpec with_variant(KernelSpec step, const Variant& variant);

struct Node;
/// Reads `tune` and `tuned` of a step whose other keys have been read. The job's params are put into the restrictions.
void read_tune(const Node& node, const Params& params, KernelSpec& step);

}  // namespace ferry::detail
