#pragma once

#include "formats/output.hpp"
#include "formats/writing/checksum.hpp"
#include "io/sink.hpp"

namespace ferry::detail {

/// What a rank writes with.
struct WriterContext {
  int rank = 0;
  int run = 0;  ///< How often the work has been resumed.
  bool spans_nodes = false;
  ThreadPool& thread_pool;
  std::size_t batch_bytes = 0;  ///< How much it may hold back, to write less often.
  /// If the writer appends: gives the offset of that many bytes of the file, which no other rank gets.
  std::function<std::size_t(std::size_t bytes)> reserve;
};

/// What the first rank knows once all tiles are written.
struct Completion {
  const OutputLayout& layout;
  bool is_amended = false;  ///< Whether its provenance is another than the work began with.
  std::string run;          ///< The fingerprint that it began with.
  /// Of each dataset, if the writer `wants_checksums`. None for work that an earlier release began.
  std::vector<Checksum> checksums;
};

/// One rank's part in writing one output, at the `work` of its OutputPaths. It never waits for another rank: its caller
/// has them meet between the calls, which come in this order.
class OutputWriter {
 public:
  /// What every rank needs to know of the work as the first has laid it out.
  struct Start {
    std::size_t size = 0;              ///< Where appending starts.
    std::vector<std::size_t> offsets;  ///< The format's own.
  };

  virtual ~OutputWriter() = default;

  /// Whether ranks add to the end of one file, and so need WriterContext::reserve.
  [[nodiscard]] virtual bool appends() const { return false; }
  [[nodiscard]] virtual bool wants_checksums() const { return false; }
  /// The first rank begins the work,
  virtual Start create(const OutputLayout& layout) = 0;
  /// or takes it back to a checkpoint.
  virtual Start restore(const FileLengths& lengths, const CancelToken& cancel) = 0;
  virtual void open(const Start& start, const WriterContext& context) = 0;
  [[nodiscard]] virtual Sink& sink(std::size_t dataset) = 0;

  /// For a checkpoint. Gives the lengths of this rank's own files.
  virtual FileLengths sync() = 0;
  /// Then the first rank adds those of the files that all share.
  virtual void measure(FileLengths& lengths) = 0;
  /// Whether the work at its path is still what this writer has opened.
  [[nodiscard]] virtual bool is_in_place() const = 0;

  // After the last tile, the chunks that no tile held whole are shared out and encoded.
  [[nodiscard]] virtual bool has_chunks() const = 0;
  /// Lets other nodes see what this rank has written.
  virtual void flush() = 0;
  [[nodiscard]] virtual std::vector<ChunkId> missing_chunks() const = 0;
  /// Any thread may call it.
  virtual void encode(const ChunkId& id) = 0;

  /// Leaves the work complete, sealed and synced.
  virtual void complete(const Completion& completion) = 0;
  /// The first rank gives it the output's name.
  virtual void publish() = 0;
};

}  // namespace ferry::detail
