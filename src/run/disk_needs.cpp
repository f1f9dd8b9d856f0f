#include "run/disk_needs.hpp"

#include "formats/format.hpp"
#include "plan/tile_sums.hpp"
#include "plan/traffic.hpp"

namespace ferry::detail {
namespace {

bool is_on_disk(const fs::path& path) {
  std::error_code missing;
  return fs::exists(path, missing);
}

std::string size_text(Integer bytes) { return format_bytes(static_cast<double>(bytes)); }

}  // namespace

std::string Shortage::refuse_or_warn() const {
  if (is_certain) refuse(place, "{}", message);
  return "the disk may be too small: " + message;
}

fs::path scratch_root_without_files(const Options& options, const World& world) {
  return options.scratch.value_or(world.spans_nodes() ? "." : environment("TMPDIR").value_or("/var/tmp"));
}

DiskNeeds::DiskNeeds(const PreparedJob& prepared, const Options& options, const World& world)
    : place_{prepared.job.path},
      scratch_folder_(prepared.outputs.empty() ? scratch_root_without_files(options, world)
                                               : options.scratch.value_or(prepared.outputs[0].path.parent_path())),
      replaces_always_(options.replace == Replace::kAlways) {
  for (const OutputFile& file : prepared.outputs) {
    Output& output = outputs_.emplace_back(Output{file.name, file.path, file.members, {}});
    for (std::size_t i = 0; i < file.arrays.size(); ++i) {
      const OutputDataset& dataset = file.layout.datasets[i];
      if (dataset.compression.codec != Compression::Codec::kNone || file.format->always_compresses() ||
          prepared.program.has_trial_length(prepared.program.arrays[file.arrays[i]].dims))
        continue;
      output.bytes[file.arrays[i]] =
          capped_product(volume(dataset.info.shape), static_cast<Index>(size_of(dataset.info.type)));
    }
  }
}

void DiskNeeds::count_scratch(const Program& program, const Plan& plan, std::size_t first_stage) {
  moments_.clear();
  bool has_scratch = false;
  for_each_pass(plan.stages, [&](const Pass& pass, Index /*rounds*/) {
    for (const Result& result : pass.results)
      has_scratch = has_scratch || std::ranges::count(result.storages, Storage::kScratch) > 0;
  });
  if (!has_scratch) return;
  std::size_t largest = 0;
  TrafficForecast().add(program, plan, [&](const PassTraffic& pass) {
    Moment& moment =
        moments_.emplace_back(Moment{pass.is_certain && pass.stage >= first_stage ? pass.in_scratch : 0, {}});
    for (const Result& result : pass.pass.results) {
      if (std::ranges::count(result.storages, Storage::kOutput) > 0) moment.written.push_back(result.array);
      if (std::ranges::count(result.storages, Storage::kScratch) == 0 ||
          program.arrays[result.array].bytes() <= largest)
        continue;
      largest = program.arrays[result.array].bytes();
      largest_in_scratch_ = program.describe(result.array);
    }
  });
}

/// What is on one disk when it is fullest.
struct DiskNeeds::Need {
  Index scratch = 0;
  Index outputs = 0;

