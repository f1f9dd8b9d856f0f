#include "resume/lease.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>

#include <sys/resource.h>
#include "core/checked.hpp"
#include "formats/format.hpp"
#include "resume/dependencies.hpp"
#include "resume/earlier_formats.hpp"

namespace ferry::detail {
namespace {

fs::path journal_path(const OutputFile& file, int restarts) {
  return OutputPaths{file.path, restarts}.work(".journal");
}

bool is_there(const fs::path& path) {
  std::error_code missing;
  return fs::exists(path, missing);
}

bool has_work_on_record(const OutputFile& file) {
  return is_there(journal_path(file, 0)) || is_there(journal_path(file, 1)) ||
         is_there(earlier_found_folder(file.path));
}

bool has_leftovers(const OutputFile& file) {
  return is_there(partial_path(file.path, ".lock")) || has_work_on_record(file);
}

// Empty if there is none.
std::string output_packed_unasked(const Program& program) {
  for (const Array& array : program.arrays) {
    if (array.packed_type && !array.spec.pack) return array.shown_name();
  }
  return {};
}

// An output has a lock and its data; with chunks also a list of those, and each dataset's pieces.
void check_open_files(const Program& program, const std::vector<OutputFile>& files) {
  constexpr std::size_t kOthers = 8;
  std::size_t needed = kOthers;
  for (const OutputFile& file : files) {
    const auto chunked = static_cast<std::size_t>(
        std::ranges::count_if(file.arrays, [&](ArrayId id) { return !program.arrays[id].info().chunk.empty(); }));
    needed += 2 + (chunked > 0 ? 1 + chunked : 0);
  }
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0 && needed > limit.rlim_cur) {
    refuse(files.back().name.place,
           "these outputs need {} open files, and 'ulimit -n' allows {}. Raise it, or put several outputs in one file",
           needed, limit.rlim_cur);
  }
}

bool has_provenance(const fs::path& path) {
  try {
    return format_of(path).provenance(path).has_value();
  } catch (const Error&) {
    return false;
  }
}

// A run's lock outlasts its work, unless a user removes it. The work is looked for last, in case a run is starting.
void check_name_of_work(const OutputFile& file) {
  const fs::path work = partial_path(file.path);
  if (has_leftovers(file) || !is_there(work) || has_provenance(work)) return;
  refuse(file.name.place,
         "'{}.partial' is in the way, and is no work that ferry can resume; move it away, or pass --overwrite",
         file.name.value);
}

}  // namespace

fs::path Lease::scratch_of(const OutputPaths& first) const {
  if (!scratch_root_) return first.work(".scratch");
  return *scratch_root_ / fmt::format("{}.{}{}.scratch", first.name.filename().string(),
                                      digest(first.name.string()).substr(0, 12), first.infix());
}

Lease::Lease(const Program& program, std::vector<OutputFile> files, Provenance provenance, Corrections corrections,
             const Options& options, const ReadingContext& context)
    : files_(std::move(files)),
      replace_(options.replace),
      provenance_(std::move(provenance)),
      job_folder_(fs::path(program.job_path).parent_path()),
      corrections_(std::move(corrections)),
      packed_unasked_(output_packed_unasked(program)),
      scratch_root_(options.scratch) {
  header_.provenance = provenance_;
  header_.id = digest(
      fmt::format("{} {} {}", host_name(), ::getpid(), std::chrono::system_clock::now().time_since_epoch().count()));
  for (const OutputFile& file : files_) existing_.emplace_back(file, context);
  // Before anything is created, so that it works in a folder that cannot be written.
  if (up_to_date_ = hold_result(); up_to_date_ && std::ranges::none_of(files_, has_leftovers)) return;
  check_open_files(program, files_);
  if (replace_ == Replace::kNever || replace_ == Replace::kIfChanged) std::ranges::for_each(files_, check_name_of_work);
  for (const OutputFile& file : files_) {
    blame(file.name.place, [&] {
      if (!is_there(file.path.parent_path())) make_folders(file.path.parent_path());
      locks_.emplace_back(partial_path(file.path, ".lock"), file.name.value, context.cancel, [&] {
        for (int restarts = 0; restarts == 0 || is_there(journal_path(files_[0], restarts)); ++restarts) {
          const fs::path mark = OutputPaths{file.path, restarts}.doubt_mark();
          if (is_there(mark.parent_path())) write_file(mark, "");
        }
      });
    });
  }
  up_to_date_ = hold_result();  // Another run may have finished meanwhile.
  blame(files_[0].name.place, [&] {
    find_work();
    look_at_journals();
  });
}

