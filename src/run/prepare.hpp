#pragma once

#include "bind/segments.hpp"
#include "input/input.hpp"
#include "pipeline/loaded_program.hpp"
#include "resume/lease.hpp"
#include "session/build_steps.hpp"
#include "session/session.hpp"

namespace ferry::detail {

/// A job whose inputs are open and whose kernels are built and checked. If it finds lengths, its program is an outline,
/// whose formulas are built only for a sample. A run then puts each segment in the outline's place.
struct PreparedJob {
  Job job;
  Program program;
  std::vector<SourcePtr> contents;  ///< Each array's first contents.
  Inputs inputs;
  std::vector<OutputFile> outputs;
  std::vector<Binary> binaries;  ///< For each step.
  Strings warnings;
  Corrections corrections;  ///< Those that concern this job on this device.
  FormulaTarget formulas;
  std::map<std::size_t, Binary> users_code;  ///< By the number of the step.
  TrialOutcome trial;                        ///< How the outline got its lengths.

  /// Each input's dataset, by the input's name.
  [[nodiscard]] std::map<std::string, DatasetInfo> stored() const;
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
  TrialOrder trial_order = TrialOrder::kShort;
  Index longest = TrialLength::kNoLimit;  ///< Of the trial lengths.
  bool limits_found_arrays =
      is_for_a_sample;  ///< Whether the trial length must keep the arrays as small as a sample's.
  KeptCode* kept = nullptr;
};

/// All ranks call it together. It reads no bulk data, and whatever it throws is bad input.
PreparedJob prepare(Job job, const Session& session, const PrepareOptions& options);

/// What the job's SegmentBinder needs. `whole` is the program that `prepare` gave, and is borrowed.
JobOutline outline_of(const Program& whole, const PreparedJob& prepared, const PrepareOptions& options);
/// Makes a segment of the job ready to be planned, and gives a binary for each of its steps.
std::vector<Binary> build_segment(Program& segment, const PreparedJob& prepared, const Session& session,
                                  const PrepareOptions& options, bool builds_formulas);
/// Sets the `outputs` for the `program`, whose outputs are all shaped.
void lay_out_outputs(PreparedJob& prepared, bool is_first_rank);

}  // namespace ferry::detail
