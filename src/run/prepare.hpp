#pragma once

#include "input/input.hpp"
#include "pipeline/loaded_program.hpp"
#include "resume/lease.hpp"
#include "session/build_steps.hpp"
#include "session/session.hpp"

namespace ferry::detail {

/// A job whose inputs are open and whose kernels are built and checked.
struct PreparedJob {
  Job job;
  Program program;
  std::vector<SourcePtr> contents;  ///< Each array's first contents.
  Inputs inputs;
  std::vector<OutputFile> outputs;
  std::vector<Binary> binaries;  ///< For each step.
  Strings warnings;
  Corrections corrections;  ///< Those that concern this job on this device.

  /// The result borrows this.
  [[nodiscard]] LoadedProgram load(const Session& session) const {
    return {program, binaries, session.device(), session.kernel_cache()};
  }
};

/// What is chosen for one preparation.
struct PrepareOptions {
  Target target;
  Entries<Expr> tile;
  CancelToken cancel;
  PlannedOutputs planned;
  bool is_for_a_sample = false;  ///< If so, the formulas are bound for arrays that are all in memory.
  std::map<Preliminary::Key, Preliminary::Result> found;
  KeptCode* kept = nullptr;
};

/// All ranks call it together. It reads no bulk data, and whatever it throws is bad input.
PreparedJob prepare(Job job, const Session& session, const PrepareOptions& options);

}  // namespace ferry::detail
