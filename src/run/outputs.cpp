#include "run/outputs.hpp"

#include <fcntl.h>

#include <cstring>

#include "cluster/shares.hpp"
#include "store/output_structure.hpp"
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

std::string pieces_suffix(std::size_t dataset) { return fmt::format(".chunks/pieces{}", dataset); }
std::string part_suffix(const fs::path& part) { return ".chunks/" + part.filename().string(); }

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
  if (resumed) lengths_ = resumed->lengths;
  for (std::size_t number = 0; number < files.size(); ++number) {
    Entry& entry = entries_.emplace_back();
    entry.file = files[number];
    entry.number = number;
    for (const ArrayId id : entry.file.arrays)
      entry.datasets.push_back(dataset_of(prepared.model, prepared.model.arrays[id]));
    const std::string bytes = world_.on_first([&] {
      if (resumed && !fs::exists(partial_path(entry.file.path))) return std::string();  // It has got its name.
      resumed ? restore(entry) : create(entry, {entry.datasets, prepared.inputs.coordinates, provenance});
      entry.size = fs::file_size(partial_path(entry.file.path));
      return std::string(reinterpret_cast<const char*>(entry.offsets.data()),
                         entry.offsets.size() * sizeof(std::size_t));
    });
    if (bytes.empty()) {
      entries_.pop_back();
      continue;
    }
    entry.offsets.resize(entry.datasets.size());
    std::memcpy(entry.offsets.data(), bytes.data(), bytes.size());
    if (entry.has_chunks()) entry.end.emplace(world_, entry.size);
    world_.agree([&] {
      try {
        open_sinks(entry, resumed ? resumed->run + 1 : 0, session);
      } catch (const Error& error) {
        fail("{}; an output must be on a file system that all ranks share", error.message());
      }
    });
  }
}

void Outputs::create(Entry& entry, const OutputLayout& layout) {
  if (entry.has_chunks()) {
    fs::remove_all(entry.chunk_folder());
    make_folders(entry.chunk_folder());
  }
  for (std::size_t i = 0; i < entry.datasets.size(); ++i) {
    if (!entry.datasets[i].info.chunk.empty()) write_file(partial_path(entry.file.path, pieces_suffix(i)), "");
  }
  entry.offsets = create_output(partial_path(entry.file.path), layout);
}

// Chunks that were encoded after the checkpoint will be encoded again.
void Outputs::restore(Entry& entry) const {
  const auto& lengths = lengths_.at(entry.number);
  for (const fs::path& part : entry.parts()) {
    if (const auto length = lengths.find(part_suffix(part)); length != lengths.end()) {
      File(part, O_RDWR).truncate(length->second);
    } else {
      fs::remove(part);
    }
  }
  const OutputStructure structure = OutputStructure::load(partial_path(entry.file.path, ".structure"));
  structure.write(File(partial_path(entry.file.path), O_RDWR), lengths.at(""));
  entry.offsets = structure.offsets;
}

void Outputs::open_sinks(Entry& entry, int run, const Session& session) {
  const int flags = shared_write_flags(entry.file.path.parent_path(), world_.spans_nodes());
  entry.data.emplace(partial_path(entry.file.path), flags);
  for (std::size_t i = 0; i < entry.offsets.size(); ++i) {
    const DatasetInfo& info = entry.datasets[i].info;
    std::unique_ptr<Sink>& sink = sinks_[entry.file.arrays[i]];
    if (info.chunk.empty()) {
      sink = std::make_unique<ContiguousSink>(
          RawArray{*entry.data, entry.offsets[i], Box::whole(info.shape), size_of(info.type)});
      continue;
    }
    if (!entry.part) {
      entry.part.emplace(
          entry.chunk_folder() / fmt::format("run{}.rank{}", run, world_.rank()), *entry.data,
          [&entry](std::size_t bytes) { return entry.end->add(bytes); },
          std::min(std::size_t{2} << 20U, session.machine().host_bytes / 64));
    }
    auto chunked = std::make_unique<ChunkedSink>(
        entry.datasets[i], i, *entry.part, partial_path(entry.file.path, pieces_suffix(i)), flags, session.workers());
    entry.chunked[i] = chunked.get();
    sink = std::move(chunked);
  }
}

WorkLengths Outputs::sync() {
  std::string mine;
  world_.agree([&] {
    for (Entry& entry : entries_) {
      if (entry.part) entry.part->flush();
      entry.data->sync();
      for (const auto& sink : entry.chunked) sink.second->sync();
      if (!entry.part) continue;
      entry.part->file().sync();
      mine += fmt::format("{} {} {} ", entry.number, part_suffix(entry.part->file().path()), entry.part->bytes());
    }
  });
  const Strings words = split(join(world_.gather(mine), ""), " ");
  for (std::size_t i = 0; i < words.size(); i += 3)
    lengths_[std::stoull(words[i])][words[i + 1]] = std::stoull(words[i + 2]);
  world_.agree([&] {
    for (Entry& entry : entries_) {
      if (world_.is_first()) add_lengths(entry);
    }
  });
  return lengths_;
}

void Outputs::add_lengths(Entry& entry) {
  auto& lengths = lengths_[entry.number];
  const auto measure = [&](const std::string& suffix) {
    lengths[suffix] = fs::file_size(partial_path(entry.file.path, suffix));
  };
  if (!lengths.contains(".structure")) {
    OutputStructure::of(*entry.data, entry.datasets, entry.offsets, entry.size)
        .save(partial_path(entry.file.path, ".structure"));
    measure(".structure");
  }
  for (const auto& sink : entry.chunked) measure(pieces_suffix(sink.first));
  lengths[""] = entry.end ? entry.end->add(0) : entry.size;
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
    if (world_.is_first()) index_chunks(*entry.data, entry.end->add(0), entry.datasets, entry.parts());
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
