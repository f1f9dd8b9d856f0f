// A job's inputs, from their files to arrays: joined, unpacked and sliced.
#pragma once

#include <map>
#include <set>

#include "bind/bind.hpp"
#include "core/correction.hpp"
#include "formats/output.hpp"
#include "input/auxiliaries.hpp"
#include "input/input_flow.hpp"
#include "input/manifest.hpp"
#include "input/unpacking.hpp"
#include "io/selection.hpp"
#include "job/job.hpp"

namespace ferry::detail {

/// An input on its way.
struct Input {
  SourcePtr source;
  std::vector<Name> dims;  ///< For each axis; empty names for unnamed ones.
  std::vector<std::optional<Coordinates>> coordinates;
  std::set<std::string> reversed;  ///< The dims that its slice goes through backwards.
  Auxiliaries auxiliaries;

  void pick(std::size_t axis, const Picks& picks);
};

struct Inputs {
  /// What an input's files say of it.
  struct Origin {
    fs::path file;                 ///< The first; empty if it is not there yet.
    Attributes attributes;         ///< Its own there.
    std::vector<fs::path> joined;  ///< All, in the order in which they are joined.
    std::string bounded_dim;       ///< If it is the bounds of a dim's times, and has no units but theirs.
    std::map<std::string, std::string> unreadable;  ///< Why some dims' coordinates cannot be read.
  };

  Manifest manifest;
  std::map<std::string, SourcePtr> sources;        ///< By the input's name, before `dtype`.
  std::map<std::string, Coordinates> coordinates;  ///< By the dim's name.
  std::map<std::string, Origin> origins;           ///< By the input's name.
  std::map<std::string, Unpacked> unpacked;        ///< By the input's name.
  std::map<std::string, ExprNode> conditions;  ///< Slices' conditions by their text, once they use integers for bits.
  std::vector<fs::path> files;                 ///< Every file that they are read from, each once.
  std::set<std::string> unlimited;             ///< The dims that are so in a file.
  std::map<std::string, Auxiliaries> auxiliaries;       ///< By the input's name.
  std::map<std::string, std::string> describing_files;  ///< The stamps of further files that those are in.
  std::map<std::string, InputFlow> flows;               ///< For their dims, and for no dim under an empty name.
  Strings warnings;
  Corrections corrections;
};

/// Datasets that do not exist yet, because an earlier job will write them: by their file's true path, and name, which
/// is empty for an image.
using PlannedOutputs = std::map<std::pair<fs::path, std::string>, FoundDataset>;

/// Compiles each of a job's kernel steps, to tell which types it takes.
using FindCallees = std::function<std::vector<Callee>()>;

/// How much of each input must be there, as it is not after a scan has been aborted.
enum class Completeness { kAnyPart, kSlice, kAll };

/// Opens the inputs that have files, and sets each one's `dims` in the job to what is left of them. A dim whose
/// `.values` or calendar field a formula uses becomes a further input, of that name. It reads only coordinates, and the
/// arrays that slices' conditions use, and a sample of 64-bit integers with marks. It asks the file system nothing that
/// `manifest` knows already. Where the job needs integers that unpack to floats, it is rewritten to keep them.
Inputs open_inputs(Job& job, Manifest manifest, const PlannedOutputs& planned, const FindCallees& find_callees = {},
                   Completeness completeness = Completeness::kSlice);

// The parts of that.
/// `unsliced` holds every input, for conditions.
Input apply_slice(const Job& job, const ArraySpec& spec, const std::map<std::string, Input>& unsliced,
                  std::set<std::string>& in_conditions, Inputs& all);
/// After its slice.
void apply_sel(const Job& job, const ArraySpec& spec, Input& input, Inputs& all);
/// Reorders inputs whose coordinates are another's in another order, refuses others, and settles each dim's.
void line_up(Job& job, std::map<std::string, Input>& inputs, Inputs& all);
/// Refuses inputs that meet on grids with different auxiliary coordinates. It sets the `flows`.
void compare_grids(const Job& job, Inputs& all);
/// The files that a `file` names, with patterns expanded in natural order: `2` before `10`.
std::vector<Name> expand_patterns(const std::vector<Name>& patterns);
/// `text` with whatever cannot be in a name replaced.
std::string as_identifier(std::string text);

}  // namespace ferry::detail
