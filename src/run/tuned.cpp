#include "run/tuned.hpp"

#include "core/checked.hpp"
#include "run/tuning_file.hpp"

namespace ferry::detail {
namespace {

// Another search for the same call, on other data or tiles, may have caught what this one's sample did not show.
bool is_refuted(const Measurement& measurement, const TuningKey& key, const std::vector<TuningRecord>& records) {
  return std::ranges::any_of(records, [&](const TuningRecord& other) {
    return other.key.call == key.call && other.key.tolerance == key.tolerance &&
           std::ranges::any_of(other.measurements, [&](const Measurement& m) {
             return m.variant == measurement.variant &&
                    (m.status == Measurement::Outcome::kWrong || m.status == Measurement::Outcome::kFault);
           });
  });
}

// Of several searches for one kernel, the latest of those that are most like this job counts.
std::optional<Measurement> best_known(const KernelSpec& step, const Job& job, const std::string& device) {
  const TuningKey wanted = tuning_key(step, job);
  std::vector<TuningRecord> records =
      blame(checked(step.tuned).place, [&] { return read_tuning(checked(step.tuned).value); });
  std::erase_if(records, [&](const TuningRecord& record) {
    const TuningKey& key = record.key;
    return key.device != device || key.kernel != wanted.kernel || key.hash != wanted.hash ||
           key.reference != wanted.reference;
  });
  std::optional<Measurement> best;
  std::pair<bool, bool> best_likeness;
  for (const TuningRecord& record : records) {
    const std::pair likeness{record.key.call == wanted.call, record.key.data == wanted.data};
    if (likeness < best_likeness) continue;
    for (const Measurement& measurement : record.ranking(checked(step.tune))) {
      if (is_refuted(measurement, record.key, records)) continue;
      best = measurement;
      best_likeness = likeness;
      break;
    }
  }
  return best;
}

}  // namespace

std::string tuning_device(const RankResources& resources) {
  return resources.gpu ? resources.gpu->name : processor_name();
}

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
          const std::string device = tuning_device(session.resources().front());
          const auto best = best_known(step, job, device);
          if (!best) {
            warnings.push_back(
                fmt::format("{}: '{}' has no result for this source and default of {} on {}, so the defaults are used; "
                            "run 'ferry tune'",
                            step.tuned->place.str(), checked(step.tuned).value, step.kernel.value, device));
          }
          return encode_measurement(best.value_or(defaults));
        })).variant;
    step.chosen = describe(*step.tune, variant);
    session.world().agree([&] { step = with_variant(step, variant); });
  }
  return warnings;
}

}  // namespace ferry::detail