Lease::~Lease() {
  if (locks_.empty() || checkpoint_ || !std::ranges::all_of(locks_, &OutputLock::is_held)) return;
  up_to_date_ ? remove_all_work() : remove_work(restarts_);
}

void Lease::lay_out(const std::vector<OutputFile>& files) {
  std::ranges::copy(files, files_.begin());
  if (checkpoint_ && !checkpoint_->work.lengths.empty()) return;
  remove_outputs_work(restarts_);  // A run may have created them after its last checkpoint.
  for (std::size_t i = 0; i < files_.size(); ++i) blame(files_[i].name.place, [&] { check_may_replace(i); });
}

void Lease::check() const {
  if (!std::ranges::all_of(locks_, &OutputLock::is_held))
    fail("another ferry has taken over '{}', or its lock file was removed", files_[0].name.value);
}

// If they do not, all of them are written again.
bool Lease::hold_result() {
  if (replace_ == Replace::kAlways) return false;
  bool all_do = true;
  for (std::size_t i = 0; i < files_.size() && all_do; ++i)
    all_do = blame(files_[i].name.place, [&] { return holds_result(i); });
  for (std::size_t i = 0; i < files_.size() && !all_do; ++i) blame(files_[i].name.place, [&] { check_may_replace(i); });
  return all_do;
}

// What a user has added does not spoil it.
bool Lease::holds_result(std::size_t number) {
  ExistingOutput& existing = existing_[number];
  existing.look();
  const std::optional<Provenance>& found = existing.provenance();
  if (!existing.has_all_files() || !found || change_since(*found, false)) return false;
  const OutputCondition condition = existing.likely_condition();
  return condition.lost.empty() && condition.edited.empty();
}

void Lease::check_may_replace(std::size_t number) {
  if (replace_ == Replace::kAlways || replace_ == Replace::kUnlessUpToDate) return;
  ExistingOutput& existing = existing_.at(number);
  existing.look();
  if (existing.first().empty()) return;
  const Name& name = files_[number].name;
  const std::optional<Provenance>& found = existing.provenance();
  const auto change = found ? change_since(*found, false) : std::nullopt;
  const std::string first = files_[number].members.size() == 1 ? name.value : existing.first().string();
  if (change && replace_ == Replace::kNever)
    refuse(name.place, "'{}' exists, and {} since it was written; pass --overwrite to replace it", first, change->text);
  const OutputCondition condition = existing.sure_condition();
  if (!found && condition.edited.ends_with(kNoOutput))
    refuse(name.place, "'{}' exists, and {}; pass --overwrite to replace it", first, kNoOutput);
  if (const std::string& edit = condition.edited.empty() ? condition.added : condition.edited; !edit.empty()) {
    refuse(name.place,
           "'{}' has been changed since ferry wrote it: {}. Move it away, or pass --overwrite to replace it",
           name.value, edit);
  }
  if (!condition.lost.empty() && replace_ == Replace::kNever)
    refuse(name.place, "'{}' is incomplete: {}. Pass --update or --overwrite to write it again", name.value,
           condition.lost);
}

std::optional<Change> Lease::change_since(const Provenance& then, bool is_unfinished) const {
  if (auto change = what_changed(then, provenance_, corrections_, is_unfinished)) return change;
  const auto dependency = changed_dependency(then, provenance_, job_folder_);
  return dependency ? std::optional(Change{*dependency}) : std::nullopt;
}

