#include "watch/scans.hpp"

#include <sys/stat.h>

#include <ranges>

#include "batch/combinations.hpp"
#include "core/checked.hpp"
#include "formats/output.hpp"
#include "watch/completeness.hpp"

namespace ferry::detail {
namespace {

// What one poll may spend on each kind of scan that shows no sign of life.
constexpr double kPollSeconds = 0.001;
// A scan that has changed within so many seconds is looked at in every poll.
constexpr double kLivelySeconds = 60;
// How far a file server's clock may be behind this machine's.
constexpr double kMostSkewSeconds = 60;

std::size_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }
std::size_t hash_of(const Strings& values) { return hash_of(join(values, std::string_view("\0", 1))); }

double time_of_day() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

Scans::Scans(const WatchedJob& job, const RunRequest& request, WatchOptions options, OnProblem on_problem)
    : job_(job),
      options_(std::move(options)),
      part_(request.part),
      replace_(request.options.replace),
      on_problem_(std::move(on_problem)) {
  reconsider();
}

Params Scans::params_of(const Strings& values) const {
  Params params;
  for (std::size_t i = 0; i < params_.size(); ++i) params[params_[i]] = values[i];
  return params;
}

std::pair<Strings, Strings> Scans::names_of(const Known& known) const {
  Strings values;
  Strings files;
  for (std::size_t at = 0; at < known.names.size(); at = known.names.find('\0', at) + 1) {
    const std::string name = known.names.c_str() + at;
    (values.size() < params_.size() ? values : files).push_back(name.empty() ? values[0] : name);
  }
  return {values, files};
}

void Scans::retire(const Waiting& scan) {
  std::string names;
  for (const std::string& value : scan.values) names += value + '\0';
  for (const std::string& file : scan.files) names += (file == scan.values[0] ? "" : file) + '\0';
  names.shrink_to_fit();
  known_.push_back({std::move(names), scan.times.stamp, scan.said});
}

void Scans::reconsider() {
  Strings params;
  for (const auto& entry : job_.patterns()) params.push_back(entry.first.value);
  listing_.emplace(job_.patterns());
  has_started_ = false;
  for (auto& entry : ready_) waiting_.push_back(std::move(entry.second));
  ready_.clear();
  std::list<Waiting> again = std::exchange(waiting_, {});
  if (std::exchange(params_, params) != params) {
    listed_ = {};
    owners_ = {};
    known_ = {};
    return;
  }
  std::erase_if(known_, [&](const Known& known) {
    if (known.said != 0) again.push_back({.values = names_of(known).first, .times = {known.stamp}, .said = known.said});
    return known.said != 0;
  });
  for (Waiting& scan : again) arrive(std::move(scan.values), scan.times.stamp, scan.said);
}

void Scans::take_listing(const std::vector<Strings>& values) {
  Shape counts;
  for (const Strings& own : values) counts.push_back(std::ssize(own));
  if (volume(counts) > kMaxCombinations)
    refuse(job_.patterns()[0].first.place, "'foreach' has more than {} combinations", kMaxCombinations);
  std::vector<std::size_t> present;
  Strings scan(values.size());
  for (Index number = 0; number < volume(counts); ++number) {
    const Shape position = position_in(Box::whole(counts), number);
    for (std::size_t i = 0; i < values.size(); ++i) scan[i] = values[i][static_cast<std::size_t>(position[i])];
    const std::size_t hash = hash_of(scan);
    if (static_cast<Index>(hash % static_cast<std::size_t>(part_.count)) != part_.index) continue;
    present.push_back(hash);
    if (listed_.insert(hash).second) arrive(scan, 0, 0);
  }
  if (present.empty() && waiting_.empty() && ready_.empty()) return;  // The folder may be away for a moment.
  std::ranges::sort(present);
  present.erase(std::ranges::unique(present).begin(), present.end());
  if (present.size() == listed_.size()) return;
  const auto is_gone = [&](std::size_t hash) { return !std::ranges::binary_search(present, hash); };
  std::erase_if(listed_, is_gone);
  std::erase_if(owners_, [&](const auto& entry) { return is_gone(entry.second); });
  std::erase_if(waiting_, [&](const Waiting& each) { return is_gone(hash_of(each.values)); });
  std::erase_if(ready_, [&](const auto& entry) { return is_gone(hash_of(entry.second.values)); });
  std::erase_if(known_, [&](const Known& known) { return is_gone(hash_of(names_of(known).first)); });
}

void Scans::claim_outputs(const Job& job, const Strings& values, bool is_about_to_run) {
  for (const ArraySpec& array : job.arrays) {
    if (array.role != Role::kOutput) continue;
    const std::string path = fs::absolute(array.file.value).lexically_normal();
    std::size_t& owner = owners_.try_emplace(hash_of(path), hash_of(values)).first->second;
    const Maker maker =
        is_about_to_run || owner != hash_of(values) ? maker_of(path, values, job_.patterns()) : Maker::kUnknown;
    if (maker == Maker::kAnotherScan || (maker == Maker::kUnknown && owner != hash_of(values))) {
      refuse(array.file.place, "another scan writes '{}' too; put each param of 'foreach' into the output's name",
             array.file.value);
    }
    owner = hash_of(values);
    for (const auto& entry : job_.patterns()) {
      for (const Name& pattern : entry.second) {
        for (const std::string& name : {path, partial_path(path).string()}) {
          if (is_match(pattern.value, name))
            refuse(array.file.place, "'{}' would be taken for a scan; write the outputs where '{}' does not match them",
                   array.file.value, pattern.value);
        }
      }
    }
  }
}

// `said` is what has been said of it while its files had `stamp`.
void Scans::arrive(Strings values, std::size_t stamp, std::size_t said) {
  Waiting scan{.values = std::move(values), .times = {stamp}, .said = said, .is_repeat = stamp != 0};
  try {
    const Job job = job_.job(params_of(scan.values));
    scan.files = named_inputs(job);
    if (!options_.marker.empty()) scan.marker = job_.expanded(options_.marker, job);
    look_at(scan);
    scan.said = said;
    claim_outputs(job, scan.values, false);
    scan.has_outputs = !scan.times.has_missing && has_later_outputs(job, scan.times.modified);
  } catch (const Error& error) {
    hold(scan, error.str(), true);
    return retire(scan);
  }
  scan.since = clock_.seconds();
  // Nothing could be done about such outputs, whatever they hold.
  if (scan.has_outputs && !has_started_ && replace_ == Replace::kNever) {
    ++skipped_;
    return retire(scan);
  }
  scan.quiet_since = scan.since - std::max(0.0, time_of_day() - scan.times.touched - kMostSkewSeconds);
  busy_until_ = std::max(busy_until_, scan.since);
  waiting_.push_back(std::move(scan));
}

bool Scans::look_at(Waiting& scan) const {
  if (!scan.marker.empty()) {
    if (clock_.seconds() < scan.quiet_since + kLivelySeconds) look_again_for(scan.marker);
    struct stat status{};
    const bool is_there = ::stat(scan.marker.c_str(), &status) == 0;
    if (is_there && !scan.marked) scan.since = clock_.seconds();
    scan.marked = is_there ? std::optional(seconds_of(status.st_ctim)) : std::nullopt;
  }
  const FileTimes times = times_of(scan.files);
  if (std::exchange(scan.times, times).stamp == times.stamp) return true;
  scan.since = scan.quiet_since = clock_.seconds();
  scan.next_try = 0;
  scan.has_outputs = false;
  if (std::exchange(scan.has_failed, false)) scan.said = 0;
  return false;
}

// A marker says nothing of what is written after it.
bool Scans::is_marked(const Waiting& scan) const { return scan.marked && *scan.marked >= scan.times.touched; }

bool Scans::is_due(const Waiting& scan) const {
  const double now = clock_.seconds();
  if (now < scan.next_try || (!scan.marker.empty() && !scan.marked)) return false;
  return is_marked(scan) || now >= scan.quiet_since + options_.settle_seconds;
}

void Scans::hold(Waiting& scan, const std::string& problem, bool is_failure) {
  scan.has_failed = is_failure;
  if (std::exchange(scan.said, hash_of(problem)) != scan.said) on_problem_(params_of(scan.values), problem, is_failure);
}

bool Scans::is_complete(Waiting& scan) {
  if (!look_at(scan) || !is_due(scan)) return false;
  const Stopwatch stopwatch;
  const auto hold_back = [&](const std::string& problem, bool is_failure) {
    hold(scan, problem, is_failure);
    const double now = clock_.seconds();
    scan.next_try = now + std::min((now - scan.since) / 10, 5.0) +
                    (stopwatch.seconds() * 100 * static_cast<double>(waiting_.size() + 1));
    return false;
  };
  const auto writer = [&] { return is_marked(scan) ? "" : find_writer(scan.files); };
  if (const std::string sign = writer(); !sign.empty()) return hold_back(sign, false);
  const Params params = params_of(scan.values);
  Inspection found;
  try {
    Job job = job_.job(params);
    claim_outputs(job, scan.values, true);
    found = inspect(std::move(job), scan.files);
    if (auto earlier = found.problem.empty() || found.awaits_a_file ? std::nullopt : job_.earlier_job(params))
      found = inspect(std::move(*earlier), scan.files);
  } catch (const Error& error) {
    return hold_back(found.problem.empty() ? error.str() : found.problem, true);
  }
  if (found.linked.empty())
    return found.problem.empty() ? look_at(scan) : hold_back(found.problem, !found.awaits_a_file);

  // They have been quiet for as much less as they are younger.
  const FileTimes linked = times_of(found.linked);
  scan.quiet_since = std::min(clock_.seconds(), scan.quiet_since + std::max(0.0, linked.touched - scan.times.touched));
  scan.times.stamp += linked.stamp;
  scan.files.insert(scan.files.end(), found.linked.begin(), found.linked.end());
  return is_complete(scan);
}

void Scans::poll_waiting() {
  const double now = clock_.seconds();
  std::list<Waiting> looked_at;  // They go to the end of the line.
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto scan = next++;
    const bool is_lively = now < scan->quiet_since + options_.settle_seconds + kLivelySeconds;
    const bool is_its_turn = clock_.seconds() < now + (kPollSeconds * (is_lively ? 3 : 1));
    if (!is_its_turn && !is_due(*scan)) continue;
    if (!look_at(*scan)) busy_until_ = std::max(busy_until_, now);
    if (!scan->marker.empty() == scan->marked.has_value() && !is_marked(*scan))
      busy_until_ = std::max(busy_until_, scan->quiet_since + options_.settle_seconds);
    if (is_due(*scan)) {
      Rank rank{scan->has_outputs || scan->is_repeat, scan->times.modified, scan->values};
      ready_.emplace(std::move(rank), std::move(*scan));
      waiting_.erase(scan);
    } else {
      looked_at.splice(looked_at.end(), waiting_, scan);
    }
  }
  waiting_.splice(waiting_.end(), looked_at);
}

