#include "batch/combinations.hpp"

#include <unordered_map>

#include "input/input.hpp"
#include "system/cancel_token.hpp"

namespace ferry::detail {
namespace {

/// true_path, which asks the file system about each folder only once.
class PathNamer {
 public:
  std::string operator()(const fs::path& path) {
    if (std::error_code missing; fs::is_symlink(path, missing)) return true_path(path);
    const auto [folder, is_new] = folders_.try_emplace(path.parent_path());
    if (is_new) folder->second = true_path(path.parent_path() / ".");
    return (folder->second / path.filename()).lexically_normal();
  }

 private:
  std::map<fs::path, fs::path> folders_;
};

}  // namespace

Combinations::Combinations(JobFile file, Params overrides, const World& world)
    : file_(std::move(file)), overrides_(std::move(overrides)) {
  Entries<std::vector<Name>> declared;
  world.agree([&] { declared = file_.foreach (overrides_); });
  for (const auto& [name, patterns] : declared) {
    const std::string all = world.on_first([&, &patterns = patterns] {
      std::string text;
      for (const Name& value : expand_patterns(patterns)) text += value.value + '\0';
      return text;
    });
    values_.emplace_back(name.value, split(all, std::string_view("\0", 1)));
  }
  world.agree([&] {
    if (count() > kMaxCombinations)
      refuse(declared[0].first.place, "'foreach' has more than {} combinations", kMaxCombinations);
    if (count() == 0) refuse(declared[0].first.place, "a param of 'foreach' has no value");
    first_ = job(0);
  });
}

Index Combinations::count() const {
  Shape counts;
  for (const auto& entry : values_) counts.push_back(std::ssize(entry.second));
  return volume(counts);
}

Params Combinations::params(Index number) const {
  Params params;
  for (auto entry = values_.rbegin(); entry != values_.rend(); number /= std::ssize(entry++->second)) {
    params[entry->first] = entry->second[static_cast<std::size_t>(number % std::ssize(entry->second))];
  }
  return params;
}

Job Combinations::job(Index number) const {
  Params all = params(number);
  all.insert(overrides_.begin(), overrides_.end());
  return file_.job(all);
}

std::string Combinations::describe(Index number) const {
  Params all = params(number);
  Strings parts;
  for (const auto& entry : values_) parts.push_back(entry.first + "=" + all[entry.first]);
  return join(parts);
}

std::vector<std::size_t> Combinations::survey(ThreadPool& thread_pool, const CancelToken& cancel) const {
  struct Use {
    std::string path;
    Name file;
    bool writes;
  };
  std::unordered_map<std::string, std::pair<Index, bool>> users;  // The first of each path, and whether it writes.
  std::vector<std::size_t> sizes(static_cast<std::size_t>(count()));
  constexpr Index kAtOnce = 4096;
  for (Index first = 0; first < count(); first += kAtOnce) {
    std::vector<std::vector<Use>> uses(static_cast<std::size_t>(std::min(kAtOnce, count() - first)));
    thread_pool.for_each(static_cast<std::size_t>(thread_pool.count()), [&](std::size_t worker) {
      PathNamer name_of_path;
      for (std::size_t i = worker; i < uses.size(); i += static_cast<std::size_t>(thread_pool.count())) {
        if (count() > kAtOnce) cancel.throw_if_requested();  // Fewer take no time.
        std::size_t& size = sizes[static_cast<std::size_t>(first) + i];
        for (const ArraySpec& array : job(first + static_cast<Index>(i)).arrays) {
          const bool writes = array.role == Role::kOutput;
          if (array.concat || array.stack) size += std::size_t{1} << 40U;  // Unknown, so large.
          for (const Name& file : array.files) {
            std::error_code missing;
            if (const std::size_t bytes = writes ? 0 : fs::file_size(file.value, missing); !missing) size += bytes;
            uses[i].push_back({name_of_path(file.value), file, writes});
          }
        }
      }
    });
    for (Index number = first; number < first + std::ssize(uses); ++number) {
      for (const auto& [path, file, writes] : uses[static_cast<std::size_t>(number - first)]) {
        const auto [other, other_writes] = users.try_emplace(path, number, writes).first->second;
        if (other == number || !(writes || other_writes)) continue;
        refuse(file.place, "the combinations ({}) and ({}) {} '{}'; {}", describe(other), describe(number),
               writes && other_writes ? "both write" : "write and read", file.value,
               writes && other_writes ? "put each param of 'foreach' into the output's name"
                                      : "write the outputs where the pattern does not match them");
      }
    }
  }
  return sizes;
}

}  // namespace ferry::detail
