#pragma once

#include <list>
#include "cluster/counter.hpp"
#include "formats/output_writer.hpp"
#include "resume/lease.hpp"
#include "session/session.hpp"

namespace ferry::detail {

/// A job's outputs while they are written. All ranks construct it and call each method together, but for `sinks`.
class Outputs {
 public:
  /// It borrows `lease`, which only the first rank has. `imported` gives the modules that this rank's Python steps have
  /// used so far.
  Outputs(Lease* lease, const std::optional<Checkpoint>& resumed, std::function<FileVersions()> imported,
          const Session& session);

  /// Creates the files, or takes them back to the `resumed` checkpoint if that has begun them. It borrows them. A job
  /// that finds lengths makes checkpoints before it knows them.
  void open(const std::vector<OutputFile>& files, const CancelToken& cancel);

  /// False if the work has begun them with other types, shapes or chunks.
  [[nodiscard]] bool may_open(const std::vector<OutputFile>& files) const;

  /// None for an output that an earlier run has published.
  [[nodiscard]] const std::map<ArrayId, Sink*>& sinks() const { return sinks_; }

  /// Syncs what has been written. Only the first rank's result is complete.
  WorkDone sync();
  /// Once all tiles are written: encodes chunks that no tile held whole, until `is_due`. True if none is left.
  bool encode_pieces(const std::function<bool()>& is_due);
  /// Then completes the outputs, and gives them their names.
  void publish();

 private:
  struct Entry {
    const OutputFile* file = nullptr;
    std::size_t number = 0;
    fs::path work;
    std::optional<Counter> end;  // If the writer appends.
    std::unique_ptr<OutputWriter> writer;
    std::list<SummingSink> summing;  // If the writer wants checksums.
    bool is_encoded = false;
  };

  void open(Entry& entry, const OutputWriter::Start& start) const;
  bool encode_pieces(OutputWriter& writer, const std::function<bool()>& is_due);
  void check_files_are_ours() const;
  void gather_work(bool syncs);

  const Session& session_;
  const World& world_;
  ThreadPool& thread_pool_;
  Lease* lease_;
  std::function<FileVersions()> imported_;
  std::size_t held_back_bytes_ = 0;
  int run_;
  std::list<Entry> entries_;
  std::map<ArrayId, Sink*> sinks_;
  WorkDone work_;
};

}  // namespace ferry::detail
