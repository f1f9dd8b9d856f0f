#include "formats/hdf5/writer.hpp"

#include <fcntl.h>
#include "core/checked.hpp"
#include "core/error.hpp"
#include "formats/hdf5/chunk_parts.hpp"
#include "formats/hdf5/netcdf_output.hpp"
#include "formats/hdf5/netcdf_records.hpp"
#include "formats/hdf5/output_structure.hpp"
#include "formats/hdf5/seal.hpp"
#include "formats/hdf5/slab_chunks.hpp"
#include "formats/writing/dataset_sink.hpp"

namespace ferry::detail {
namespace {

std::string pieces_suffix(std::size_t dataset) { return fmt::format(".chunks/pieces{}", dataset); }
std::string part_suffix(const fs::path& part) { return ".chunks/" + part.filename().string(); }

// Puts a copy of a file's first bytes in its place, so that whoever has it open writes elsewhere.
void replace_by_copy(const fs::path& path, std::size_t bytes, const fs::path& draft, const CancelToken& cancel) {
  const File from(path, O_RDONLY);
  const File to(draft, O_RDWR | O_CREAT | O_TRUNC);
  const Bytes block(std::min(bytes, std::size_t{8} << 20U));
  for (std::size_t at = 0; at < bytes; at += block.size()) {
    cancel.throw_if_requested();
    const std::size_t size = std::min(block.size(), bytes - at);
    from.read(block.data(), size, at);
    to.write(block.data(), size, at);
  }
  to.sync();
  rename_durably(draft, path);
}

class Hdf5Writer final : public OutputWriter {
 public:
  Hdf5Writer(OutputPaths paths, std::vector<OutputDataset> datasets, bool is_netcdf)
      : paths_(std::move(paths)), datasets_(std::move(datasets)), is_netcdf_(is_netcdf) {}

  [[nodiscard]] bool appends() const override { return has_chunks(); }
  [[nodiscard]] bool wants_checksums() const override { return true; }

  [[nodiscard]] bool has_chunks() const override {
    return std::ranges::any_of(datasets_, [](const OutputDataset& dataset) { return !dataset.info.chunk.empty(); });
  }

  Start create(const OutputLayout& layout) override {
    if (has_chunks()) {
      fs::remove_all(work(".chunks"));
      make_folders(work(".chunks"));
    }
    for (std::size_t i = 0; i < datasets_.size(); ++i) {
      if (!datasets_[i].info.chunk.empty()) write_file(work(pieces_suffix(i)), "");
    }
    CreatedOutput created = create_output(work(), layout, is_netcdf_);
    if (is_netcdf_) add_room_for_slabs(work(), datasets_, created);
    bulk_ = std::move(created.bulk);
    return start_with(std::move(created.offsets), is_netcdf_);
  }

  // Chunks that were encoded after the checkpoint will be encoded again.
  Start restore(const FileLengths& lengths, const CancelToken& cancel) override {
    // A frozen run that wakes up would put its chunks where this one's are. Other writes of it hold the same values.
    if (const fs::path mark = paths_.doubt_mark(); has_chunks() && fs::exists(mark)) {
      for (const auto& [suffix, length] : lengths) {
        if (suffix.empty() || suffix.starts_with(".chunks/run"))
          replace_by_copy(work(suffix), length, work(".chunks/copy"), cancel);
      }
      fs::remove(mark);
    }
    for (const fs::path& part : parts()) {
      if (const auto length = lengths.find(part_suffix(part)); length != lengths.end()) {
        File(part, O_RDWR).truncate(length->second);
      } else {
        fs::remove(part);
      }
    }
    const OutputStructure structure = OutputStructure::load(work(".structure"));
    structure.write(File(work(), O_RDWR), lengths.at(""));
    return start_with(structure.offsets, structure.is_netcdf);
  }

  void open(const Start& start, const WriterContext& context) override {
    start_ = start;
    is_netcdf_ = start_.offsets.back() != 0;
    start_.offsets.pop_back();
    context_.emplace(context);
    const int flags = shared_write_flags(paths_.name.parent_path(), context.spans_nodes);
    data_.emplace(work(), flags);
    if (has_chunks())
      part_.emplace(work(fmt::format(".chunks/run{}.rank{}", context.run, context.rank)), checked(data_),
                    context.reserve, context.batch_bytes);
    for (std::size_t i = 0; i < datasets_.size(); ++i) {
      const DatasetInfo& info = datasets_[i].info;
      if (info.chunk.empty()) {
        const Box room = whole_chunks(info.shape, slabs(i));
        contiguous_.try_emplace(i, RawArray{checked(data_), start.offsets[i], room, size_of(info.type)});
      } else {
        const auto append = [this, i](Index chunk, std::span<const std::byte> data) {
          const Bytes filled = is_netcdf_ ? with_filled_overhang(datasets_[i], chunk, data) : Bytes();
          checked(part_).append(i, datasets_[i], chunk, filled.size() > 0 ? filled.span() : data);
        };
        chunked_.try_emplace(i, info, append, work(pieces_suffix(i)), flags, context.thread_pool);
      }
    }
  }