// Work that an earlier release began has no seals, and goes on saying so by its corrections.
std::optional<Provenance> Lease::amended(const FileVersions& imported) const {
  Provenance last = provenance_;
  last.corrections = begun_with().corrections;
  last.dependencies = with_files(last.dependencies, imported, job_folder_);
  const bool is_same = last.fingerprint == begun_with().fingerprint && last.dependencies == begun_with().dependencies;
  return is_same ? std::nullopt : std::optional(last);
}

// Work that was begun again counts from its first checkpoint. Until then, the work beside it is judged afresh.
void Lease::find_work() {
  const auto has_checkpoint = [&](int restarts) {
    const auto journal = read_journal(journal_path(files_[0], restarts));
    return journal && journal->checkpoint;
  };
  while (has_checkpoint(restarts_ + 1)) ++restarts_;
  if (has_work_on_record(files_[0])) remove_work(restarts_ + 1);
}

void Lease::look_at_journals() {
  std::vector<std::optional<Journal>> journals;
  for (const OutputFile& file : files_) {
    const auto& journal = journals.emplace_back(read_journal(journal_path(file, restarts_)));
    if (!journal) continue;
    Provenance then = journal->header.provenance;
    if (journal->checkpoint && !then.dependencies.empty())
      then.dependencies = with_files(then.dependencies, journal->checkpoint->work.imported, job_folder_);
    const auto change = change_since(then, true);
    if (!change) continue;
    // Its author knew that nothing would be packed, and so has probably done that in the job.
    if (change->is_correction && then.corrections < static_cast<int>(Correction::kPackedOutput) &&
        !packed_unasked_.empty() && !up_to_date_ && replace_ != Replace::kAlways) {
      refuse(file.name.place,
             "the unfinished work on '{}' is from a ferry that did not pack, so the job may do that itself; give '{}' "
             "'pack: false' if it does, or 'pack: true' for ferry to pack it",
             file.name.value, packed_unasked_);
    }
    if (change->is_correction && journals[0] && checked(journals[0]).header.format < kJournalFormat)
      return set_aside(change->text + " since it was started");
    if (up_to_date_) return locks_.clear();  // It is someone else's, and in no one's way.
    return start_again(change->text + " since it was started");
  }
  if (up_to_date_) return;
  if (restarts_ == 0 && is_there(earlier_found_folder(files_[0].path))) return set_aside(std::string(kEarlierPlan));
  if (!journals[0] || !checked(journals[0]).checkpoint) {
    if (journals[0] || is_there(scratch())) remove_work(restarts_);
    return;
  }

  const Checkpoint& last = checked(checked(journals[0]).checkpoint);
  for (std::size_t i = 0; i < files_.size(); ++i) {
    const fs::path& named = files_[i].members[0];
    const auto published = last.is_last && is_there(named) ? format_of(named).provenance(named) : std::nullopt;
    const bool is_named = published && !change_since(*published, true);
    const bool is_ours = journals[i] && checked(journals[i]).header.id == checked(journals[0]).header.id;
    if (is_ours && last.work.lengths.empty()) continue;  // The job was still finding the lengths of its outputs.
    if (!is_ours || (!is_there(work(files_[i])) && !is_named)) {
      return start_again(fmt::format("its part of '{}' is gone", files_[i].name.value));
    }
    if (is_under_another_name(work(files_[i]), *files_[i].format)) return start_again("it is HDF5");
    if (is_named && !is_there(work(files_[i]))) continue;
    for (const auto& [suffix, length] : last.work.lengths.at(i)) {
      const fs::path path = work(files_[i], suffix);
      if (!is_there(path) || fs::file_size(path) < length)
        return start_again(fmt::format("'{}' {}", path.string(), is_there(path) ? "is cut short" : "is gone"));
    }
  }
  for (const std::string& name : last.scratch_files()) {
    if (!is_there(scratch() / name))
      return start_again(
          fmt::format("'{}' is missing; if it was started with --scratch, give the same", (scratch() / name).string()));
  }
  header_ = checked(journals[0]).header;
  journal_bytes_ = checked(journals[0]).bytes;
  checkpoint_ = last;
}

