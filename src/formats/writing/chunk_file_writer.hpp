#pragma once

#include <mutex>
#include <set>
#include "core/checked.hpp"
#include "formats/output_writer.hpp"
#include "formats/writing/dataset_sink.hpp"

namespace ferry::detail {

/// Writes an output whose work is a folder with a file for each chunk. Each rank writes its own, and lists them in a
/// file of its own. Only those that a checkpoint has listed count after a crash.
class ChunkFileWriter : public OutputWriter {
 public:
  /// Every dataset has chunks, unless it is a scalar.
  ChunkFileWriter(const OutputPaths& paths, std::vector<OutputDataset> datasets)
      : path_(paths.name), datasets_(std::move(datasets)), work_(paths.work()) {}

  Start create(const OutputLayout& layout) final;
  Start restore(const FileLengths& lengths, const CancelToken& cancel) final;
  void open(const Start& start, const WriterContext& context) override;
  [[nodiscard]] Sink& sink(std::size_t dataset) final { return sinks_.at(dataset); }
  FileLengths sync() final;
  void measure(FileLengths& lengths) final;
  [[nodiscard]] bool is_in_place() const final { return checked(folder_).is_at_its_path(); }
  [[nodiscard]] bool has_chunks() const final { return true; }
  void flush() final;
  [[nodiscard]] std::vector<ChunkId> missing_chunks() const final;
  void encode(const ChunkId& id) final { sinks_.at(id.dataset).encode_from_pieces(id.chunk); }
  void complete(const Completion& /*completion*/) override { sync(); }

 protected:
  /// Once it is open.
  [[nodiscard]] const WriterContext& context() const { return checked(context_); }
  /// Writes whatever else the work starts with.
  virtual void lay_out(const OutputLayout& layout) = 0;
  [[nodiscard]] virtual fs::path file_of(const ChunkId& id) const = 0;
  /// What the file holds.
  [[nodiscard]] virtual std::string encoded(const ChunkId& id, std::span<const std::byte> cell) const = 0;
  /// Whether `written_files` is used.
  [[nodiscard]] virtual bool lists_checksums() const { return false; }
  /// Where `publish` moves the file by itself, if it does.
  [[nodiscard]] virtual fs::path published_file_of(const ChunkId& /*id*/) const { return {}; }

  [[nodiscard]] fs::path work(std::string_view suffix = {}) const { return work_.string() + std::string(suffix); }
  /// With its folders. The next `sync` syncs them all.
  void write(const fs::path& file, std::string_view bytes);

  struct Listed {
    ChunkId id;
    std::size_t bytes;
  };
  struct Summed {
    Listed file;
    Checksum checksum;
  };
  /// Every rank's, in the order of their datasets and chunks.
  [[nodiscard]] std::vector<Summed> written_files() const;

  fs::path path_;
  std::vector<OutputDataset> datasets_;

 private:
  [[nodiscard]] std::vector<fs::path> lists(std::string_view kind) const;
  [[nodiscard]] std::vector<Listed> listed() const;
  void extend_lists();

  fs::path work_;
  std::optional<WriterContext> context_;
  std::optional<File> folder_;
  std::optional<File> list_;
  std::optional<File> sums_;
  std::size_t listed_count_ = 0;
  std::map<std::size_t, ChunkedSink> sinks_;
  std::mutex mutex_;
  std::vector<Summed> unlisted_;
  std::set<fs::path> unsynced_;
};

}  // namespace ferry::detail
