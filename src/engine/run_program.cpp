#include "engine/run_program.hpp"

#include "core/checked.hpp"
#include "engine/engine.hpp"
#include "pipeline/launch_check.hpp"
#include "session/build_steps.hpp"

namespace ferry::detail {

Statistics run_program(const Program& program, Bindings bindings, const Session& session, const CancelToken& cancel) {
  std::vector<Binary> binaries;
  std::optional<LoadedProgram> loaded;
  Plan plan;
  session.world().agree([&] {
    binaries = build_steps(
        program, {session.kernel_cache(), session.thread_pool(), session.log(), session.device().target(), cancel});
    plan = make_plan(program, session.machine());
    check_launches(plan, loaded.emplace(program, binaries, session.device(), session.kernel_cache()));
  });
  ArrayVersions versions(program, session, std::move(bindings), {});
  Engine engine(plan, checked(loaded), session, versions, cancel);
  engine.run(Engine::Inspector{});
  return engine.statistics();
}

}  // namespace ferry::detail
