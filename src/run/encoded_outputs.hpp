// Which outputs of a run are packed and marked on their way to their files.
#pragma once

#include <list>

#include "cluster/world.hpp"
#include "formats/writing/pack.hpp"
#include "resume/existing_output.hpp"
#include "run/report.hpp"

namespace ferry::detail {

/// Gives a `_FillValue` to each dataset that needs one and has none. CF allows none on coordinates and their bounds.
void add_default_marks(const Program& program, OutputFile& file);
/// For work that a ferry has begun which left NaN as it was.
void remove_default_marks(const Program& program, OutputFile& file);

/// Turns the packed values of an output that has no file into what reading its file would give.
void unpack_in_memory(const Array& output, OutputPlace& place);
/// Says how the values of a dataset come back from its file.
void note_encoding(const Array& output, const OutputFile& file, const OutputDataset& dataset, OutputPlace& place);

class EncodedOutputs {
 public:
  /// `sinks` take what is stored. It borrows them, and starts with the outputs that have no file.
  EncodedOutputs(const Program& program, std::map<ArrayId, Sink*> sinks);

  void add(const std::vector<OutputFile>& files);
  /// They take the values.
  [[nodiscard]] const std::map<ArrayId, Sink*>& sinks() const { return sinks_; }
  /// About values that may have been lost to a mark. All ranks call it, and the first gets them.
  [[nodiscard]] Strings warnings(const World& world) const;

 private:
  void add(ArrayId id, const Attributes& attributes);

  const Program& program_;
  std::map<ArrayId, Sink*> sinks_;
  std::list<EncodingSink> encoders_;
  std::vector<const EncodingSink*> doubtful_;
};

}  // namespace ferry::detail
