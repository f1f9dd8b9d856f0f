#include "formats/writing/chunk_file_writer.hpp"

#include <fcntl.h>
#include "core/checked.hpp"
#include "core/error.hpp"

namespace ferry::detail {
namespace {

std::string suffix_of_pieces(std::size_t dataset) { return fmt::format(".chunks/pieces{}", dataset); }
std::string suffix_of_list(const fs::path& list) { return ".chunks/" + list.filename().string(); }

template <class Entry>
std::vector<Entry> entries_in(const std::vector<fs::path>& lists) {
  std::vector<Entry> all;
  for (const fs::path& path : lists) {
    const File list(path, O_RDONLY);
    const std::size_t before = all.size();
    all.resize(before + (list.size() / sizeof(Entry)));
    list.read(all.data() + before, (all.size() - before) * sizeof(Entry), 0);
  }
  return all;
}

}  // namespace

OutputWriter::Start ChunkFileWriter::create(const OutputLayout& layout) {
  for (const char* suffix : {"", ".chunks"}) {
    fs::remove_all(work(suffix));
    make_folders(work(suffix));
  }
  for (std::size_t i = 0; i < datasets_.size(); ++i) write_file(work(suffix_of_pieces(i)), "");
  lay_out(layout);
  for (const fs::path& path : std::exchange(unsynced_, {})) File(path, O_RDONLY).sync();
  return {};
}

OutputWriter::Start ChunkFileWriter::restore(const FileLengths& lengths, const CancelToken& cancel) {
  for (const char* kind : {"run", "sums"}) {
    for (const fs::path& list : lists(kind)) {
      if (const auto length = lengths.find(suffix_of_list(list)); length != lengths.end()) {
        File(list, O_RDWR).truncate(length->second);
      } else {
        fs::remove(list);
      }
    }
  }
  for (const auto& [id, bytes] : listed()) {
    cancel.throw_if_requested();
    std::error_code missing;
    const fs::path file = fs::exists(file_of(id)) ? file_of(id) : published_file_of(id);
    if (fs::file_size(file, missing) != bytes)
      refuse({}, "the unfinished work cannot be resumed: '{}' is gone or cut short. Remove '{}*' to start again",
             file_of(id).string(), work().string());
  }
  return {};
}

void ChunkFileWriter::open(const Start& /*start*/, const WriterContext& context) {
  context_.emplace(context);
  folder_.emplace(work(), O_RDONLY);
  list_.emplace(work(fmt::format(".chunks/run{}.rank{}", context.run, context.rank)), O_RDWR | O_CREAT | O_TRUNC);
  if (lists_checksums())
    sums_.emplace(work(fmt::format(".chunks/sums{}.rank{}", context.run, context.rank)), O_RDWR | O_CREAT | O_TRUNC);
  const int flags = shared_write_flags(path_.parent_path(), context.spans_nodes);
  for (std::size_t i = 0; i < datasets_.size(); ++i) {
    const auto store = [this, i](Index chunk, std::span<const std::byte> cell) {
      const std::string bytes = encoded({i, chunk}, cell);
      write(file_of({i, chunk}), bytes);
      const Checksum checksum = sums_ ? checksum_of(bytes, 0) : 0;
      const std::lock_guard lock(mutex_);
      unlisted_.push_back({{{i, chunk}, bytes.size()}, checksum});
    };
    sinks_.try_emplace(i, datasets_[i].info, store, work(suffix_of_pieces(i)), flags, context.thread_pool);
  }
}

void ChunkFileWriter::write(const fs::path& file, std::string_view bytes) {
  make_folders(file.parent_path());
  write_in_place(file, bytes);
  const std::lock_guard lock(mutex_);
  for (fs::path path = file; path != path_.parent_path() && unsynced_.insert(path).second;) path = path.parent_path();
}

void ChunkFileWriter::extend_lists() {
  std::vector<Listed> files;
  std::ranges::transform(unlisted_, std::back_inserter(files), &Summed::file);
  checked(list_).write(files.data(), files.size() * sizeof(Listed), listed_count_ * sizeof(Listed));
  if (sums_) sums_->write(unlisted_.data(), unlisted_.size() * sizeof(Summed), listed_count_ * sizeof(Summed));
  listed_count_ += files.size();
  unlisted_.clear();
}

FileLengths ChunkFileWriter::sync() {
  const std::vector<fs::path> paths(unsynced_.begin(), unsynced_.end());
  context().thread_pool.for_each(paths.size(), [&](std::size_t i) { File(paths[i], O_RDONLY).sync(); });
  unsynced_.clear();
  for (const auto& sink : sinks_) sink.second.sync();
  extend_lists();
  checked(list_).sync();
  FileLengths lengths{{suffix_of_list(checked(list_).path()), listed_count_ * sizeof(Listed)}};
  if (!sums_) return lengths;
  sums_->sync();
  lengths[suffix_of_list(sums_->path())] = listed_count_ * sizeof(Summed);
  return lengths;
}

void ChunkFileWriter::measure(FileLengths& lengths) {
  for (const auto& sink : sinks_)
    lengths[suffix_of_pieces(sink.first)] = fs::file_size(work(suffix_of_pieces(sink.first)));
}

void ChunkFileWriter::flush() {
  extend_lists();
  if (context().spans_nodes) sync();
}

std::vector<fs::path> ChunkFileWriter::lists(std::string_view kind) const {
  std::vector<fs::path> paths;
  for (const fs::directory_entry& held : fs::directory_iterator(work(".chunks"))) {
    if (held.path().filename().string().starts_with(kind)) paths.push_back(held);
  }
  return paths;
}

std::vector<ChunkFileWriter::Listed> ChunkFileWriter::listed() const { return entries_in<Listed>(lists("run")); }

std::vector<ChunkFileWriter::Summed> ChunkFileWriter::written_files() const {
  std::vector<Summed> all = entries_in<Summed>(lists("sums"));
  std::ranges::sort(all, {}, [](const Summed& entry) { return std::pair(entry.file.id.dataset, entry.file.id.chunk); });
  return all;
}

std::vector<ChunkId> ChunkFileWriter::missing_chunks() const {
  std::vector<std::vector<bool>> is_written;
  is_written.reserve(datasets_.size());
  for (const OutputDataset& dataset : datasets_)
    is_written.emplace_back(Grid(dataset.info.shape, dataset.info.chunk).count());
  for (const Listed& entry : listed()) is_written.at(entry.id.dataset).at(entry.id.chunk) = true;
  std::vector<ChunkId> missing;
  for (std::size_t i = 0; i < datasets_.size(); ++i) {
    for (Index chunk = 0; chunk < std::ssize(is_written[i]); ++chunk) {
      if (!is_written[i][chunk]) missing.push_back({i, chunk});
    }
  }
  return missing;
}

}  // namespace ferry::detail
