// From a Job to a Program, in two stages with the compiler between them.
#pragma once

#include "bind/target.hpp"
#include "bind/trial_lengths.hpp"
#include "program/program.hpp"

namespace ferry::detail {

/// Gives every array its dims, type and first contents, and lists the steps. `stored` describes each input's dataset,
/// by the input's name. A job that finds lengths gives its outline, with those of `trial` or else the largest.
Program bind_job(const Job& job, const std::map<std::string, DatasetInfo>& stored, const FormulaTarget& target = {},
                 TrialLength* trial = nullptr);

/// Gives an array those of `dims` and `type` that the job has left out, and so shapes the arrays that are like it.
void shape_array(Program& program, ArrayId id, const std::vector<DimId>& dims, DType type);

/// What the compiler knows about a user's function.
struct Callee {
  Signature signature;
  bool is_host_function = false;
  bool is_for_a_gpu = false;
  std::map<std::string, int> fetches;  ///< As a Binary's.
  bool fetches_only_floats = false;    ///< Known only where it decides what an input is read as.
};

/// Checks each of the user's steps against its function, and works out what it reads and writes. `callees` has an entry
/// for every step.
void bind_steps(Program& program, const std::vector<Callee>& callees);

/// Fixes tile lengths, in place of any that are set already.
void bind_tile(Program& program, const Entries<Expr>& tile);

// The parts of those.
/// The job's dims and arrays, with no step yet.
Program declare_job(const Job& job, const std::map<std::string, DatasetInfo>& stored);
void bind_arrays(Program& program, const Job& job, const std::map<std::string, DatasetInfo>& stored);
/// Shapes each array of which the job, or an array that it is like, now says enough.
void settle_shapes(Program& program);
void bind_first_contents(Program& program);
/// Of one array that has an `init`.
void bind_init(const Program& program, Array& array);
/// Refuses an output, or a scratch array that a step reads, that nothing fills.
void check_written(const Program& program, const std::set<ArrayId>& written);
void bind_storage(const Program& program, Array& output);
void bind_step(const Program& program, Step& step, const Callee& callee);
/// The argument of a kernel that takes an array as a `cudaTextureObject_t`; nothing if `expr` and `parameter` are not
/// so.
std::optional<Argument> bind_texture(const Program& program, const KernelSpec& spec, const Callee& callee,
                                     const Expr& expr, const Parameter& parameter);
/// Once its arguments have their arrays and intents: gives them their accesses.
void bind_cut(const Program& program, Step& step);

}  // namespace ferry::detail
