#include "store/lookup.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace ferry::h5 {
namespace {

constexpr int kMaxVirtualDepth = 16;

Strings members_of(hid_t group) {
  Strings names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* all) -> herr_t {
    static_cast<Strings*>(all)->emplace_back(name);
    return static_cast<Strings*>(all)->size() < 1000 ? 0 : 1;
  };
  H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names);
  return names;
}

std::string some_of(Strings names) {
  if (names.size() > 12) {
    names.resize(12);
    names.emplace_back("...");
  }
  return names.empty() ? "nothing" : join(names);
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

// Where libhdf5 looks for a virtual dataset's source, in its order.
fs::path find_source_file(const fs::path& virtual_file, const std::string& name) {
  if (name == ".") return virtual_file;
  const fs::path origin = virtual_file.parent_path();
  const fs::path relative = fs::path(name).is_absolute() ? fs::path(name).filename() : fs::path(name);
  std::vector<fs::path> candidates;
  if (fs::path(name).is_absolute()) candidates.emplace_back(name);
  for (std::string prefix : split(environment("HDF5_VDS_PREFIX").value_or(""), ":")) {
    if (prefix.starts_with("${ORIGIN}")) prefix.replace(0, 9, origin.empty() ? "." : origin.string());
    candidates.push_back(prefix / relative);
  }
  candidates.insert(candidates.end(),
                    {origin / relative, relative, fs::canonical(virtual_file).parent_path() / relative});
  for (const fs::path& candidate : candidates) {
    if (std::error_code missing; fs::exists(candidate, missing)) return candidate;
  }
  fail("its virtual source file '{}' is missing", name);
}

// In a source's name, %b stands for a block's number and %% for a percent sign.
std::string name_of_block(const std::string& pattern, std::size_t block) {
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool escape = pattern[i] == '%' && i + 1 < pattern.size();
    i += escape ? 1 : 0;
    name += escape && pattern[i] == 'b' ? std::to_string(block) : std::string(1, pattern[i]);
  }
  return name;
}

void collect(hid_t dataset, std::vector<fs::path>& files, int depth) {
  if (depth > kMaxVirtualDepth) fail("its virtual sources are nested more than {} deep", kMaxVirtualDepth);
  const fs::path file = file_of(dataset);
  files.push_back(file);
  const Handle properties(H5Dget_create_plist(dataset));
  for (int i = 0; i < H5Pget_external_count(properties); ++i) {
    std::string name(4096, '\0');
    check(H5Pget_external(properties, static_cast<unsigned>(i), name.size() - 1, name.data(), nullptr, nullptr));
    files.emplace_back(name.c_str());
    if (!fs::exists(files.back())) fail("its external data file '{}' is missing", files.back().string());
  }
  std::size_t count = 0;
  if (H5Pget_layout(properties) == H5D_VIRTUAL) check(H5Pget_virtual_count(properties, &count));
  for (std::size_t i = 0; i < count; ++i) {
    const std::string file_name =
        get_name([&](char* to, std::size_t size) { return H5Pget_virtual_filename(properties, i, to, size); });
    const std::string name =
        get_name([&](char* to, std::size_t size) { return H5Pget_virtual_dsetname(properties, i, to, size); });
    const bool is_series = name_of_block(file_name + name, 0) != name_of_block(file_name + name, 1);
    for (std::size_t block = 0; block == 0 || is_series; ++block) {
      Handle source;
      try {
        source = find_dataset(open_file(find_source_file(file, name_of_block(file_name, block))),
                              name_of_block(name, block));
      } catch (const Error&) {
        if (block == 0) throw;
        break;  // A series ends at its first gap, and so does the dataset.
      }
      collect(source, files, depth + 1);
    }
  }
}

}  // namespace

Handle find_dataset(hid_t file, const std::string& name) {
  const std::string file_name = file_of(file);
  Handle object(H5Oopen(file, "/", H5P_DEFAULT), fmt::format("read '{}'", file_name));
  std::string path;
  for (const std::string& part : split(name, "/")) {
    if (H5Iget_type(object) != H5I_GROUP) fail("'{}' has no '{}': '{}' is not a group", file_name, name, path);
    if (part != "." && H5Lexists(object, part.c_str(), H5P_DEFAULT) <= 0) {
      const Strings members = members_of(object);
      const std::string hint = suggest(part, members);
      fail("'{}' has no '{}'{}", file_name, name,
           hint.empty() ? fmt::format("; '{}/' holds {}", path, some_of(members)) : hint);
    }
    path += "/" + part;
    const hid_t next = H5Oopen(object, part.c_str(), H5P_DEFAULT);
    if (next < 0) {
      const std::string reason = last_error();
      const std::string target = link_target(object, part);
      if (target.empty()) fail("cannot open '{}' in '{}': {}", path, file_name, reason);
      fail("'{}' in '{}' is a link to {}, which is missing or cannot be opened", path, file_name, target);
    }
    object = Handle(next);
  }
  if (H5Iget_type(object) != H5I_DATASET) {
    fail("'{}' in '{}' is not a dataset; it holds {}", name, file_name, some_of(members_of(object)));
  }
  return object;
}

void collect_files(hid_t dataset, std::vector<fs::path>& files) { collect(dataset, files, 0); }

}  // namespace ferry::h5
