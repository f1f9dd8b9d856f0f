#pragma once

#include "cluster/tile_queue.hpp"
#include "pipeline/worker.hpp"
#include "session/session.hpp"

namespace ferry::detail {

/// A rank's workers for one pass, and the arrays that they share. It may run the pass for many rounds.
class Pipeline {
 public:
  Pipeline(const Pass& pass, const LoadedProgram& loaded, const Session& session);

  /// Takes tiles until there are none, and calls `on_tile` from its workers as each is done. If one fails, it cancels
  /// the rest and throws with the step and the tile.
  Statistics run(TileQueue& scheduler, const std::vector<SourcePtr>& contents,
                 const std::vector<std::vector<Sink*>>& sinks, const ResidentArrays* resident,
                 const std::function<void(Index)>& on_tile);

 private:
  struct Failure {
    Error error;
    Index tile;
    std::vector<StepId> suspects;
  };
  [[nodiscard]] Scalars read_scalars(const std::vector<SourcePtr>& contents, const ReadContext& reading) const;
  void make_workers_on_card();
  [[noreturn]] void report(std::vector<Failure> failures) const;

  const Pass& pass_;
  const LoadedProgram& loaded_;
  const Program& program_;
  const Session& session_;
  ChunkCache chunks_{pass_.chunk_cache_bytes + pass_.extra_chunk_bytes};
  SharedArrays shared_;
  std::vector<std::unique_ptr<Worker>> workers_;  // On the host, each is made by the thread that first drives it.
};

}  // namespace ferry::detail
