#include "run/outputs.hpp"

#include <fcntl.h>

#include <cstring>

#include "cluster/shares.hpp"
#include "trace/trace.hpp"

namespace ferry::detail {
namespace {

OutputDataset dataset_of(const Model& model, const Array& array) {
  OutputDataset dataset{array.spec.dataset.value, array.info(), array.spec.compression, {}, array.spec.attributes};
  for (std::size_t i = 0; i < array.rank(); ++i) {
    const Dim& dim = model.dims[array.dims[i]];
    dataset.dims.push_back(dim.is_named() ? dim.name : "");
  }
  return dataset;
}

std::string pieces_name(std::size_t dataset) { return fmt::format("pieces{}", dataset); }

}  // namespace

bool Outputs::Entry::has_chunks() const {
  return std::ranges::any_of(datasets, [](const OutputDataset& dataset) { return !dataset.info.chunk.empty(); });
}

std::vector<fs::path> Outputs::Entry::parts() const {
  std::vector<fs::path> paths;
  if (!has_chunks()) return paths;
  for (const fs::directory_entry& held : fs::directory_iterator(chunk_folder())) {
    if (held.path().filename().string().starts_with("run")) paths.push_back(held);
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

Outputs::Outputs(const Prepared& prepared, const Provenance& provenance, const std::optional<Checkpoint>& resumed,
                 const Session& session)
    : world_(session.world()) {
  const std::vector<OutputFile>& files = prepared.outputs;
  first_path_ = files[0].path;
  if (resumed) earlier_parts_ = resumed->parts;
  for (std::size_t number = 0; number < files.size(); ++number) {
    Entry& entry = entries_.emplace_back();
    entry.file = files[number];
    entry.number = number;
    for (const ArrayId id : entry.file.arrays)
      entry.datasets.push_back(dataset_of(prepared.model, prepared.model.arrays[id]));
    std::size_t size = 0;
    const std::string bytes = world_.on_first([&] {
      if (resumed && !fs::exists(partial_path(entry.file.path))) return std::string();  // It has got its name.
      const auto offsets =
          create(entry, {entry.datasets, prepared.inputs.coordinates, provenance}, resumed.has_value());
      if (entry.has_chunks()) size = fs::file_size(partial_path(entry.file.path));
      return std::string(reinterpret_cast<const char*>(offsets.data()), offsets.size() * sizeof offsets[0]);
    });
    if (bytes.empty()) {
      entries_.pop_back();
      continue;
    }
    std::vector<std::size_t> offsets(entry.datasets.size());
    std::memcpy(offsets.data(), bytes.data(), bytes.size());
    if (entry.has_chunks()) entry.end.emplace(world_, size);
    world_.agree([&] {
      try {
        open_sinks(entry, offsets, resumed ? resumed->run + 1 : 0, session);
      } catch (const Error& error) {
        fail("{}; an output must be on a file system that all ranks share", error.message());
      }
    });
  }
}

std::vector<std::size_t> Outputs::create(const Entry& entry, const OutputLayout& layout, bool is_resumed) const {
  std::set<std::string> kept;
  for (std::size_t i = 0; i < entry.datasets.size(); ++i) {
    if (entry.datasets[i].info.chunk.empty()) continue;
    make_folders(entry.chunk_folder());
    const File created(entry.chunk_folder() / pieces_name(i), O_RDWR | O_CREAT);
    if (!is_resumed) created.truncate(0);
    kept.insert(pieces_name(i));
  }
  if (!kept.empty()) {  // Chunks that were encoded after the checkpoint will be encoded again.
    for (const fs::directory_entry& file : fs::directory_iterator(entry.chunk_folder())) {
      const auto part = earlier_parts_.find(fmt::format("{}/{}", entry.number, file.path().filename().string()));
      if (part != earlier_parts_.end()) File(file, O_RDWR).truncate(part->second);
      if (part == earlier_parts_.end() && !kept.contains(file.path().filename())) fs::remove(file);
    }
  }
  const fs::path path = partial_path(entry.file.path);
  return is_resumed ? restore_output(path, layout, end_of_chunks(entry.parts())) : create_output(path, layout);
}

void Outputs::open_sinks(Entry& entry, const std::vector<std::size_t>& offsets, int run, const Session& session) {
  const int flags = shared_write_flags(entry.file.path.parent_path(), world_.spans_nodes());
  entry.data.emplace(partial_path(entry.file.path), flags);
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    const DatasetInfo& info = entry.datasets[i].info;
    std::unique_ptr<Sink>& sink = sinks_[entry.file.arrays[i]];
    if (info.chunk.empty()) {
      sink = std::make_unique<ContiguousSink>(
          RawArray{*entry.data, offsets[i], Box::whole(info.shape), size_of(info.type)});
      continue;
    }
    if (!entry.part) {
      entry.part.emplace(
          entry.chunk_folder() / fmt::format("run{}.rank{}", run, world_.rank()), *entry.data,
          [&entry](std::size_t bytes) { return entry.end->add(bytes); },
          std::min(std::size_t{2} << 20U, session.machine().host_bytes / 64));
    }
    auto chunked = std::make_unique<ChunkedSink>(entry.datasets[i], i, *entry.part,
                                                 entry.chunk_folder() / pieces_name(i), flags, session.workers());
    entry.chunked[i] = chunked.get();
    sink = std::move(chunked);
  }
}

std::map<std::string, std::size_t> Outputs::sync() {
  std::string mine;
  world_.agree([&] {
    for (Entry& entry : entries_) {
      if (entry.part) entry.part->flush();
      entry.data->sync();
      for (const auto& sink : entry.chunked) sink.second->sync();
      if (!entry.part) continue;
      entry.part->file().sync();
      mine +=
          fmt::format("{}/{} {} ", entry.number, entry.part->file().path().filename().string(), entry.part->bytes());
    }
  });
  std::map<std::string, std::size_t> parts = earlier_parts_;
  const Strings words = split(join(world_.gather(mine), ""), " ");
  for (std::size_t i = 0; i < words.size(); i += 2) parts[words[i]] = std::stoull(words[i + 1]);
  return parts;
}

// The chunks that no tile held whole are in no part yet. The ranks share those out.
void Outputs::finish_chunks(Entry& entry) {
  const auto show_to_others = [&] {
    entry.part->flush();
    if (!world_.spans_nodes()) return;
    entry.data->sync();
    entry.part->file().sync();
  };
  world_.agree(show_to_others);
  const std::string bytes = world_.on_first([&] {
    const std::vector<ChunkId> missing = missing_chunks(entry.datasets, entry.parts());
    return std::string(reinterpret_cast<const char*>(missing.data()), missing.size() * sizeof(ChunkId));
  });
  world_.agree([&] {
    const TileRange share = share_of(world_.rank(), world_.size(), static_cast<Index>(bytes.size() / sizeof(ChunkId)));
    std::map<std::size_t, std::vector<Index>> mine;
    for (Index i = share.first; i < share.last; ++i) {
      ChunkId id{};
      std::memcpy(&id, bytes.data() + (i * sizeof id), sizeof id);
      mine[id.dataset].push_back(id.chunk);
    }
    for (const auto& [dataset, chunks] : mine) entry.chunked.at(dataset)->encode_from_pieces(chunks);
    show_to_others();
  });
  world_.agree([&] {
    if (world_.is_first()) index_chunks(*entry.data, entry.datasets, entry.parts());
  });
}

void Outputs::publish() {
  const trace::Span span([&] { return trace::Label{"finish the outputs"}; });
  for (Entry& entry : entries_) {
    if (entry.part) finish_chunks(entry);
  }
  world_.agree([&] {
    for (const Entry& entry : entries_) entry.data->sync();
  });
  world_.agree([&] {
    for (const Entry& entry : entries_) {
      if (world_.is_first()) rename_durably(partial_path(entry.file.path), entry.file.path);
    }
  });
}

}  // namespace ferry::detail
