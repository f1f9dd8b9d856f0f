#pragma once

#include "cost/nominal.hpp"
#include "program/graph.hpp"

namespace ferry::detail {

/// What binding a job's formulas needs beside the job.
struct FormulaTarget {
  NominalMachine machine{cpu_profile(), SIZE_MAX};  ///< Only lowering sees it.
  KnownInputs known;
};

}  // namespace ferry::detail
