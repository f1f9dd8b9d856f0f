#include "batch/run_files.hpp"

namespace ferry::detail {

Job sample_job(const LoadedFile& loaded) {
  Params params = loaded.overrides;
  for (const auto& [name, values] : loaded.file.foreach (params)) params[name.value] = values[0].value;
  return loaded.file.job(params);
}

std::vector<LoadedFile> load_job_files(const RunRequest& request, const World& world) {
  if (request.built) return {{{request.built, request.jobs.at(0), request.memory}}};
  Strings texts;  // Read once, so that every rank has the same job even if a file is being edited.
  for (const std::string& path : request.jobs)
    texts.push_back(world.on_first([&] { return request.job_text ? *request.job_text : read_job_file(path); }));

  const std::string variables = world.on_first(whole_environment);  // Nodes may have different ones.
  std::vector<LoadedFile> files;
  world.agree([&] {
    Params unclaimed = request.overrides;
    for (std::size_t i = 0; i < texts.size(); ++i) {
      LoadedFile& loaded =
          files.emplace_back(LoadedFile{{texts[i], request.jobs[i], variables, request.memory}, {}, texts[i]});
      for (const std::string& name : loaded.file.declared_params()) {
        if (const auto given = request.overrides.find(name); given != request.overrides.end())
          loaded.overrides.insert(*given);
        unclaimed.erase(name);
      }
    }
    files[0].overrides.merge(unclaimed);  // It refuses those.
    for (const LoadedFile& loaded : files) sample_job(loaded);
  });
  return files;
}

// Before the run, so that a mistake here does not cost its figures, or a data file.
}  // namespace ferry::detail