void Lease::start_again(const std::string& reason) {
  if (replace_ == Replace::kNever) {
    const std::string newest = OutputPaths{files_[0].name.value, restarts_}.work("*").string();
    refuse(files_[0].name.place, "the unfinished work on '{}' cannot be resumed: {}. Pass --overwrite to start again{}",
           files_[0].name.value, reason,
           restarts_ == 0 ? "" : fmt::format(", or remove '{}' to go back to the older work beside it", newest));
  }
  remove_all_work();
  restarts_ = 0;
  forget_checkpoint();
}

void Lease::set_aside(const std::string& reason) {
  remove_work(++restarts_);
  why_set_aside_ = reason;
  forget_checkpoint();
}

void Lease::forget_checkpoint() {
  header_.format = kJournalFormat;
  header_.provenance = provenance_;
  checkpoint_.reset();
  journal_bytes_ = 0;
}

// The first journal goes first: without it, nothing else is taken for work that can be resumed.
void Lease::remove_work(int restarts) const {
  std::error_code ignored;
  for (const char* suffix : {".journal", ".journal.new"}) {
    for (const OutputFile& file : files_) fs::remove_all(OutputPaths{file.path, restarts}.work(suffix), ignored);
  }
  remove_outputs_work(restarts);
  fs::remove_all(scratch_of({files_[0].path, restarts}), ignored);
}

void Lease::remove_outputs_work(int restarts) const {
  std::error_code ignored;
  for (const OutputFile& file : files_) {  // A run may have died between moving a store away and naming the new one.
    const fs::path old = OutputPaths{file.path, restarts}.work(".old");
    if (!is_there(file.path) && is_there(old) && format_of(old).is_folder()) fs::rename(old, file.path, ignored);
  }
  for (const char* suffix : {"", ".structure", ".chunks", ".old"}) {
    for (const OutputFile& file : files_) fs::remove_all(OutputPaths{file.path, restarts}.work(suffix), ignored);
  }
}

// The newest goes first, since it is found only through those before it.
void Lease::remove_all_work() const {
  for (int restarts = restarts_; restarts >= 0; --restarts) remove_work(restarts);
  std::error_code ignored;
  for (const fs::path& output : earlier_found_work(files_[0].path)) fs::remove_all(scratch_of({output}), ignored);
  fs::remove_all(earlier_found_folder(files_[0].path), ignored);
}

void Lease::record(const Checkpoint& checkpoint) {
  check();
  const auto append = [](const fs::path& path, std::size_t at, const std::string& line) {
    const File journal(path, O_RDWR | O_CREAT);
    journal.write(line.data(), line.size(), at);
    journal.truncate(at + line.size());  // A torn line may have been longer.
    journal.sync();
    return at + line.size();
  };
  if (journal_bytes_ == 0) {
    for (const OutputFile& file : files_) journal_bytes_ = append(work(file, ".journal"), 0, journal_line(header_));
  }
  std::set<fs::path> folders;
  if (is_there(scratch())) folders = {scratch(), fs::absolute(scratch()).parent_path()};
  for (const OutputFile& file : files_) folders.insert({file.path.parent_path(), work(file, ".chunks")});
  for (const fs::path& folder : folders) {
    if (is_there(folder)) File(folder, O_RDONLY).sync();
  }
  const fs::path journal = work(files_[0], ".journal");
  if (header_.format == kJournalFormat) {
    journal_bytes_ = append(journal, journal_bytes_, journal_line(checkpoint));
  } else {  // The header and the checkpoint change their format together.
    header_.format = kJournalFormat;
    const fs::path draft = work(files_[0], ".journal.new");
    journal_bytes_ = append(draft, 0, journal_line(header_) + journal_line(checkpoint));
    rename_durably(draft, journal);
  }
  checkpoint_ = checkpoint;
}

}  // namespace ferry::detail
