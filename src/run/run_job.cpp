#include "run/run_job.hpp"

#include "plan/describe.hpp"
#include "run/engine.hpp"

namespace ferry {

void run_job(Job job, const Session& session, JobReport& report) {
  const Stopwatch stopwatch;
  const World& world = session.world();
  const Log& log = session.log();
  report.name = job.name;
  Target target;
  world.agree([&] { target = session.device().target(); });
  const Prepared prepared = prepare(std::move(job), session.options().tile, target, world, session.workers());
  for (const Array& array : prepared.model.arrays) report.arrays.push_back(array.name());

  for (const std::string& warning : prepared.inputs.warnings) log.warn(warning);

  Plan plan;
  std::optional<Functions> functions;
  world.agree([&] {
    plan = make_plan(prepared.model, session.machine());
    functions.emplace(prepared, session.device());
    functions->check(plan);
  });
  Outputs outputs(prepared, world, session.options().overwrite);
  if (outputs.up_to_date()) {
    report.outcome = JobReport::Outcome::kUpToDate;
    log.info(fmt::format("ferry: {} is up to date; nothing to do", join(outputs.names())));
    return;
  }
  if (log.shows(Verbosity::kVerbose)) log.detail(describe_plan(prepared.model, plan));

  outputs.create(session.workers());
  RankReport mine{host_name(), session.device().name(), {}};
  {
    Engine engine(prepared, plan, *functions, session, outputs);
    engine.run();
    mine.tally = engine.tally();
  }
  outputs.publish();
  report.ranks = gather_reports(world, mine);
  report.outcome = JobReport::Outcome::kDone;
  report.seconds = stopwatch.seconds();
  log.info("ferry: " + summarise(report, outputs.names()));
}

}  // namespace ferry
