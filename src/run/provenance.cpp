#include "run/provenance.hpp"

#include "core/json.hpp"
#include "device/python_function.hpp"
#include "resume/dependencies.hpp"

namespace ferry::detail {

Provenance provenance_of(const PreparedJob& prepared) {
  nlohmann::json kernels = nlohmann::json::array();
  for (const KernelSpec& spec : prepared.job.kernels) {  // The job says what the other steps do, on any device.
    kernels.push_back({{"kernel", spec.kernel.value}, {"hash", prepared.users_code.at(spec.number).source_hash}});
    if (!spec.chosen.empty()) kernels.back()["values"] = spec.chosen;
  }
  nlohmann::json inputs = nlohmann::json::object();
  for (const fs::path& file : prepared.inputs.files)
    inputs[file.string()] = prepared.inputs.manifest.file(file).stamp.substr(file.string().size() + 1);
  for (const ArraySpec& spec : prepared.job.arrays) {
    if (!spec.given) continue;
    const HostArray& given = *spec.given;
    inputs[fmt::format("{}, from memory", spec.name.value)] =
        fmt::format("{} ({}) {}", name_of(given.type), fmt::join(given.shape, ", "),
                    digest({reinterpret_cast<const char*>(given.data), given.bytes()}));
  }
  Provenance provenance{prepared.job.resolved, dump_json(kernels), dump_json(inputs), {}, kCorrections};
  provenance.fingerprint = digest(provenance.job + provenance.kernels + provenance.inputs);
  return provenance;
}

std::string dependencies_of(const PreparedJob& prepared) {
  FileVersions files;
  for (const auto& [number, binary] : prepared.users_code)
    files.insert(binary.dependencies.begin(), binary.dependencies.end());
  FileVersions auxiliaries;
  for (const auto& [file, stamp] : prepared.inputs.describing_files) {
    if (!std::ranges::binary_search(prepared.inputs.files, fs::path(file))) auxiliaries[file] = digest(stamp);
  }
  return with_files(with_auxiliary_files(record_of_links(prepared.inputs.files), auxiliaries), files,
                    fs::path(prepared.job.path).parent_path());
}

FileVersions imported_by(const PreparedJob& prepared) {
  FileVersions files;
  for (const auto& [number, binary] : prepared.users_code) {
    if (binary.python) files.merge(binary.python->imported());
  }
  return files;
}

}  // namespace ferry::detail
