#include "run/tuned.hpp"

#include "run/tuning_file.hpp"

namespace ferry::detail {
namespace {

// Of several searches for one kernel, the latest for the same call counts, or else the latest.
std::optional<Measurement> best_known(const KernelSpec& step, const fs::path& job_path, const std::string& device) {
  const TuningKey wanted = tuning_key(step, job_path);
  std::optional<Measurement> best;
  bool has_same_call = false;
  for (const TuningRecord& record : blame(step.tuned->place, [&] { return read_tuning(step.tuned->value); })) {
    if (record.key.device != device || record.key.kernel != wanted.kernel || record.key.hash != wanted.hash) continue;
    const std::vector<Measurement> ranking = record.ranking(*step.tune);
    if (ranking.empty() || (has_same_call && record.key.call != wanted.call)) continue;
    best = ranking.front();
    has_same_call = record.key.call == wanted.call;
  }
  return best;
}

}  // namespace

std::string tuning_device(const Seat& seat) { return seat.gpu ? seat.gpu->name : processor_name(); }

Strings choose_variants(Job& job, const Target& target, const Session& session) {
  Strings warnings;
  for (KernelSpec& step : job.kernels) {
    if (!step.tune) continue;
    const Variant variant =
        decode_measurement(session.world().on_first([&] {
          const Measurement defaults{default_variant(*step.tune)};
          if (const Expr* unmet = unmet_restriction(*step.tune, defaults.variant)) {
            refuse(unmet->place, "the defaults ({}) do not meet the restriction '{}'; put values that do first",
                   describe(*step.tune, defaults.variant), unmet->source);
          }
          const bool is_elsewhere = target.is_cuda() && target.driver_major == 0;
          if (!step.tuned || is_elsewhere) return encode_measurement(defaults);
          const std::string device = tuning_device(session.seats().front());
          const auto best = best_known(step, job.path, device);
          if (!best) {
            warnings.push_back(fmt::format(
                "{}: '{}' has no result for this source of {} on {}, so the defaults are used; run 'ferry tune'",
                step.tuned->place.str(), step.tuned->value, step.kernel.value, device));
          }
          return encode_measurement(best.value_or(defaults));
        })).variant;
    step.chosen = describe(*step.tune, variant);
    session.world().agree([&] { step = with_variant(step, variant); });
  }
  return warnings;
}

}  // namespace ferry::detail
