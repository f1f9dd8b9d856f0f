#include "resume/lease.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>

#include <sys/resource.h>
#include "io/format.hpp"
#include "resume/what_changed.hpp"

namespace ferry::detail {
namespace {

fs::path journal_path(const OutputFile& file) { return partial_path(file.path, ".journal"); }

bool is_there(const fs::path& path) {
  std::error_code missing;
  return fs::exists(path, missing);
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

}  // namespace

fs::path scratch_folder(const Options& options, const fs::path& first_output) {
  if (!options.scratch) return partial_path(first_output, ".scratch");
  return *options.scratch /
         fmt::format("{}.{}.scratch", first_output.filename().string(), digest(first_output.string()).substr(0, 12));
}

Lease::Lease(const Program& program, std::vector<OutputFile> files, Provenance provenance, Corrections corrections,
             const Options& options, const CancelToken& cancel)
    : files_(std::move(files)),
      replace_(options.replace),
      corrections_(std::move(corrections)),
      scratch_(scratch_folder(options, files_[0].path)) {
  header_.provenance = std::move(provenance);
  header_.id = digest(
      fmt::format("{} {} {}", host_name(), ::getpid(), std::chrono::system_clock::now().time_since_epoch().count()));
  const auto all_done = [&] {
    return std::count_if(files_.begin(), files_.end(), [&](const OutputFile& file) { return holds_result(file); }) ==
           std::ssize(files_);
  };
  // Before anything is created, so that it works in a folder that cannot be written.
  if (up_to_date_ = all_done();
      up_to_date_ && !is_there(partial_path(files_[0].path, ".lock")) && !is_there(journal_path(files_[0])))
    return;
  check_open_files(program, files_);
  for (const OutputFile& file : files_) {
    blame(file.name.place, [&] {
      if (!is_there(file.path.parent_path())) make_folders(file.path.parent_path());
      locks_.emplace_back(partial_path(file.path, ".lock"), file.name.value, cancel, [&] {
        if (is_there(doubt_mark(file.path).parent_path())) write_file(doubt_mark(file.path), "");
      });
    });
  }
  up_to_date_ = all_done();  // Another run may have finished meanwhile.
  blame(files_[0].name.place, [&] { look_at_journals(); });
}

Lease::~Lease() {
  if (locks_.empty() || checkpoint_ || !std::ranges::all_of(locks_, &OutputLock::is_held)) return;
  remove_work();
  std::error_code ignored;
  if (!keeps_preliminaries_) fs::remove_all(preliminary_folder(files_[0].path), ignored);
}

void Lease::check() const {
  if (!std::ranges::all_of(locks_, &OutputLock::is_held))
    fail("another ferry has taken over '{}', or its lock file was removed", files_[0].name.value);
}

bool Lease::holds_result(const OutputFile& file) const {
  if (replace_ == Replace::kAlways) return false;
  const auto first = std::ranges::find_if(file.members, is_there);
  if (first == file.members.end()) return false;
  const auto found = format_of(*first).provenance(*first);
  const auto change = found ? change_since(*found, false) : std::nullopt;
  if (found && !change) return std::ranges::all_of(file.members, is_there);
  if (replace_ == Replace::kIfChanged) return false;
  refuse(file.name.place, "'{}' exists, and {}; pass --overwrite to replace it",
         file.members.size() == 1 ? file.name.value : first->string(),
         change ? *change + " since it was written" : "is not an output of ferry");
}

std::optional<std::string> Lease::change_since(const Provenance& then, bool is_unfinished) const {
  return what_changed(then, provenance(), corrections_, is_unfinished);
}

void Lease::look_at_journals() {
  std::vector<std::optional<Journal>> journals;
  for (const OutputFile& file : files_) {
    const auto& journal = journals.emplace_back(read_journal(journal_path(file)));
    const auto change = journal ? change_since(journal->header.provenance, true) : std::nullopt;
    if (!change) continue;
    if (up_to_date_) return locks_.clear();  // It is someone else's, and in no one's way.
    return start_again(*change + " since it was started");
  }
  if (up_to_date_) return;
  if (!journals[0] || !journals[0]->checkpoint) {
    if (journals[0] || is_there(scratch_)) remove_work();
    return;
  }

  const Checkpoint& last = *journals[0]->checkpoint;
  for (std::size_t i = 0; i < files_.size(); ++i) {
    const fs::path& named = files_[i].members[0];
    const auto published = last.is_last && is_there(named) ? format_of(named).provenance(named) : std::nullopt;
    const bool is_named = published && !change_since(*published, true);
    if (!journals[i] || journals[i]->header.id != journals[0]->header.id ||
        (!is_there(partial_path(files_[i].path)) && !is_named)) {
      return start_again(fmt::format("its part of '{}' is gone", files_[i].name.value));
    }
    if (is_named && !is_there(partial_path(files_[i].path))) continue;
    for (const auto& [suffix, length] : last.lengths.at(i)) {
      const fs::path path = partial_path(files_[i].path, suffix);
      if (!is_there(path) || fs::file_size(path) < length)
        return start_again(fmt::format("'{}' {}", path.string(), is_there(path) ? "is cut short" : "is gone"));
    }
  }
  for (const std::string& name : last.scratch_files()) {
    if (!is_there(scratch_ / name))
      return start_again(
          fmt::format("'{}' is missing; if it was started with --scratch, give the same", (scratch_ / name).string()));
  }
  header_.id = journals[0]->header.id;
  journal_bytes_ = journals[0]->bytes;
  checkpoint_ = last;
}

void Lease::start_again(const std::string& reason) {
  if (replace_ == Replace::kNever) {
    refuse(files_[0].name.place, "the unfinished work on '{}' cannot be resumed: {}. Pass --overwrite to start again",
           files_[0].name.value, reason);
  }
  remove_work();
  checkpoint_.reset();
  journal_bytes_ = 0;
}

// The first journal goes first: without it, nothing else is taken for work that can be resumed.
void Lease::remove_work() const {
  std::error_code ignored;
  for (const OutputFile& file : files_) {  // A run may have died between moving a store away and naming the new one.
    const fs::path old = partial_path(file.path, ".old");
    if (!is_there(file.path) && is_there(old) && format_of(old).is_folder()) fs::rename(old, file.path, ignored);
  }
  for (const char* suffix : {".journal", "", ".structure", ".chunks", ".old"}) {
    for (const OutputFile& file : files_) fs::remove_all(partial_path(file.path, suffix), ignored);
  }
  fs::remove_all(scratch_, ignored);
}

void Lease::record(const Checkpoint& checkpoint) {
  check();
  const auto append = [](const OutputFile& file, std::size_t at, const std::string& line) {
    const File journal(journal_path(file), O_RDWR | O_CREAT);
    journal.write(line.data(), line.size(), at);
    journal.truncate(at + line.size());  // A torn line may have been longer.
    journal.sync();
    return at + line.size();
  };
  if (journal_bytes_ == 0) {
    for (const OutputFile& file : files_) journal_bytes_ = append(file, 0, journal_line(header_));
  }
  std::set<fs::path> folders;
  if (is_there(scratch_)) folders = {scratch_, fs::absolute(scratch_).parent_path()};
  for (const OutputFile& file : files_) folders.insert({file.path.parent_path(), partial_path(file.path, ".chunks")});
  for (const fs::path& folder : folders) {
    if (is_there(folder)) File(folder, O_RDONLY).sync();
  }
  journal_bytes_ = append(files_[0], journal_bytes_, journal_line(checkpoint));
  checkpoint_ = checkpoint;
}

}  // namespace ferry::detail
