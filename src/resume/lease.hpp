#pragma once

#include <deque>
#include <list>

#include "core/correction.hpp"
#include "formats/writing/output_lock.hpp"
#include "resume/existing_output.hpp"
#include "resume/journal.hpp"
#include "resume/what_changed.hpp"
#include "session/options.hpp"

namespace ferry::detail {

/// A run's hold on its outputs and on the unfinished work beside them. Only the first rank has one.
class Lease {
 public:
  /// Refuses to replace another result, or another job's unfinished work, unless the options allow it.
  /// `corrections` are those that concern the job.
  Lease(const Program& program, std::vector<OutputFile> files, Provenance provenance, Corrections corrections,
        const Options& options, const ReadingContext& context);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  /// Removes the work, unless it is unfinished and has a checkpoint.
  ~Lease();

  /// What the outputs need.
  enum class State { kUpToDate, kNew, kResumable };
  [[nodiscard]] State state() const {
    return up_to_date_ ? State::kUpToDate : checkpoint_ ? State::kResumable : State::kNew;
  }
  /// What the work's files were laid out with, by this run or an earlier.
  [[nodiscard]] const Provenance& begun_with() const { return header_.provenance; }
  /// What they must record in the end, if that is something else. `imported` are the modules that the steps have used.
  [[nodiscard]] std::optional<Provenance> amended(const FileVersions& imported) const;
  /// The last one, of this run or of an earlier.
  [[nodiscard]] const std::optional<Checkpoint>& checkpoint() const { return checkpoint_; }

  /// Gives up an earlier run's work, which cannot be resumed because of `reason`, or refuses to.
  void start_again(const std::string& reason);
  /// Leaves that work as it is until the outputs are complete, and begins again beside it.
  void set_aside(const std::string& reason);
  /// Empty unless this run has done so.
  [[nodiscard]] const std::string& why_set_aside() const { return why_set_aside_; }
  /// As in OutputPaths.
  [[nodiscard]] int restarts() const { return restarts_; }
  /// Where the arrays between the job's passes go. The same command finds the same folder.
  [[nodiscard]] fs::path scratch() const { return scratch_of({files_[0].path, restarts_}); }
  /// Throws if another run has taken the outputs over.
  void check() const;
  /// Refuses if what is now under the name of that output is not this run's to replace.
  void check_may_replace(std::size_t number);
  void note_published(std::size_t number) { existing_.at(number).remember_as_whole(); }
  /// Syncs the folders of the work, and appends to the journal.
  void record(const Checkpoint& checkpoint);
  /// The outputs have their names, so the work can go.
  void finish() {
    checkpoint_.reset();
    up_to_date_ = true;
  }
  /// The same files, now that the job has found their shapes. It refuses what is in the way of a longer series.
  void lay_out(const std::vector<OutputFile>& files);

 private:
  [[nodiscard]] bool hold_result();
  [[nodiscard]] bool holds_result(std::size_t number);
  [[nodiscard]] std::optional<Change> change_since(const Provenance& then, bool is_unfinished) const;
  [[nodiscard]] fs::path work(const OutputFile& file, std::string_view suffix = {}) const {
    return OutputPaths{file.path, restarts_}.work(suffix);
  }
  [[nodiscard]] fs::path scratch_of(const OutputPaths& first) const;
  void find_work();
  void look_at_journals();
  void forget_checkpoint();
  void remove_work(int restarts) const;
  void remove_all_work() const;
  void remove_outputs_work(int restarts) const;

  std::vector<OutputFile> files_;
  std::deque<ExistingOutput> existing_;
  Replace replace_;
  Provenance provenance_;
  fs::path job_folder_;
  Corrections corrections_;
  std::string packed_unasked_;  // An output that ferry packs although it has no `pack`.
  std::optional<fs::path> scratch_root_;
  int restarts_ = 0;
  std::string why_set_aside_;
  JournalHeader header_;
  std::list<OutputLock> locks_;
  bool up_to_date_ = false;
  std::optional<Checkpoint> checkpoint_;
  std::size_t journal_bytes_ = 0;
};

}  // namespace ferry::detail
