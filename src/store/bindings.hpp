#pragma once

#include <map>
#include "io/sink.hpp"
#include "io/source.hpp"
#include "program/program.hpp"
#include "system/file.hpp"

namespace ferry::detail {

/// Where a program's arrays come from and go to: files, memory, or anything else behind a Source or a Sink.
struct Bindings {
  std::vector<SourcePtr> contents;   ///< Each array's first contents.
  std::map<ArrayId, Sink*> outputs;  ///< A rank's sink gets the tiles that this rank makes.
  fs::path scratch;                  ///< A folder for what does not fit in memory. It is made if it is needed.
};

/// Each array's first contents. `inputs` has those of the inputs that the program does not hold itself, by name.
std::vector<SourcePtr> first_contents(const Program& program, const std::map<std::string, SourcePtr>& inputs);

/// For each array, the views that are made from it.
using ViewsByBase = std::multimap<ArrayId, ArrayId>;
ViewsByBase views_by_base(const Program& program);

/// Opens anew each view that is made from one of the `changed` arrays.
void refresh_views(const Program& program, const ViewsByBase& views, std::vector<SourcePtr>& contents,
                   const std::set<ArrayId>& changed);

}  // namespace ferry::detail
