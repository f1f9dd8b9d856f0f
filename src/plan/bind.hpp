// From a Job to a Model, in two stages with the compiler between them.
#pragma once

#include "plan/model.hpp"

namespace ferry {

/// Gives every array its dims, type and first contents, and lists the steps. `stored` describes each input's dataset,
/// by the input's name.
Model bind_job(const Job& job, const std::map<std::string, DatasetInfo>& stored);

/// Checks each step against its function, and works out what it reads and writes.
void bind_steps(Model& model, const std::vector<Callee>& callees);

/// Fixes tile lengths, in place of any that are set already.
void bind_tile(Model& model, const Entries<Expr>& tile);

// The parts of those.
void bind_arrays(Model& model, const Job& job, const std::map<std::string, DatasetInfo>& stored);
void bind_arguments(const Model& model, Step& step, const Callee& callee);
void bind_cut(const Model& model, Step& step);

}  // namespace ferry
