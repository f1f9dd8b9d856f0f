#include "formats/hdf5/lookup.hpp"

#include <algorithm>
#include <charconv>
#include <span>

#include "core/text.hpp"
#include "formats/hdf5/scales.hpp"
#include "formats/sought_files.hpp"

namespace ferry::detail::h5 {
namespace {

Strings members_of(hid_t group) {
  Strings names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* all) -> herr_t {
    static_cast<Strings*>(all)->emplace_back(name);
    return 0;
  };
  check(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names), "list a group");
  return names;
}

std::string some_of(Strings names) {
  if (names.size() > 12) {
    names.resize(12);
    names.emplace_back("...");
  }
  return names.empty() ? "nothing" : join(names);
}

// The file that an external link names, as seen from the file that holds it.
std::optional<fs::path> linked_file(hid_t group, const char* name) {
  H5L_info_t link{};
  if (H5Lget_info(group, name, &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_EXTERNAL) return std::nullopt;
  std::string value(link.u.val_size, '\0');
  const char* file = nullptr;
  check(H5Lget_val(group, name, value.data(), value.size(), H5P_DEFAULT));
  check(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &file, nullptr));
  return fs::path(file_of(group)).parent_path() / file;
}

std::string link_target(hid_t group, const std::string& name) {
  H5L_info_t link{};
  if (H5Lget_info(group, name.c_str(), &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_HARD) return {};
  std::string value(link.u.val_size, '\0');
  check(H5Lget_val(group, name.c_str(), value.data(), value.size(), H5P_DEFAULT));
  if (link.type != H5L_TYPE_EXTERNAL) return fmt::format("'{}'", value.c_str());
  const char* file = nullptr;
  const char* object = nullptr;
  check(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &file, &object));
  return fmt::format("'{}' in the file '{}'", object, file);
}

// `path` leads to `group`, and `parts` go on from there.
void add_matches(hid_t group, const std::string& path, std::span<const std::string> parts, Strings& names) {
  const std::string& part = parts[0];
  if (parts.size() == 1 && part.ends_with('#') &&
      !numbered_members(group, ".", part.substr(0, part.size() - 1)).empty())
    return names.push_back(path + "/" + part);
  for (const std::string& member : part == "*" ? members_of(group) : Strings{part}) {
    if (H5Lexists(group, member.c_str(), H5P_DEFAULT) <= 0) continue;
    const std::string name = fmt::format("{}/{}", path, member);
    const hid_t opened = H5Oopen(group, member.c_str(), H5P_DEFAULT);
    if (opened < 0) {
      if (part != "*") names.push_back(fmt::format("{}/{}", path, fmt::join(parts, "/")));
      continue;
    }
    const Handle object(opened);
    if (parts.size() == 1 && H5Iget_type(object) == H5I_DATASET) names.push_back(name);
    if (parts.size() > 1 && H5Iget_type(object) == H5I_GROUP) add_matches(object, name, parts.subspan(1), names);
  }
}

}  // namespace

Strings matching_names(hid_t file, const std::string& name) {
  Strings names;
  add_matches(file, "", split(name, "/"), names);
  return names;
}

std::multimap<Index, std::string> numbered_members(hid_t file, const std::string& path, const std::string& stem) {
  std::multimap<Index, std::string> numbered;
  const hid_t opened = H5Gopen2(file, path.c_str(), H5P_DEFAULT);
  for (const std::string& member : opened < 0 ? Strings{} : members_of(Handle(opened))) {
    if (!member.starts_with(stem)) continue;
    const char* end = member.data() + member.size();
    std::uint32_t number = 0;
    const auto [last, error] = std::from_chars(member.data() + stem.size(), end, number);
    if (error == std::errc() && last == end) numbered.emplace(number, member);
  }
  return numbered;
}

Handle find_dataset(hid_t file, const std::string& name) {
  const std::string file_name = file_of(file);
  Handle object(H5Oopen(file, "/", H5P_DEFAULT), fmt::format("read '{}'", file_name));
  std::string path;
  for (const std::string& part : split(name, "/")) {
    if (H5Iget_type(object) != H5I_GROUP) fail("'{}' has no '{}': '{}' is not a group", file_name, name, path);
    if (part != "." && H5Lexists(object, part.c_str(), H5P_DEFAULT) <= 0) {
      Strings members = members_of(object);
      members.resize(std::min<std::size_t>(members.size(), 1000));  // Hints are slow.
      const std::string hint = suggest(part, members);
      fail("'{}' has no '{}'{}", file_name, name,
           hint.empty() ? fmt::format("; '{}/' holds {}", path, some_of(members)) : hint);
    }
    path += "/" + part;
    const hid_t next = H5Oopen(object, part.c_str(), H5P_DEFAULT);
    if (next < 0) {
      const std::string reason = last_error();
      const std::string target = link_target(object, part);
      std::error_code missing;
      if (const auto linked = linked_file(object, part.c_str()); linked && fs::exists(*linked, missing))
        SoughtFiles::note(*linked);
      if (target.empty()) fail("cannot open '{}' in '{}': {}", path, file_name, reason);
      fail("'{}' in '{}' is a link to {}, which is missing or cannot be opened: {}", path, file_name, target, reason);
    }
    object = Handle(next);
  }
  if (H5Iget_type(object) != H5I_DATASET) {
    fail("'{}' in '{}' is not a dataset; it holds {}", name, file_name, some_of(members_of(object)));
  }
  return object;
}

Strings linked_files(hid_t file) {
  Strings files;
  const auto add = [](hid_t group, const char* name, const H5L_info_t*, void* all) -> herr_t {
    try {
      if (const auto linked = linked_file(group, name)) static_cast<Strings*>(all)->push_back(*linked);
    } catch (const Error&) {
      return -1;
    }
    return 0;
  };
  check(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, add, &files), "list the file's contents");
  return files;
}

Strings dataset_paths(hid_t file) {
  Strings paths;
  const auto add = [](hid_t group, const char* name, const H5L_info_t*, void* all) -> herr_t {
    const hid_t object = H5Oopen(group, name, H5P_DEFAULT);
    if (object < 0) return 0;
    try {
      const Handle owner(object);
      if (H5Iget_type(owner) != H5I_DATASET || is_bare_dimension(owner)) return 0;
      constexpr std::string_view kMoved = "/_nc4_non_coord_";  // netCDF's prefix for a variable named like a dim.
      std::string& path = static_cast<Strings*>(all)->emplace_back(std::string("/") + name);
      if (const std::size_t at = path.rfind(kMoved); at != std::string::npos) path.replace(at, kMoved.size(), "/");
    } catch (const Error&) {
      return -1;
    }
    return 0;
  };
  check(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, add, &paths), "list the file's contents");
  return paths;
}

}  // namespace ferry::detail::h5
