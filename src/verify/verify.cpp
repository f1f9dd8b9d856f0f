#include "verify/verify.hpp"
#include "device/cpu/fibers.hpp"

#include "plan/axes.hpp"
#include "program/call.hpp"
#include "promise/advice.hpp"
#include "promise/compare.hpp"
#include "run/rehearsal.hpp"
#include "verify/sample.hpp"
#include "verify/trial.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kSampleBytes = std::size_t{16} << 20U;
/// A loop's first rounds may see only its starting values, which are often uniform.
constexpr Index kRounds = 3;

using Written = std::map<ArrayId, std::vector<std::byte>>;

class StepCheck {
 public:
  StepCheck(const LoadedProgram& loaded, StepId id, const State& before)
      : loaded_(loaded),
        program_(loaded.program()),
        id_(id),
        step_(program_.steps[id]),
        before_(before),
        cut_(common_cut(program_, {id})) {
    Group group;
    group.steps = {id};
    rules_ = axis_rules(program_, {group}, cut_);
    uncut_ = Trial(loaded, id, make_tiling(program_, cut_, rules_, sizes()), before).run();
  }

  [[nodiscard]] const Written& uncut() const { return uncut_; }

  /// Throws a Finding if the result depends on a shuffle from a lane that takes no part in it.
  void try_other_absent_lanes() const {
    set_absent_lane_bits(0x4141414141414141);
    const std::shared_ptr<void> reset(nullptr, [](void*) { set_absent_lane_bits(0); });
    if (const auto change = difference_with(rules_, sizes())) {
      throw Finding(step_.place,
                    fmt::format("{} uses a shuffle that reads a lane outside its mask, or one that has ended. CUDA "
                                "leaves that value undefined, and if it is not 0, {}. Let all lanes take part",
                                step_.label, *change));
    }
  }

  /// Throws a Finding. Gives the number of cuts that it tried.
  int try_cuts() {
    int tried = 0;
    Shape all = sizes();
    for (std::size_t i = 0; i < rules_.size(); ++i) {
      // Odd lengths, which no block or period in the data is likely to match.
      const auto piece = [&](Index pieces) { return round_up((rules_[i].size / pieces) | 1, rules_[i].unit); };
      for (const Index length : std::set{piece(2), piece(7)}) {
        if (length >= rules_[i].size) continue;
        Shape lengths = sizes();
        lengths[i] = length;
        if (const auto change = difference_with(rules_, lengths)) explain(i, lengths, *change);
        ++tried;
      }
      all[i] = piece(3);
    }
    if (rules_.size() < 2) return tried;
    if (const auto change = difference_with(rules_, all)) {
      throw Finding(
          step_.spec()->split[0].place,
          fmt::format("{} may be cut along each of its dims, but not along all at once: {}. Keep only one in 'split'",
                      step_.label, *change));
    }
    return tried + 1;
  }

 private:
  [[nodiscard]] Shape sizes() const {
    Shape lengths;
    for (const AxisRules& axis : rules_) lengths.push_back(axis.size);
    return lengths;
  }

  [[nodiscard]] std::optional<std::string> difference_with(const std::vector<AxisRules>& rules,
                                                           const Shape& lengths) const {
    for (const auto& [id, data] : Trial(loaded_, id_, make_tiling(program_, cut_, rules, lengths), before_).run()) {
      const bool is_sum = step_.reduce.contains(id) && !step_.reduce.at(id)->is_exact;
      if (auto change =
              difference(program_.arrays[id], uncut_.at(id), data, usual_tolerance(program_.arrays[id].type, is_sum)))
        return change;
    }
    return std::nullopt;
  }

  [[noreturn]] void explain(std::size_t i, const Shape& lengths, const std::string& change) const {
    std::vector<AxisRules> rules = rules_;
    const auto works = [&](Index width) {
      rules[i].halo = round_up(width, rules[i].unit);
      return !difference_with(rules, lengths);
    };
    // A halo counts only if it is clearly less than everything.
    const Index widest = step_.reduce.empty() ? (rules[i].size - 1) / 3 : 0;
    const BrokenPromise broken{rules[i].dim, lengths[i], change, narrowest_halo(rules_[i].halo, widest, works)};
    throw Finding(broken.place(program_, step_), broken.advice(program_, step_));
  }

  const LoadedProgram& loaded_;
  const Program& program_;
  StepId id_;
  const Step& step_;
  const State& before_;
  Cut cut_;
  std::vector<AxisRules> rules_;
  Written uncut_;
};

class Verifier {
 public:
  Verifier(const LoadedProgram& loaded, State state) : loaded_(loaded), state_(std::move(state)) {}

  /// False if a step could not run at all, so that later ones have no inputs.
  bool walk(const std::vector<Statement>& statements) {
    for (const Statement& statement : statements) {
      const auto* repeat = std::get_if<Repeat>(&statement);
      if (repeat == nullptr && !check(std::get<StepId>(statement))) return false;
      for (Index round = 0; repeat != nullptr && round < std::min(repeat->count, kRounds); ++round) {
        if (!walk(repeat->body)) return false;
      }
    }
    return true;
  }

  std::map<StepId, Error> findings;
  std::map<StepId, int> cuts_tried;

 private:
  bool check(StepId id) {
    std::optional<StepCheck> check;
    try {
      has_read_an_absent_lane();
      check.emplace(loaded_, id, state_);
      if (has_read_an_absent_lane()) check->try_other_absent_lanes();
      if (!findings.contains(id) && loaded_.program().steps[id].spec() != nullptr) cuts_tried[id] = check->try_cuts();
    } catch (const Finding& finding) {
      findings.emplace(id, finding);
    }
    if (!check) return false;
    for (const auto& [array, data] : check->uncut()) state_[array] = data;
    return true;
  }

  const LoadedProgram& loaded_;
  State state_;
};

}  // namespace

std::vector<Error> verify_job(Job job, const Session& session) {
  const Target target = session.device().target();
  PreparedJob prepared = prepare(job, session, {.target = target});
  check_plans(prepared, session, {.target = target});
  prepared = prepare(std::move(job), session, {.target = target, .is_for_a_sample = true});
  const LoadedProgram loaded = prepared.load(session);
  Program& program = prepared.program;
  program.tile.clear();
  shrink_to_sample(prepared, std::min(kSampleBytes, session.machine().host_bytes / 4));

  Strings lengths;
  for (const Dim& dim : program.dims) {
    lengths.push_back(
        fmt::format("{}={}{}", dim.name, dim.size, dim.bound ? fmt::format(" (of at most {})", *dim.bound) : ""));
  }
  session.log().info(fmt::format("ferry: verifying {} on {}, with a sample of {}", prepared.job.name,
                                 session.device().name(), join(lengths)));
  Verifier verifier(loaded, read_sample(prepared, session));
  verifier.walk(program.statements);

  std::vector<Error> findings;
  for (StepId id = 0; id < program.steps.size(); ++id) {
    if (program.steps[id].spec() == nullptr && !verifier.findings.contains(id)) continue;
    std::string outcome = "not run";
    if (const auto finding = verifier.findings.find(id); finding != verifier.findings.end()) {
      findings.push_back(finding->second);
      outcome = "FAULT";
    } else if (const auto tried = verifier.cuts_tried.find(id); tried != verifier.cuts_tried.end()) {
      outcome = tried->second == 0 ? "ok, uncut" : fmt::format("ok, cut in {}", counted(tried->second, "way"));
    }
    session.log().info(fmt::format("  {}: {}", program.steps[id].label, outcome));
  }
  return findings;
}

}  // namespace ferry::detail
