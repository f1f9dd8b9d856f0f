#pragma once

#include <list>

#include "run/dataset_sink.hpp"
#include "run/prepare.hpp"

namespace ferry {

/// Refuses outputs that would collide with each other, or replace a file that the job reads.
void check_outputs(const Prepared& prepared);

/// A job's output files. All ranks construct it and call each method together, but for `sink`.
class Outputs {
 public:
  /// Claims the files, and refuses to replace another result unless told to.
  Outputs(const Prepared& prepared, const World& world, bool overwrite);

  /// Whether every file is already this job's result.
  [[nodiscard]] bool up_to_date() const { return up_to_date_; }
  /// As the job names them.
  [[nodiscard]] Strings names() const;
  [[nodiscard]] const fs::path& first_path() const { return files_.front().path; }

  void create(Workers& workers);
  [[nodiscard]] Sink& sink(ArrayId array) const { return *sinks_.at(array); }
  /// Syncs the data, and gives the files their names.
  void publish();

 private:
  struct Entry {
    Name name;
    fs::path path;
    std::vector<ArrayId> arrays;
    std::optional<OutputFile> owner;  // On the first rank.
    std::optional<File> data;
    std::vector<OutputDataset> datasets;
    std::optional<PartWriter> part;  // If any dataset is chunked.
  };
  bool claim(bool overwrite);
  void open_sinks(Entry& file, const std::vector<std::size_t>& offsets, Workers& workers);
  [[nodiscard]] bool holds_result(const Entry& file, bool overwrite) const;

  const Prepared& prepared_;
  const World& world_;
  Provenance provenance_;
  std::list<Entry> files_;
  std::map<ArrayId, std::unique_ptr<Sink>> sinks_;
  std::vector<ChunkedSink*> chunked_;
  bool up_to_date_ = false;
};

}  // namespace ferry
