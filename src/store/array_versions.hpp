#pragma once

#include "session/session.hpp"
#include "store/array_caches.hpp"
#include "store/bindings.hpp"
#include "store/finished_boxes.hpp"
#include "store/reduction_sink.hpp"
#include "store/run_state.hpp"
#include "store/tile_store.hpp"

namespace ferry::detail {

/// One version of an array, other than its first contents.
struct Version {
  SourcePtr source;
  Tiling tiling;
  /// The file that holds the tiles beyond its `tiers`, and a checkpoint's copy of those in `saved`.
  std::shared_ptr<TileStore> store;
  std::string file;
  TileSet saved;
  ArrayForm form;  ///< A round of a loop may not yet have shaped an array that the round before has left.
  Tiers tiers{.host = tiling.count()};
};

/// What one run of a pass has made so far.
struct PassResults {
  TileSet done;
  TileSet skipped;  ///< Those ranges of `done` that only another plan has computed.
  std::map<ArrayId, Version> versions;
  std::map<ArrayId, ReductionSink> reductions;
  std::map<ArrayId, RemainderSink> remainders;  ///< Of the outputs that were partly written when it began.
  std::vector<std::vector<Sink*>> sinks;        ///< For each of the pass's results.
};

/// Where each array's present contents are. A pass never overwrites what it reads: it makes a new version. All ranks
/// use it together.
class ArrayVersions {
 public:
  /// `start` has whatever an earlier run has done.
  ArrayVersions(const Program& program, const Session& session, Bindings bindings, RunState start);

  [[nodiscard]] const std::vector<SourcePtr>& contents() const { return bindings_.contents; }
  /// Whether a pass or a cache has replaced an array's first contents.
  [[nodiscard]] bool is_made(ArrayId id) const { return versions_.contains(id) || caches_.stands_for(id); }
  /// Its counts are current, and the rest is as of the last `save`.
  [[nodiscard]] const RunState& state() const { return state_; }

  /// The program has become its job's next segment, whose arrays start with `contents` unless they are inherited. Those
  /// that are go to the scratch folder if they do not fit in memory beside `needed_bytes`.
  void begin_segment(std::vector<SourcePtr> contents, const Shape& path, std::size_t needed_bytes);
  void set_outputs(std::map<ArrayId, Sink*> outputs) { bindings_.outputs = std::move(outputs); }
  /// Puts what the program keeps in synced files, and names those in `state`.
  void save_kept(RunState& state);

  /// Arrays that find less room on the card than is planned may take so much more on the host.
  void set_spare_host_bytes(std::size_t bytes) { space_.set_spare_host_bytes(bytes); }
  /// Before a pass, or a resident loop's first: moves arrays off the card if its buffers would not fit beside them.
  void make_room(const Pass& pass, std::size_t buffer_bytes);
  /// Makes room for a pass's results, and its caches. With `is_resumed`, they hold what the earlier run's tiles have
  /// left. The tiles in `skipped` count as done.
  void begin(const Pass& pass, PassResults& results, bool is_resumed, const TileSet& skipped = {});
  /// Counts the tiles of a pass that nothing needs.
  void skip(const Pass& pass) { state_.tiles += pass.tiling.count(); }
  /// Its results become the arrays' contents.
  void complete(const Pass& pass, PassResults& results);
  /// Puts everything in synced files, with the pass at `position` as far as `results`, and has `checkpointer` record
  /// that.
  void save(const Shape& position, const Pass& pass, PassResults& results, Checkpointer& checkpointer);

 private:
  std::string new_file();
  Sink* output_sink(ArrayId id, PassResults& results) const;
  void note_tiles(const Pass& pass, const PassResults& results);
  Version open_file(const ArrayForm& form, const Tiling& tiling, const std::string& name) const;
  void adopt_versions();
  void adopt_caches(std::set<ArrayId> changed = {});
  void spill(std::size_t room);
  void move_to_file(Version& version);
  /// Of the largest that is on the card. False if none is.
  bool evict_version();
  Sink* make_version(Version& version, const Array& array, const Tiling& tiling, Tiers planned);
  /// Null if the host merges it.
  [[nodiscard]] std::unique_ptr<CardTotals> card_totals(const Pass& pass, const Result& result) const;
  Version finish_reduction(const Result& result, ReductionSink& reduction);
  void copy_tiles(const Version& version, const TileSet& tiles, Sink& to) const;
  void save(Version& version, const TileSet& tiles);
  void remove_unused_files();

  const Program& program_;
  const Session& session_;
  const World& world_;
  ViewsByBase views_ = views_by_base(program_);
  Bindings bindings_;
  CardSpace space_{session_};
  ArrayCaches caches_{program_, session_, space_, bindings_.contents};
  std::map<ArrayId, Version> versions_;
  RunState state_;
  std::set<std::string> files_;  // In the scratch folder.
  int files_made_ = 0;
};

/// The arrays that an earlier run has saved of a job that finds lengths. All ranks call it together.
std::map<ArrayId, SourcePtr> open_saved_arrays(const RunState& state, const World& world, const fs::path& scratch);

}  // namespace ferry::detail
