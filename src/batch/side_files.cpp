#include "batch/side_files.hpp"

#include <fcntl.h>

#include "system/replacing.hpp"

namespace ferry::detail {
namespace {

constexpr std::string_view kFirstKeyOfReport = "progressed";

void check_kind(std::string_view flag, const std::string& path, std::string_view first_key, Replace replace) {
  if (!is_other_than_json_with(path, first_key)) return;
  if (first_bytes_of(path, 4) == "\x89HDF") refuse({}, "{} {} would replace an HDF5 file", flag, path);
  if (replace == Replace::kNever || replace == Replace::kIfChanged)
    refuse({}, "{} {} would replace a file that is no {}; name another, or pass --overwrite", flag, path,
           flag.substr(2));
}

void check_side_file(std::string_view flag, const std::string& path, std::string_view first_key, Replace replace,
                     const std::vector<LoadedFile>& files) {
  if (path.empty()) return;
  for (const LoadedFile& loaded : files) {
    const Job job = sample_job(loaded);
    bool is_used = true_path(job.path) == true_path(path);
    for (const ArraySpec& array : job.arrays) {
      for (const Name& file : array.files) is_used = is_used || true_path(file.value) == true_path(path);
    }
    if (is_used) refuse({}, "{} {} would replace a file of the job '{}'", flag, path, job.name);
  }
  blame({}, [&] {
    check_kind(flag, path, first_key, replace);
    make_folders(fs::path(path).parent_path());
    const File writable(path, O_WRONLY | O_CREAT);
  });
}

}  // namespace

void check_side_files(const RunRequest& request, const std::vector<LoadedFile>& files) {
  check_side_file("--report", request.report, kFirstKeyOfReport, request.options.replace, files);
  check_side_file("--trace", request.trace, trace::kFirstKey, request.options.replace, files);
}

void check_may_write_report(const std::string& path, Replace replace) {
  check_kind("--report", path, kFirstKeyOfReport, replace);
}

// The ranks take turns, so that no rank holds more than its own part.
void write_trace(const trace::Recording& recording, const RunRequest& request, const Session& session) {
  const World& world = session.world();
  const std::string& path = request.trace;
  for (int rank = 0; rank < world.size(); ++rank) {
    world.agree([&] {
      if (rank != world.rank()) return;
      if (rank == 0) check_kind("--trace", path, trace::kFirstKey, request.options.replace);
      const std::string name = fmt::format("rank {} on {}, {}", rank, host_name(), session.device().name());
      const std::string text =
          fmt::format("{}{}{}", rank == 0 ? trace::kFileStart : ",\n", recording.events(rank, name),
                      rank == world.size() - 1 ? trace::kFileEnd : "");
      const File file(path, O_WRONLY | (rank == 0 ? O_TRUNC : 0));
      file.write(text.data(), text.size(), fs::file_size(path));
    });
  }
}

}  // namespace ferry::detail
