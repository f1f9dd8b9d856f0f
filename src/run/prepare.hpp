#pragma once

#include "cluster/world.hpp"
#include "compile/request.hpp"
#include "core/workers.hpp"
#include "plan/model.hpp"
#include "store/source.hpp"

namespace ferry {

/// A job whose inputs are open and whose kernels are built and checked.
struct Prepared {
  Job job;
  Model model;
  std::vector<SourcePtr> contents;  ///< Each array's first contents.
  std::vector<fs::path> files;      ///< Every data file that it reads.
  std::vector<Binary> binaries;     ///< For each step.
};

/// Datasets that do not exist yet, because an earlier job will write them: by their file's absolute path and name.
using Promised = std::map<std::pair<fs::path, std::string>, DatasetInfo>;

/// All ranks call it together. It reads no bulk data, and whatever it throws is bad input.
Prepared prepare(Job job, const Entries<Expr>& tile, const Target& target, const World& world, Workers& workers,
                 const Promised& promised = {});

/// The one spelling of a path that may not exist yet, with links resolved.
fs::path true_path(const fs::path& path);

}  // namespace ferry