  [[nodiscard]] Sink& sink(std::size_t dataset) override {
    if (chunked_.contains(dataset)) return chunked_.at(dataset);
    return contiguous_.at(dataset);
  }

  FileLengths sync() override {
    if (part_) part_->flush();
    checked(data_).sync();
    for (const auto& sink : chunked_) sink.second.sync();
    if (!part_) return {};
    part_->file().sync();
    return {{part_suffix(part_->file().path()), part_->bytes()}};
  }

  void measure(FileLengths& lengths) override {
    if (!lengths.contains(".structure")) {
      OutputStructure structure = OutputStructure::of(checked(data_), datasets_, start_.offsets, start_.size, bulk_);
      structure.is_netcdf = is_netcdf_;
      structure.save(work(".structure"));
      lengths[".structure"] = fs::file_size(work(".structure"));
    }
    for (const auto& sink : chunked_)
      lengths[pieces_suffix(sink.first)] = fs::file_size(work(pieces_suffix(sink.first)));
    lengths[""] = part_ ? context().reserve(0) : start_.size;
  }

  [[nodiscard]] bool is_in_place() const override { return checked(data_).is_at_its_path(); }

  // A file system may hold a node's writes back from the others until they are synced.
  void flush() override {
    checked(part_).flush();
    if (context().spans_nodes) sync();
  }

  [[nodiscard]] std::vector<ChunkId> missing_chunks() const override {
    return detail::missing_chunks(datasets_, parts());
  }
  void encode(const ChunkId& id) override { chunked_.at(id.dataset).encode_from_pieces(id.chunk); }

  void complete(const Completion& completion) override {
    if (context().rank == 0) {
      const std::vector<OutputDataset> stored = is_netcdf_ ? h5::stored_netcdf_datasets(completion.layout) : datasets_;
      if (part_) index_chunks(checked(data_), context().reserve(0), stored, parts());
      index_slabs(checked(data_), placed_slabs(stored));
      if (completion.is_amended) rewrite_provenance(work(), completion.layout.provenance);
      if (!completion.checksums.empty())
        (is_netcdf_ ? h5::write_netcdf_seal : h5::write_seal)(checked(data_), stored, completion.checksums);
    }
    checked(data_).sync();
  }

  void publish() override { rename_durably(work(), paths_.name); }

 private:
  /// Once it is open.
  [[nodiscard]] const WriterContext& context() const { return checked(context_); }

  [[nodiscard]] fs::path work(std::string_view suffix = {}) const { return paths_.work(suffix); }

  // After the offsets comes whether the work is netCDF, which only the first rank can know of work that it resumes.
  [[nodiscard]] Start start_with(std::vector<std::size_t> offsets, bool is_netcdf) const {
    offsets.push_back(is_netcdf ? 1 : 0);
    return {fs::file_size(work()), std::move(offsets)};
  }

  [[nodiscard]] Shape slabs(std::size_t dataset) const { return is_netcdf_ ? slabs_of(datasets_[dataset]) : Shape{}; }

  [[nodiscard]] std::vector<PlacedSlabs> placed_slabs(const std::vector<OutputDataset>& stored) const {
    std::vector<PlacedSlabs> all;
    for (std::size_t i = 0; i < stored.size(); ++i) {
      const DatasetInfo& info = stored[i].info;
      if (const Shape chunk = slabs(i); !chunk.empty() && volume(info.shape) > 0)
        all.push_back({stored[i].name, info.shape, chunk, size_of(info.type), start_.offsets[i]});
    }
    return all;
  }

  // Every rank's, of every run.
  [[nodiscard]] std::vector<fs::path> parts() const {
    std::vector<fs::path> paths;
    if (!has_chunks()) return paths;
    for (const fs::directory_entry& held : fs::directory_iterator(work(".chunks"))) {
      if (held.path().filename().string().starts_with("run")) paths.push_back(held);
    }
    std::ranges::sort(paths);
    return paths;
  }

  OutputPaths paths_;
  std::vector<OutputDataset> datasets_;
  bool is_netcdf_;
  h5::Extents bulk_;  // Known to the run that creates the work, which also saves its structure.
  Start start_;
  std::optional<WriterContext> context_;
  std::optional<File> data_;
  std::optional<PartWriter> part_;
  std::map<std::size_t, ContiguousSink> contiguous_;
  std::map<std::size_t, ChunkedSink> chunked_;
};

}  // namespace

std::unique_ptr<OutputWriter> hdf5_writer(const OutputPaths& paths, std::vector<OutputDataset> datasets,
                                          bool is_netcdf) {
  return std::make_unique<Hdf5Writer>(paths, std::move(datasets), is_netcdf);
}

}  // namespace ferry::detail
