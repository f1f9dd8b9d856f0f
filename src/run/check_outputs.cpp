#include "run/check_outputs.hpp"
#include <sys/stat.h>
#include <set>
#include "formats/tiff/paging.hpp"
#include "formats/writing/series.hpp"
#include "run/netcdf_outputs.hpp"

namespace ferry::detail {
namespace {

bool is_within(const fs::path& inner, const fs::path& folder) {
  return std::ranges::mismatch(folder, inner).in1 == folder.end();
}

// The only folder that an output replaces is a Zarr store, or an empty one.
void check_is_replaceable(const OutputFile& output, const fs::path& path) {
  const Name& file = output.name;
  std::error_code missing;
  const fs::file_status status = fs::status(path, missing);
  if (output.format->is_folder() && fs::is_directory(status)) {
    if (&format_of(path) != output.format && !fs::is_empty(path))
      refuse(file.place, "'{}' is a folder that is no Zarr store, and ferry will not replace it", file.value);
  } else if ((file.value.ends_with('/') && !output.format->is_folder()) ||
             (fs::exists(status) && !fs::is_regular_file(status))) {
    refuse(file.place, "'{}' is a folder or a device; an output must be a file",
           output.members.size() == 1 ? file.value : path.string());
  }
}

void check_against_inputs(const PreparedJob& prepared, const OutputFile& output) {
  const Name& file = output.name;
  std::vector<fs::path> read = prepared.inputs.files;
  read.emplace_back(prepared.job.path);
  std::vector<fs::path> written = output.members;
  for (const fs::path& path : written) check_is_replaceable(output, path);
  written.push_back(partial_path(output.path));
  if (output.format->is_for_images())
    std::ranges::copy(Series(output.path, output.layout.datasets[0]).stale_files(), std::back_inserter(written));

  std::set<std::pair<dev_t, ino_t>> existing;
  struct stat status{};
  for (const fs::path& path : written) {
    if (::stat(path.c_str(), &status) == 0) existing.emplace(status.st_dev, status.st_ino);
  }
  std::error_code missing;
  const bool is_folder = fs::is_directory(output.path, missing);
  for (const fs::path& input : existing.empty() ? std::vector<fs::path>{} : read) {
    if (is_folder && is_within(true_path(input), output.path))
      refuse(file.place, "the output '{}' holds '{}', which the job reads; write to another store", file.value,
             input.string());
    if (::stat(input.c_str(), &status) != 0 || !existing.contains({status.st_dev, status.st_ino})) continue;
    refuse(file.place, "the output '{}' is {}a file that the job reads; write to another file", file.value,
           input == file.value ? "" : fmt::format("also '{}', ", input.string()));
  }
}

// All that is in the folder of a Zarr array is part of that array.
void check_outside_arrays(const PreparedJob& prepared, const OutputFile& output) {
  for (fs::path folder = output.path.parent_path(); folder.has_filename(); folder = folder.parent_path()) {
    std::error_code missing;
    if (!fs::exists(folder / "zarr.json", missing) && !fs::exists(folder / ".zarray", missing)) continue;
    for (const fs::path& input : prepared.inputs.files) {
      if (fs::equivalent(input, folder, missing))
        refuse(output.name.place, "the output '{}' is inside '{}', which the job reads; write it elsewhere",
               output.name.value, input.string());
    }
  }
}

// One would remove or replace the other.
void check_files_apart(const std::vector<OutputFile>& files) {
  std::map<fs::path, const OutputFile*> owners;
  for (const OutputFile& file : files) {
    for (const fs::path& member : file.members) {
      if (const auto [known, is_new] = owners.emplace(member, &file); !is_new)
        refuse(file.name.place, "'{}' is also a file of '{}'", member.string(), known->second->name.value);
    }
  }
  const auto inside =
      std::ranges::adjacent_find(owners, [](const auto& a, const auto& b) { return is_within(b.first, a.first); });
  if (inside != owners.end())
    refuse(std::next(inside)->second->name.place, "'{}' is inside the output '{}'",
           std::next(inside)->second->name.value, inside->second->name.value);
}

// In the order of their paths, a dataset comes just before one that would lie within it.
void check_datasets_apart(const Program& program, const OutputFile& file) {
  std::vector<std::pair<std::string, ArrayId>> paths;
  paths.reserve(file.arrays.size());
  for (const ArrayId id : file.arrays) paths.emplace_back(program.arrays[id].spec.dataset.value + "/", id);
  std::ranges::sort(paths);
  const auto outer =
      std::ranges::adjacent_find(paths, [](const auto& a, const auto& b) { return b.first.starts_with(a.first); });
  if (outer == paths.end()) return;
  const ArraySpec& spec = program.arrays[std::max(outer[0].second, outer[1].second)].spec;
  const ArraySpec& other = program.arrays[std::min(outer[0].second, outer[1].second)].spec;
  refuse(spec.dataset.place, "'{}' at {} collides with '{}' at {} in '{}'", spec.shown_name(), spec.dataset.value,
         other.shown_name(), other.dataset.value, spec.file.value);
}

void check_ome_output(const Program& program, const OutputFile& file) {
  if (!file.format->is_for_images() || !tiff::is_ome_name(file.path)) return;
  const tiff::Paging paging(file.path, Series(file.path, file.layout.datasets[0]).image());
  if (paging.is_ome) return;
  refuse(file.name.place, "cannot write '{}' to '{}': {}", program.arrays[file.arrays[0]].shown_name(), file.name.value,
         paging.refusal);
}

bool has_earlier_work(const OutputFile& file) {
  std::error_code missing;
  return fs::exists(file.members[0], missing) || fs::exists(partial_path(file.path), missing);
}

}  // namespace

void check_new_outputs(const PreparedJob& prepared) {
  for (const OutputFile& file : prepared.outputs) {
    check_netcdf_output(prepared.program, file);
    check_ome_output(prepared.program, file);
  }
}

void check_formats_of_names(const Job& job) {
  for (const ArraySpec& spec : job.arrays) {
    if (spec.role != Role::kOutput) continue;
    const fs::path name = spec.file.value;
    const Format& format = format_named_by(name);
    for (const fs::path& path : {name, partial_path(name)}) {
      if (!is_under_another_name(path, format)) continue;
      refuse(
          spec.file.place,
          "'{}' is HDF5, but an output with such a name is {}. Move it away, give the output a name that ends in .h5, "
          "or pass --overwrite to replace it",
          path.string(), format.name());
    }
  }
}

void check_outputs(const PreparedJob& prepared) {
  if (std::ranges::count(prepared.job.arrays, Role::kOutput, &ArraySpec::role) == 0)
    refuse({prepared.job.path}, "the job has no 'outputs', so running it would save nothing");
  check_files_apart(prepared.outputs);
  for (const OutputFile& file : prepared.outputs) {
    check_against_inputs(prepared, file);
    check_outside_arrays(prepared, file);
    check_datasets_apart(prepared.program, file);
    check_netcdf_output_if_new(prepared.program, file);
    if (!has_earlier_work(file)) check_ome_output(prepared.program, file);
  }
}

}  // namespace ferry::detail
