#pragma once

#include "formats/format.hpp"
#include "job/job.hpp"
#include "program/program.hpp"

namespace ferry::detail {

/// One of a job's output files.
struct OutputFile {
  Name name;
  fs::path path;
  std::vector<ArrayId> arrays;
  const Format* format = nullptr;
  std::vector<fs::path> members;  ///< What it becomes: its path, or the files of a Series.
  OutputLayout layout;            ///< Without provenance. Only the first rank's has the file's attributes.
};

/// The end of a OutputCondition's words for a file that is someone else's.
inline constexpr std::string_view kNoOutput = "is not an output of ferry";

/// Whether `path` is an HDF5 file of ferry's, though its name means `format`, another one.
bool is_under_another_name(const fs::path& path, const Format& format);

/// What is under an output's name. It reads that only as far as it is asked to, and only once.
/// The cache remembers the sizes and times of a large output that is whole, so that it need not be read.
class ExistingOutput {
 public:
  /// It borrows `file`.
  ExistingOutput(const OutputFile& file, ReadingContext context) : file_(file), context_(std::move(context)) {}

  /// Looks at the files' sizes and times, and forgets what it has read if those have changed.
  void look();
  /// The first of the members that are there, or empty.
  [[nodiscard]] const fs::path& first() const { return first_; }
  [[nodiscard]] bool has_all_files() const;
  /// Of the first.
  const std::optional<Provenance>& provenance();

  /// Files that have the sizes and modification times of a whole output are taken for that.
  OutputCondition likely_condition();
  /// For what is about to be replaced: also a modification time can be set. It includes the rest of a longer series.
  OutputCondition sure_condition();
  /// Notes that ferry has just written it.
  void remember_as_whole();

 private:
  [[nodiscard]] OutputCondition condition_of(const fs::path& path) const;
  [[nodiscard]] OutputCondition read_members() const;
  const OutputCondition& read();
  [[nodiscard]] std::optional<fs::path> memo_path();
  [[nodiscard]] std::optional<std::string> memo();
  void write_memo();

  const OutputFile& file_;
  ReadingContext context_;
  std::vector<Index> present_;
  fs::path first_;

  struct Stamps {
    std::uint64_t modified = 0;  // Of names, sizes and modification times.
    std::uint64_t touched = 0;   // Of inodes and their change times.
    std::size_t cost = 0;        // Of reading them all, in bytes.
    bool is_fine = false;        // Whether the file system has times finer than seconds.

    void add(const fs::path& path, std::string_view name);
    bool operator==(const Stamps&) const = default;
  } stamps_;
  bool has_read_provenance_ = false;
  std::optional<Provenance> provenance_;
  std::optional<OutputCondition> condition_;
};

}  // namespace ferry::detail
