#include "cli/commands.hpp"
#include "tune/tune.hpp"

namespace ferry::detail {

Status tune_command(const Arguments& arguments, const World& world, const Log& log) {
  for (const LoadedFile& loaded : load_job_files(arguments, world)) {
    Params params = Combinations(loaded.file, loaded.overrides, world).params(0);
    params.insert(loaded.overrides.begin(), loaded.overrides.end());
    tune::tune_job({loaded.text, loaded.file.path(), params, 0, arguments.options, arguments.tune}, world, log);
  }
  return Status::kDone;
}

}  // namespace ferry::detail
