#pragma once

#include <optional>
#include <string>

#include "cluster/placement.hpp"
#include "job/job.hpp"
#include "job/params.hpp"

namespace ferry::detail {

/// Whether a run may replace an existing output.
enum class Replace {
  kNever,
  kIfChanged,       ///< If it is not the job's result, but all of it is as ferry wrote it.
  kUnlessUpToDate,  ///< If it is not the job's result.
  kAlways,
};

inline Replace replace_for(bool overwrite, bool update) {
  if (overwrite) return update ? Replace::kUnlessUpToDate : Replace::kAlways;
  return update ? Replace::kIfChanged : Replace::kNever;
}

/// What the command line says about how to run.
struct Options {
  DeviceChoice device = DeviceChoice::kAuto;
  Entries<Expr> tile;
  std::optional<int> streams;
  std::optional<int> threads;
  std::optional<std::size_t> memory;
  std::optional<fs::path> scratch;
  bool decodes_on_device = false;
  Replace replace = Replace::kNever;
  std::optional<int> gpu;  ///< For a process that works for a rank: the ordinal of that rank's.
};

}  // namespace ferry::detail
