#include "cli/commands.hpp"

namespace ferry {

Job sample_job(const LoadedFile& loaded) {
  Params params = loaded.overrides;
  for (const auto& [name, values] : loaded.file.foreach (params)) params[name.value] = values[0].value;
  return loaded.file.job(params);
}

std::vector<LoadedFile> load_job_files(const Arguments& arguments, const World& world) {
  Strings texts;  // Read once, so that every rank has the same job even if a file is being edited.
  for (const std::string& path : arguments.jobs) texts.push_back(world.on_first([&] { return read_job_file(path); }));

  std::vector<LoadedFile> files;
  world.agree([&] {
    Params unclaimed = arguments.overrides;
    for (std::size_t i = 0; i < texts.size(); ++i) {
      LoadedFile& loaded = files.emplace_back(LoadedFile{{texts[i], arguments.jobs[i]}, {}});
      for (const std::string& name : loaded.file.declared_params()) {
        if (const auto given = arguments.overrides.find(name); given != arguments.overrides.end())
          loaded.overrides.insert(*given);
        unclaimed.erase(name);
      }
    }
    files[0].overrides.merge(unclaimed);  // It refuses those.
    for (const LoadedFile& loaded : files) sample_job(loaded);
  });
  return files;
}

}  // namespace ferry
