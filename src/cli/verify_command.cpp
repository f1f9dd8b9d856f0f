#include "cli/commands.hpp"
#include "verify/verify.hpp"

namespace ferry::detail {

Status verify_command(const Arguments& arguments, const Log& log) {
  const World alone;
  const std::vector<LoadedFile> files = load_job_files(arguments, alone);
  const Session session(alone, arguments.options, log);
  Status status = Status::kDone;
  for (const LoadedFile& loaded : files) {
    for (const Error& finding : verify_job(Combinations(loaded.file, loaded.overrides, alone).job(0), session)) {
      fmt::print(stderr, "{}\n", finding.str());
      status = Status::kFailed;
    }
  }
  return status;
}

}  // namespace ferry::detail
