#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/attribute.hpp"
#include "core/file.hpp"
#include "store/source.hpp"

namespace ferry {

/// The version of the layout of an output file, which it records as `ferry_format`.
inline constexpr int kOutputFormat = 1;

/// What an output file records about the run that made it.
struct Provenance {
  std::string job;          ///< JSON.
  std::string kernels;      ///< JSON.
  std::string fingerprint;  ///< Equal for two runs that give the same result.
};

struct OutputDataset {
  std::string name;
  DatasetInfo info;
  Compression compression;
  Strings dims;  ///< Empty names for unnamed axes. A record's bytes are no axis.
  Attributes attributes;

  [[nodiscard]] std::size_t element_bytes() const {
    return info.record.empty() ? size_of(info.type) : static_cast<std::size_t>(info.shape.back());
  }
};

/// The values along a dim.
struct Coordinates {
  SourcePtr source;
  Attributes attributes;
};

/// The fingerprint in a finished output; nothing for any other file.
std::optional<std::string> fingerprint_of(const fs::path& path);

/// Where the work on the output `path` is until it is complete.
fs::path partial_path(const fs::path& path);
/// The folder beside it for chunks that are not in it yet.
fs::path chunk_folder(const fs::path& path);

/// One output, from its creation to its appearance under its name. One rank owns it; all ranks write into it by offset.
class OutputFile {
 public:
  /// Claims the output for this run, or throws because another live run has.
  explicit OutputFile(fs::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Removes the work unless it has been published.
  ~OutputFile();

  /// Writes the file's structure, and gives the offset of each contiguous dataset's data. `coordinates` are by dim.
  [[nodiscard]] std::vector<std::size_t> create(const std::vector<OutputDataset>& datasets,
                                                const std::map<std::string, Coordinates>& coordinates,
                                                const Provenance& provenance) const;
  /// Gives the file its name, in place of any earlier one. Every rank has synced its data by now.
  void publish() const;

 private:
  fs::path path_;
  std::optional<File> lock_;
};

}  // namespace ferry
