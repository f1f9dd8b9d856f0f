// Whether a job's scratch and outputs can fit on their disks. It counts only what is certain to be there at one time.
#pragma once

#include "run/prepare.hpp"
#include "system/disk.hpp"

namespace ferry::detail {

struct Shortage {
  Place place;
  std::string message;  ///< With the folder, the need and the free space.
  std::uint64_t disk = 0;
  bool is_certain = true;

  /// Refuses a certain one, and gives the warning for any other.
  [[nodiscard]] std::string refuse_or_warn() const;
};

/// The least that jobs which have yet to run will add to each disk, by its id. Replacing an output may make it
/// negative.
using DiskLedger = std::map<std::uint64_t, Integer>;

class DiskNeeds {
 public:
  /// For the outputs of a job that has just been prepared. Compressed ones and those of found lengths count as empty.
  DiskNeeds(const PreparedJob& prepared, const Options& options, const World& world);

  /// Counts the scratch of the job's first segment too, from a stage of its plan on, in place of any counted before.
  void count_scratch(const Program& program, const Plan& plan, std::size_t first_stage = 0);
  void forget_scratch() { moments_.clear(); }

  /// Before the outputs that exist have been judged. If they may be up to date or partly done, nothing is certain.
  [[nodiscard]] std::optional<Shortage> shortage(const DiskLedger& earlier = {}) const;
  /// Of the run that holds a lease. What its work has on the disks is a part of the need.
  [[nodiscard]] std::optional<Shortage> shortage(const Lease& lease) const;

  void add_to(DiskLedger& ledger) const;

 private:
  struct Output {
    Name name;
    fs::path path;
    std::vector<fs::path> members;
    std::map<ArrayId, Index> bytes;
  };
  /// The end of a pass, before it frees anything.
  struct Moment {
    Index scratch = 0;
    std::vector<ArrayId> written;  ///< The outputs that it has finished.
  };
  struct Need;

  [[nodiscard]] Need need_on(const std::vector<const Output*>& outputs, bool has_scratch) const;
  [[nodiscard]] std::optional<Shortage> find(const DiskLedger& earlier, int restarts,
                                             const fs::path& own_scratch) const;

  std::vector<Output> outputs_;
  Place place_;
  fs::path scratch_folder_;
  bool replaces_always_;
  std::vector<Moment> moments_;
  std::string largest_in_scratch_;
};

/// Where a job whose outputs have no files makes its scratch folder.
fs::path scratch_root_without_files(const Options& options, const World& world);

}  // namespace ferry::detail
