#include "cli/commands.hpp"
#include "verify/verify.hpp"

namespace ferry {

Status verify_command(const Arguments& arguments, const Log& log) {
  const World alone;
  std::vector<Job> jobs = load_jobs(arguments, alone);
  const Session session(alone, arguments.options, log);
  Status status = Status::kDone;
  for (Job& job : jobs) {
    for (const Error& finding : verify_job(std::move(job), session)) {
      fmt::print(stderr, "{}\n", finding.str());
      status = Status::kFailed;
    }
  }
  return status;
}

}  // namespace ferry
