// What an unfinished job leaves for the run that resumes it. A journal is lines of a digest and JSON: a header, and
// then checkpoints, each complete in itself. The last whole line counts, so a torn one costs only its own progress.
#pragma once

#include "formats/output.hpp"
#include "store/run_state.hpp"
#include "system/file_versions.hpp"

namespace ferry::detail {

/// The version of the journal, and of the files that it names.
inline constexpr int kJournalFormat = 3;

struct JournalHeader {
  int format = kJournalFormat;
  std::string id;  ///< The same for all outputs of one piece of work.
  Provenance provenance;
};

/// The length of each file of the outputs' work, by the output's number and then by what follows `NAME.partial`.
using WorkLengths = std::map<std::size_t, FileLengths>;

/// What the ranks have added to the outputs.
struct WorkDone {
  WorkLengths lengths;
  /// Of what has been written to each dataset, by the output's number, if its writer wants those.
  std::map<std::size_t, std::vector<std::uint64_t>> checksums;
  /// The type, shape and chunks of each dataset, once the files have been created. Earlier formats have none.
  Strings layouts;
  FileVersions imported;  ///< The modules that Python steps have used.
};

/// What a later run needs to know of the plan that a checkpoint was made under.
struct PlanRecord {
  std::string digest;             ///< Of all that gives positions, saved arrays and partial totals their meaning.
  std::map<StepId, Tiling> sums;  ///< The tiles of each pass with a floating-point sum, by its first step.
  std::map<ArrayId, std::string> outputs;  ///< Their names, by which another plan finds them.
  std::set<ArrayId> coupled;               ///< As `coupled_outputs` gives them.
  bool follows_inexact_steps = false;      ///< Whether a found length depends on rounding, or on a user's step.

  // How passes were divided for want of free memory. The digest leaves that out.
  std::map<StepId, std::vector<StepId>> parts;  ///< The steps of each part, by its first.
  Index added_stages = 0;                       ///< Outside loops.
};

/// Everything that it names has been synced.
struct Checkpoint : RunState {
  int format = kJournalFormat;  ///< In an earlier one, its numbers mean nothing until it is `migrated`.
  std::string device;           ///< `cpu` or `cuda`.
  std::string settings;         ///< The options that the plan depends on, as a user would give them.
  PlanRecord plan;
  WorkDone work;
  bool is_last = false;  ///< Whether outputs may have got their names since.
};

struct Journal {
  JournalHeader header;
  std::optional<Checkpoint> checkpoint;
  std::size_t bytes = 0;  ///< Of its whole lines.
};

/// Nothing if there is no file, or not even a header in it. Throws for a later format.
std::optional<Journal> read_journal(const fs::path& path);

std::string journal_line(const JournalHeader& header);
std::string journal_line(const Checkpoint& checkpoint);
Checkpoint parse_checkpoint(std::string_view line);

}  // namespace ferry::detail
