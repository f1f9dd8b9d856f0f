#include "run/outputs.hpp"

#include <fcntl.h>

#include <nlohmann/json.hpp>

namespace ferry {
namespace {

OutputDataset dataset_of(const Model& model, const Array& array) {
  OutputDataset dataset{array.spec.dataset.value, array.info(), array.spec.compression, {}, array.spec.attributes};
  for (std::size_t i = 0; i < array.rank(); ++i) {
    const Dim& dim = model.dims[array.dims[i]];
    dataset.dims.push_back(dim.is_named() ? dim.name : "");
  }
  return dataset;
}

fs::path part_path(const fs::path& output, int rank) { return chunk_folder(output) / fmt::format("rank{}", rank); }
fs::path pieces_path(const fs::path& output, std::size_t dataset) {
  return chunk_folder(output) / fmt::format("pieces{}", dataset);
}

Provenance provenance_of(const Prepared& prepared) {
  nlohmann::json kernels = nlohmann::json::array();
  for (StepId id = 0; id < prepared.binaries.size(); ++id) {
    if (prepared.model.steps[id].is_generated) continue;  // The job says what those do, on any device.
    kernels.push_back(
        {{"kernel", prepared.model.steps[id].spec.kernel.value}, {"hash", prepared.binaries[id].source_hash}});
  }
  Provenance provenance{prepared.job.resolved, kernels.dump(), {}};
  std::string everything = provenance.job + provenance.kernels;
  for (const fs::path& file : prepared.inputs.files) everything += "\n" + file_stamp(file);
  provenance.fingerprint = digest(everything);
  return provenance;
}

void check_against_inputs(const Prepared& prepared, const Name& file) {
  std::error_code missing;
  if (file.value.ends_with('/') || (fs::exists(file.value, missing) && !fs::is_regular_file(file.value, missing))) {
    refuse(file.place, "'{}' is a folder or a device; an output must be a file", file.value);
  }
  std::vector<fs::path> read = prepared.inputs.files;
  read.emplace_back(prepared.job.path);
  for (const fs::path& input : read) {
    if (fs::equivalent(input, file.value, missing) ||
        fs::equivalent(input, partial_path(true_path(file.value)), missing)) {
      refuse(file.place, "the output '{}' is {}a file that the job reads; write to another file", file.value,
             input == file.value ? "" : fmt::format("also '{}', ", input.string()));
    }
  }
}

}  // namespace

void check_outputs(const Prepared& prepared) {
  std::vector<const ArraySpec*> seen;
  for (const ArraySpec& spec : prepared.job.arrays) {
    if (spec.role != Role::kOutput) continue;
    check_against_inputs(prepared, spec.file);
    for (const ArraySpec* other : seen) {
      const std::string a = spec.dataset.value + "/";
      const std::string b = other->dataset.value + "/";
      if ((a.starts_with(b) || b.starts_with(a)) && true_path(spec.file.value) == true_path(other->file.value)) {
        refuse(spec.dataset.place, "'{}' at {} collides with '{}' at {} in '{}'", spec.name.value, spec.dataset.value,
               other->name.value, other->dataset.value, spec.file.value);
      }
    }
    seen.push_back(&spec);
  }
  if (seen.empty()) refuse({prepared.job.path}, "the job has no 'outputs', so running it would save nothing");
}

Outputs::Outputs(const Prepared& prepared, const World& world, bool overwrite) : prepared_(prepared), world_(world) {
  world.agree([&] {
    const std::vector<Array>& arrays = prepared.model.arrays;
    for (ArrayId id = 0; id < arrays.size(); ++id) {
      if (arrays[id].spec.role != Role::kOutput) continue;
      const fs::path path = true_path(arrays[id].spec.file.value);
      const auto known =
          std::find_if(files_.begin(), files_.end(), [&](const Entry& file) { return file.path == path; });
      Entry& file = known == files_.end() ? files_.emplace_back() : *known;
      file.name = arrays[id].spec.file;
      file.path = path;
      file.arrays.push_back(id);
      file.datasets.push_back(dataset_of(prepared.model, arrays[id]));
    }
    if (world.is_first()) up_to_date_ = claim(overwrite);
  });
  world.broadcast(bytes_of(up_to_date_));
}

bool Outputs::holds_result(const Entry& file, bool overwrite) const {
  if (std::error_code missing; overwrite || !fs::exists(file.path, missing)) return false;
  const auto fingerprint = fingerprint_of(file.path);
  if (fingerprint == provenance_.fingerprint) return true;
  refuse(file.name.place, "'{}' exists, and {}; pass --overwrite to replace it", file.name.value,
         fingerprint ? "the job, a kernel or an input has changed since it was written" : "is not an output of ferry");
}

bool Outputs::claim(bool overwrite) {
  check_outputs(prepared_);
  provenance_ = provenance_of(prepared_);
  const auto all_done = [&] {
    return std::count_if(files_.begin(), files_.end(),
                         [&](const Entry& file) { return holds_result(file, overwrite); }) == std::ssize(files_);
  };
  if (all_done()) return true;  // Before anything is created, so that it works in a folder that cannot be written.
  for (Entry& file : files_) blame(file.name.place, [&] { file.owner.emplace(file.path); });
  return all_done();  // Another run may have finished meanwhile.
}

Strings Outputs::names() const {
  Strings names;
  for (const Entry& file : files_) names.push_back(file.name.value);
  return names;
}

void Outputs::create(Workers& workers) {
  for (Entry& file : files_) {
    std::vector<std::size_t> offsets(file.arrays.size());
    world_.agree([&] {
      if (!file.owner) return;
      offsets = file.owner->create(file.datasets, prepared_.inputs.coordinates, provenance_);
      for (std::size_t i = 0; i < file.datasets.size(); ++i) {
        if (file.datasets[i].info.chunk.empty()) continue;
        make_folders(chunk_folder(file.path));
        const File created(pieces_path(file.path, i), O_RDWR | O_CREAT | O_TRUNC);
      }
    });
    world_.broadcast(std::as_writable_bytes(std::span(offsets)));
    world_.agree([&] {
      try {
        open_sinks(file, offsets, workers);
      } catch (const Error& error) {
        fail("{}; an output must be on a file system that all ranks share", error.what());
      }
    });
  }
}

void Outputs::open_sinks(Entry& file, const std::vector<std::size_t>& offsets, Workers& workers) {
  const int flags = shared_write_flags(file.path.parent_path(), world_.spans_nodes());
  file.data.emplace(partial_path(file.path), flags);
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    const DatasetInfo& info = file.datasets[i].info;
    if (info.chunk.empty()) {
      sinks_[file.arrays[i]] = std::make_unique<ContiguousSink>(
          RawArray{*file.data, offsets[i], Box::whole(info.shape), size_of(info.type)});
      continue;
    }
    if (!file.part) file.part.emplace(part_path(file.path, world_.rank()));
    auto sink =
        std::make_unique<ChunkedSink>(file.datasets[i], i, *file.part, pieces_path(file.path, i), flags, workers);
    chunked_.push_back(sink.get());
    sinks_[file.arrays[i]] = std::move(sink);
  }
}

void Outputs::publish() {
  std::set<const Entry*> with_parts;
  world_.agree([&] {
    for (ChunkedSink* sink : std::exchange(chunked_, {})) sink->finish();
    sinks_.clear();
    for (Entry& file : files_) {
      file.data->sync();
      file.data.reset();
      if (!file.part) continue;
      if (world_.spans_nodes()) file.part->sync();
      file.part.reset();
      with_parts.insert(&file);
    }
  });
  world_.agree([&] {
    if (!world_.is_first()) return;
    for (const Entry* file : with_parts) {
      std::vector<fs::path> parts;
      for (int rank = 0; rank < world_.size(); ++rank) parts.push_back(part_path(file->path, rank));
      move_chunks_in(partial_path(file->path), file->datasets, parts);
    }
    for (const Entry& file : files_) file.owner->publish();
  });
}

}  // namespace ferry