  [[nodiscard]] Index all() const { return scratch + outputs; }
};

// An output's file has holes until it is written, so scratch that is freed before then does not add to it.
DiskNeeds::Need DiskNeeds::need_on(const std::vector<const Output*>& outputs, bool has_scratch) const {
  std::map<ArrayId, Index> unwritten;
  Need most;
  for (const Output* output : outputs) unwritten.insert(output->bytes.begin(), output->bytes.end());
  for (const auto& entry : unwritten) most.outputs = capped_sum(most.outputs, entry.second);
  Need now;
  for (std::size_t i = 0; has_scratch && i < moments_.size(); ++i) {
    now.scratch = moments_[i].scratch;
    for (const ArrayId id : moments_[i].written) {
      if (const auto found = unwritten.extract(id)) now.outputs = capped_sum(now.outputs, found.mapped());
    }
    if (now.all() > most.all()) most = now;
  }
  return most;
}

std::optional<Shortage> DiskNeeds::find(const DiskLedger& earlier, int restarts, const fs::path& own_scratch) const {
  struct Users {
    Disk disk;
    std::vector<const Output*> outputs;
  };
  std::map<std::uint64_t, Users> disks;
  const std::optional<Disk> of_scratch = disk_of(scratch_folder_);
  if (of_scratch) disks[of_scratch->id].disk = *of_scratch;
  for (const Output& output : outputs_) {
    if (const std::optional<Disk> disk = disk_of(output.path.parent_path()))
      disks.try_emplace(disk->id, Users{*disk, {}}).first->second.outputs.push_back(&output);
  }
  std::optional<Shortage> found;
  for (const auto& [id, users] : disks) {
    const bool has_scratch = of_scratch && of_scratch->id == id;
    const Need need = need_on(users.outputs, has_scratch);
    const Integer taken = earlier.contains(id) ? earlier.at(id) : 0;
    const Integer room = std::max<Integer>(0, users.disk.free_bytes - taken);
    if (need.all() <= room) continue;
    Integer written = has_scratch ? bytes_on_disk(own_scratch) : 0;
    for (const Output* output : users.outputs) {
      for (const char* suffix : {"", ".chunks"})
        written += bytes_on_disk(OutputPaths{output->path, restarts}.work(suffix));
    }
    if (need.all() - written <= room) continue;

    Strings names;
    Strings parts;
    Strings remedies{"Make room"};
    Place place = place_;
    fs::path folder = scratch_folder_;
    bool has_old = false;
    for (const Output* output : users.outputs) {
      if (need.outputs == 0 || output->bytes.empty()) continue;
      if (names.empty()) std::tie(place, folder) = std::pair(output->name.place, output->path.parent_path());
      names.push_back(fmt::format("'{}'", output->name.value));
      has_old = has_old || is_on_disk(output->members[0]);
    }
    if (need.scratch > 0) {
      folder = scratch_folder_;
      parts.push_back(
          fmt::format("{} of scratch, where the largest array is {}", size_text(need.scratch), largest_in_scratch_));
      remedies.emplace_back("give --scratch a folder on a larger disk");
      remedies.emplace_back("use more memory or ranks");
    }
    if (!names.empty()) {
      if (names.size() > 2) names = {fmt::format("{} and {} more", names[0], names.size() - 1)};
      parts.insert(parts.begin(), fmt::format("{} for {}", size_text(need.outputs), join(names, " and ")));
      remedies.emplace_back(has_old ? "remove the old output, which stays until the new one is complete"
                                    : "write to another disk");
      if (need.scratch == 0) remedies.emplace_back("give the output a 'compression'");
    }
    remedies.back().insert(0, "or ");
    found = {place,
             fmt::format("the job needs {}{} in '{}', which has {} free{}: {}. {}", size_text(need.all() - written),
                         written > 0 ? " more" : "", folder.string(), size_text(room),
                         taken != 0 ? " after the jobs before it" : "", join(parts, ", and "), join(remedies)),
             id, !users.disk.may_compress};
    if (found->is_certain) break;
  }
  return found;
}

std::optional<Shortage> DiskNeeds::shortage(const DiskLedger& earlier) const {
  std::optional<Shortage> found =
      find(earlier, 0, outputs_.empty() ? fs::path() : partial_path(outputs_[0].path, ".scratch"));
  if (!found || outputs_.empty()) return found;
  const auto exists = [](const Output& output) { return is_on_disk(output.members[0]); };
  if (is_on_disk(partial_path(outputs_[0].path, ".journal")) ||
      (!replaces_always_ && std::ranges::all_of(outputs_, exists)))
    found->is_certain = false;
  return found;
}

std::optional<Shortage> DiskNeeds::shortage(const Lease& lease) const {
  return find({}, lease.restarts(), lease.scratch());
}

void DiskNeeds::add_to(DiskLedger& ledger) const {
  for (const Output& output : outputs_) {
    const std::optional<Disk> disk = disk_of(output.path.parent_path());
    if (!disk) continue;
    Integer& added = ledger[disk->id];
    for (const auto& entry : output.bytes) added += entry.second;
    for (const fs::path& member : output.members) added -= bytes_on_disk(member);
    for (const char* suffix : {"", ".chunks", ".scratch"}) added -= bytes_on_disk(partial_path(output.path, suffix));
  }
}

}  // namespace ferry::detail
