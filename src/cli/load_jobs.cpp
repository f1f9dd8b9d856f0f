#include "cli/commands.hpp"
#include "job/load.hpp"

namespace ferry {

std::vector<Job> load_jobs(const Arguments& arguments, const World& world) {
  Strings texts;  // Read once, so that every rank has the same job even if a file is being edited.
  for (const std::string& path : arguments.jobs) texts.push_back(world.on_first([&] { return read_job_file(path); }));

  std::vector<Job> jobs;
  world.agree([&] {
    std::vector<Strings> declared;
    Params unclaimed = arguments.overrides;
    for (std::size_t i = 0; i < texts.size(); ++i) {
      for (const std::string& name : declared.emplace_back(declared_params(texts[i], arguments.jobs[i])))
        unclaimed.erase(name);
    }
    for (std::size_t i = 0; i < texts.size(); ++i) {
      Params overrides = unclaimed;  // The first job refuses those.
      for (const std::string& name : declared[i]) {
        if (const auto given = arguments.overrides.find(name); given != arguments.overrides.end())
          overrides.insert(*given);
      }
      jobs.push_back(parse_job(texts[i], arguments.jobs[i], overrides));
    }
  });
  return jobs;
}

}  // namespace ferry
