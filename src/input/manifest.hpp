#pragma once

#include <functional>
#include <map>
#include "formats/format.hpp"
#include "formats/output.hpp"
#include "io/mask.hpp"
#include "job/job.hpp"
#include "metadata/dataset.hpp"
#include "system/cancel_token.hpp"

namespace ferry::detail {

/// A dataset that a job names.
struct DatasetName {
  std::string file;
  std::string dataset;
  std::string field;

  auto operator<=>(const DatasetName&) const = default;
};

/// All that planning needs to know of one.
struct FoundDataset {
  OpenedDataset dataset;
  std::vector<std::optional<Coordinates>> coordinates;  ///< For each axis that has some which can be read.
  std::map<std::size_t, std::string> unreadable;        ///< Why other axes' coordinates cannot be.
  std::optional<std::size_t> bounded_axis;              ///< If it holds the bounds of that axis's times.
  bool is_auxiliary = false;                            ///< Of a planned output: whether no step computes it.
};

/// A variable that an attribute names.
struct FoundVariable {
  std::optional<Auxiliary> variable;         ///< With the file's names for dims. Nothing if it cannot be opened.
  std::map<std::string, std::string> files;  ///< The stamps of those that it is in, but for the one that was named.
};

struct FoundFile {
  std::string stamp;
  std::string warning;  ///< If a SWMR writer has not closed it.
};

/// The order in which an input's files are joined.
struct FoundOrder {
  Shape files;              ///< By their numbers in the order of their names. Empty if they have no coordinates.
  bool is_counter = false;  ///< Whether what seems to be their coordinates only counts, and starts again in each.
};

/// The indices that a slice's condition keeps.
struct FoundRows {
  std::shared_ptr<const Mask> mask;
  bool has_non_finite = false;  ///< Whether it met NaN or infinity.
};

/// What the file system has answered about a job's files. Each question is asked once, by one rank, and the others get
/// the answer from it. So all plan the same job, even while files come and go.
class Manifest {
 public:
  Manifest() = default;
  /// Long searches end when `cancel` asks.
  explicit Manifest(CancelToken cancel) : cancel_(std::move(cancel)) {}

  [[nodiscard]] const CancelToken& cancel() const { return cancel_; }

  /// The files of an input, with patterns expanded if it joins them.
  std::vector<Name> files_of(const ArraySpec& spec);
  const FoundDataset& dataset(const DatasetName& name);
  /// One that such a dataset is read from.
  [[nodiscard]] const FoundFile& file(const fs::path& path) const { return files_.at(path); }
  const FoundRows& rows(const std::string& input, const std::string& dim, const std::function<FoundRows()>& find);
  const FoundOrder& order(const std::string& input, const std::function<FoundOrder()>& find);
  const FoundVariable& variable(const std::string& file, const std::string& path);
  /// The answer to a question that takes reading, such as whether two variables are equal.
  const std::string& verdict(const std::string& question, const std::function<std::string()>& find);
  fs::path output_path(const std::string& name);

  [[nodiscard]] std::string encode() const;
  /// Adds another rank's answers to those that it has.
  void merge(std::string_view encoded);

 private:
  std::optional<Coordinates> find_coordinates(const Format& format, FoundDataset& found, std::size_t axis);
  static std::optional<Auxiliary> text_variable(const Format& format, const std::string& file, const std::string& path);
  SourcePtr kept_if_short(const SourcePtr& source);
  /// Equal values are held once.
  SourcePtr keep_values(const DatasetInfo& info, std::string_view bytes);

  CancelToken cancel_;
  std::map<std::string, Strings> patterns_;
  std::map<DatasetName, FoundDataset> datasets_;
  std::map<std::pair<std::string, std::string>, FoundVariable> variables_;
  std::map<std::string, std::string> verdicts_;
  std::map<std::string, FoundFile> files_;
  std::map<std::pair<std::string, std::string>, FoundRows> rows_;
  std::map<std::string, FoundOrder> orders_;
  std::map<std::string, std::string> outputs_;
  std::map<std::string, SourcePtr> values_;  // Of short coordinates, by digest.
  std::size_t kept_bytes_ = 0;
};

}  // namespace ferry::detail
