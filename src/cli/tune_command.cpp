
#include "cli/commands.hpp"
#include "core/json.hpp"
#include "tune/tune.hpp"

namespace ferry::detail {

Status tune_command(const Arguments& arguments, const World& world, const Log& log) {
  const Log beside_json(world.is_first() ? arguments.verbosity : Verbosity::kSilent, stderr);
  nlohmann::ordered_json steps = nlohmann::ordered_json::array();
  for (const LoadedFile& loaded : load_job_files(arguments, world)) {
    Params params = Combinations(loaded.file, loaded.overrides, world).params(0);
    params.insert(loaded.overrides.begin(), loaded.overrides.end());
    const tune::Assignment assignment{loaded.text, loaded.file.path(), params, 0, arguments.options, arguments.tune};
    for (const tune::Best& best : tune::tune_job(assignment, world, arguments.json ? beside_json : log)) {
      if (!world.is_first()) continue;
      steps.push_back({{"job", loaded.file.path()},
                       {"step", best.step},
                       {"kernel", best.kernel},
                       {"best", best.measurement.variant},
                       {"seconds", best.measurement.median_seconds()},
                       {"file", best.file}});
    }
  }
  if (arguments.json && world.is_first()) fmt::print("{}\n", dump_json(nlohmann::ordered_json{{"steps", steps}}, 2));
  return Status::kDone;
}

}  // namespace ferry::detail
