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

Outputs::Outputs(const Prepared& prepared, const Provenance& provenance, const std::optional<Checkpoint>& resumed,
                 const World& world, Workers& workers)
    : world_(world) {
  const std::vector<OutputFile>& files = prepared.outputs;
  first_path_ = files[0].path;
  if (resumed) earlier_parts_ = resumed->parts;
  for (std::size_t number = 0; number < files.size(); ++number) {
    Entry& entry = entries_.emplace_back();
    entry.file = files[number];
    entry.number = number;
    for (const ArrayId id : entry.file.arrays)
      entry.datasets.push_back(dataset_of(prepared.model, prepared.model.arrays[id]));
    const std::string bytes = world.on_first([&] {
      if (resumed && !fs::exists(partial_path(entry.file.path))) return std::string();  // It has got its name.
      const auto offsets =
          create(entry, {entry.datasets, prepared.inputs.coordinates, provenance}, resumed.has_value());
      return std::string(reinterpret_cast<const char*>(offsets.data()), offsets.size() * sizeof offsets[0]);
    });
    if (bytes.empty()) {
      entries_.pop_back();
      continue;
    }
    std::vector<std::size_t> offsets(entry.datasets.size());
    std::memcpy(offsets.data(), bytes.data(), bytes.size());
    world.agree([&] {
      try {
        open_sinks(entry, offsets, resumed ? resumed->run + 1 : 0, workers);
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
  return (is_resumed ? restore_output : create_output)(partial_path(entry.file.path), layout);
}

void Outputs::open_sinks(Entry& entry, const std::vector<std::size_t>& offsets, int run, Workers& workers) {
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
    if (!entry.part) entry.part.emplace(entry.chunk_folder() / fmt::format("run{}.rank{}", run, world_.rank()));
    auto chunked = std::make_unique<ChunkedSink>(entry.datasets[i], i, *entry.part,
                                                 entry.chunk_folder() / pieces_name(i), flags, workers);
    entry.chunked[i] = chunked.get();
    sink = std::move(chunked);
  }
}

std::map<std::string, std::size_t> Outputs::sync() {
  std::string mine;
  world_.agree([&] {
    for (const Entry& entry : entries_) {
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
void Outputs::move_chunks(Entry& entry) {
  const auto parts = [&] {
    std::vector<fs::path> paths;
    for (const fs::directory_entry& file : fs::directory_iterator(entry.chunk_folder())) {
      if (file.path().filename().string().starts_with("run")) paths.push_back(file);
    }
    std::sort(paths.begin(), paths.end());
    return paths;
  };
  const auto show_to_other_nodes = [&] {
    if (world_.spans_nodes()) entry.part->file().sync();
  };
  world_.agree(show_to_other_nodes);
  const std::string bytes = world_.on_first([&] {
    const std::vector<ChunkId> missing = missing_chunks(entry.datasets, parts());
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
    show_to_other_nodes();
  });
  world_.agree([&] {
    if (world_.is_first()) move_chunks_in(partial_path(entry.file.path), entry.datasets, parts());
  });
}

void Outputs::publish() {
  const trace::Span span([&] { return trace::Label{"finish the outputs"}; });
  for (Entry& entry : entries_) {
    if (entry.part) move_chunks(entry);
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
