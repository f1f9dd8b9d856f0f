#pragma once

#include <optional>
#include <string>

#include "cluster/placement.hpp"
#include "job/job.hpp"
#include "job/params.hpp"

namespace ferry {

/// What the command line says about how to run.
struct Options {
  DeviceChoice device = DeviceChoice::kAuto;
  Entries<Expr> tile;
  std::optional<int> streams;
  std::optional<int> threads;
  std::optional<std::size_t> memory;
  std::optional<fs::path> scratch;
  bool overwrite = false;
};

}  // namespace ferry