void Scans::poll_known() {
  const Stopwatch stopwatch;
  for (std::size_t left = known_.size(); left > 0 && stopwatch.seconds() < kPollSeconds; --left) {
    Known known = std::move(known_.front());
    known_.pop_front();
    const auto [values, files] = names_of(known);
    const FileTimes times = times_of(files);
    if (times.stamp == known.stamp || (times.has_missing && known.said == 0)) {
      known_.push_back(std::move(known));
    } else {
      arrive(values, known.stamp, 0);
    }
  }
}

void Scans::poll() {
  if (const auto values = checked(listing_).poll(clock_.seconds())) take_listing(*values);
  has_started_ = true;
  poll_known();
  poll_waiting();
}

std::optional<Params> Scans::take() {
  while (!ready_.empty()) {
    running_ = std::move(ready_.extract(ready_.begin()).mapped());
    if (is_complete(running_)) return params_of(running_.values);
    if (running_.next_try == 0) busy_until_ = std::max(busy_until_, running_.quiet_since + options_.settle_seconds);
    waiting_.push_front(std::move(running_));
  }
  return std::nullopt;
}

Scans::Finished Scans::finish(const std::string& error) {
  const double now = clock_.seconds();
  const std::size_t said = error.empty() ? 0 : hash_of(error);
  const bool is_news = std::exchange(running_.said, said) != said || error.empty();
  const double seconds = now - running_.since;
  if (is_news) busy_until_ = std::max(busy_until_, now);
  if (error.empty()) {
    retire(running_);
  } else {  // The cause may pass, as a full disk does.
    running_.has_failed = running_.is_repeat = true;
    running_.next_try = now + (2 * std::max(1.0, seconds));
    waiting_.push_back(std::move(running_));
  }
  return {seconds, is_news};
}

Index Scans::waiting() const {
  return std::ranges::count(waiting_, false, &Waiting::has_failed) +
         std::ranges::count(ready_ | std::views::values, false, &Waiting::has_failed);
}

}  // namespace ferry::detail
