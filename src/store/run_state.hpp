#pragma once

#include <map>
#include <set>
#include "core/tile_set.hpp"
#include "plan/tiling.hpp"
#include "store/box_set.hpp"

namespace ferry::detail {

/// A file in the scratch folder that holds an array's tiles one after another.
struct SavedArray {
  std::string file;
  Tiling tiling;
};

/// What a file of an array cannot be read without.
struct ArrayForm {
  DType type = DType::kFloat32;
  Dims dims;
  Shape shape;

  static ArrayForm of(const Array& array) { return {array.type, array.dims, array.shape}; }
  [[nodiscard]] Array array() const { return {.type = type, .dims = dims, .shape = shape}; }
  bool operator==(const ArrayForm&) const = default;
};

/// How far a run has come, and the files that hold its arrays there.
struct RunState {
  int run = 0;  ///< How often the work had been resumed. New files have it in their names.
  Shape path;   ///< Of the segment that all the rest is about, if the job finds lengths. See SegmentBinder.
  /// The next pass: a stage's number, and if that is a loop, a round and the position in its body. After the last
  /// stage comes one for each array, which saves it if it is an output that no pass has written. Empty at the start.
  Shape position;
  std::optional<StepId> first_step;
  Tiling tiling;
  TileSet done;
  std::map<ArrayId, std::string> results;  ///< The files with what those tiles have left for later passes.
  Index tiles = 0;                         ///< Done in all passes.
  std::map<ArrayId, SavedArray> arrays;    ///< Those that no longer have their first contents, as the pass finds them.
  std::map<ArrayId, ArrayForm> forms;  ///< Of those, if the job finds lengths: they are read before it is bound so far.
  std::set<ArrayId> finished;          ///< Outputs that have been written.
  std::map<ArrayId, BoxSet> boxes;     ///< What has been written of the others, under any plan.
  /// Files that only a checkpoint under another plan names. They stay until this run has made one.
  std::set<std::string> superseded;

  [[nodiscard]] std::set<std::string> scratch_files() const {
    std::set<std::string> files = superseded;
    for (const auto& entry : arrays) files.insert(entry.second.file);
    for (const auto& entry : results) files.insert(entry.second);
    return files;
  }
};

/// Makes a run's state outlast the run. All ranks use it together.
class Checkpointer {
 public:
  virtual ~Checkpointer() = default;

  /// Whether this rank would like a checkpoint now. Any thread may ask.
  [[nodiscard]] virtual bool is_due() const = 0;
  /// The state's files are synced. Copying arrays out of memory into them took `copy_seconds`.
  virtual void record(const RunState& state, double copy_seconds) = 0;
  /// After the last pass.
  virtual void finish(const RunState& state) = 0;
};

}  // namespace ferry::detail
