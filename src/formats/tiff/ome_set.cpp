#include "formats/tiff/ome_set.hpp"

#include <set>
#include "core/error.hpp"
#include "core/utf8.hpp"
#include "formats/sought_files.hpp"
#include "formats/tiff/reader.hpp"

namespace ferry::detail::tiff {
namespace {

// A set may have been moved since its names were written, and may have been written on Windows.
fs::path member_called(const std::string& name, const fs::path& beside) {
  const std::string last = name.substr(name.find_last_of("/\\") + 1);
  for (const fs::path& folder : {beside.parent_path(), true_path(beside).parent_path()}) {
    for (const fs::path& path : {folder / name, folder / last}) {
      if (std::error_code missing; !fs::is_regular_file(path, missing)) continue;
      SoughtFiles::note(path);
      return path;
    }
  }
  fail("'{}', which is one of its set of files, is missing or is no file",
       printable((beside.parent_path() / name.substr(0, 500)).string()));
}

std::string dataset_called(const std::string& name) { return "/" + join(split(name, "/"), "/"); }

bool is_series_number(std::string_view dataset) {
  return dataset.size() > 1 && dataset.find_first_not_of("0123456789", 1) == std::string_view::npos;
}

}  // namespace

bool is_companion(const fs::path& path) { return lower_case(path.filename().string()).ends_with(".ome"); }

std::string header_text(const fs::path& path) {
  const std::string start = first_bytes_of(path, 2);
  if (start == "II" || start == "MM") return read_description(path);
  if (fs::file_size(path) > std::size_t{1} << 30U) fail("'{}' has more than 1 GiB of XML", path.string());
  return read_file(path);
}

OmeSet::OmeSet(fs::path path, std::string_view text) : path_(std::move(path)), master_(path_), xml_(parse_ome(text)) {
  uuid_ = xml_.uuid;
  if (!xml_.metadata_file.empty()) {
    master_ = member_called(xml_.metadata_file, path_);
    try {
      const std::string whole = header_text(master_);
      if (!is_ome(whole)) fail("it has no OME-XML");
      xml_ = parse_ome(whole);
    } catch (const Error& error) {
      fail("as for '{}', which has its metadata, {}", master_.string(), error.message());
    }
  }
  // Some programs leave TiffData out of a file that has one image.
  if (xml_.images.size() == 1 && xml_.images[0].data.empty())
    xml_.images[0].data.push_back({.first = {{'t', 0}, {'c', 0}, {'z', 0}}});
  std::erase_if(xml_.images, [](const OmeImage& image) { return image.data.empty(); });
  if (xml_.images.empty()) fail("its OME-XML has no image that is stored in TIFF pages");

  const TiffData& first = xml_.images[0].data[0];
  bool is_named = master_ == path_ || uuid_.empty();
  for (const OmeImage& image : xml_.images) {
    for (const TiffData& data : image.data) {
      names_one_file_ = names_one_file_ && data.uuid == first.uuid && data.file == first.file;
      is_named = is_named || data.uuid == uuid_ || fs::path(data.file).filename() == path_.filename();
    }
  }
  if (!is_named) fail("'{}', which should have its metadata, is of another set of files", master_.string());
}

Strings OmeSet::datasets() const {
  if (images().size() == 1) return {"/image"};
  Strings names;
  for (const OmeImage& image : images()) names.push_back(dataset_called(image.name));
  const auto is_plain = [](const std::string& name) {
    return name != "/" && name != kPlainPages && !is_series_number(name) && printable(name) == name &&
           name.find_first_of("/*", 1) == std::string::npos && name != "/." && name != "/..";
  };
  if (std::set(names.begin(), names.end()).size() == names.size() && std::ranges::all_of(names, is_plain)) return names;
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = fmt::format("/{}", i);
  return names;
}

std::optional<std::size_t> OmeSet::find(const std::string& dataset) const {
  if (is_series_number(dataset)) {
    const double number = to_double(parse_number(dataset.substr(1)).value_or(Integer{INT64_MAX}));
    if (number < static_cast<double>(images().size())) return static_cast<std::size_t>(number);
  } else if (images().size() == 1) {
    return 0;
  }
  const auto is_it = [&](const OmeImage& image) { return dataset_called(image.name) == dataset; };
  if (std::ranges::count_if(images(), is_it) != 1) return std::nullopt;
  return std::ranges::find_if(images(), is_it) - images().begin();
}

std::size_t OmeSet::choose(const std::string& dataset) const {
  if (const auto number = find(dataset)) return *number;
  constexpr std::size_t kMostListed = 20;
  Strings list;
  for (std::size_t i = 0; i < std::min(images().size(), kMostListed); ++i) {
    const std::string name = printable(images()[i].name.substr(0, 100));
    list.push_back(name.empty() ? std::to_string(i) : fmt::format("{} ('{}')", i, name));
  }
  fail("it has {} OME series, and '{}' does not pick one. Give 'dataset' a number or a name: {}{}", images().size(),
       dataset.substr(1), join(list), images().size() > kMostListed ? ", ..." : "");
}

// A file's name goes stale when it is renamed or copied, and its UUID does not.
fs::path OmeSet::file_of(const TiffData& data) const {
  if (!data.uuid.empty() && data.uuid == uuid_) return path_;
  const bool has_pages = !is_companion(master_);
  if (has_pages && ((!data.uuid.empty() && data.uuid == xml_.uuid) || names_one_file_)) return master_;
  if (data.file.empty()) {
    if (has_pages && data.uuid.empty()) return master_;
    if (names_one_file_ && master_ != path_) return path_;
    fail("its OME-XML has planes in another file, and no name for that");
  }
  fs::path path = member_called(data.file, master_);
  try {
    const std::string uuid = ome_uuid(read_description(path)).value_or("");
    if (!uuid.empty() && !data.uuid.empty() && uuid != data.uuid) fail("its UUID is that of another file");
  } catch (const Error& error) {
    fail("as for '{}', which is one of its set of files, {}", path.string(), error.message());
  }
  return path;
}

}  // namespace ferry::detail::tiff
