#include "io/hdf5/virtual.hpp"

#include <set>

#include "core/convert.hpp"
#include "io/hdf5/lookup.hpp"
#include "io/hdf5/open_dataset.hpp"
#include "io/hdf5/stored_dataset.hpp"
#include "io/mosaic.hpp"
#include "io/sought_files.hpp"

namespace ferry::detail {
namespace {

constexpr int kMaxVirtualDepth = 16;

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
    if (std::error_code missing; !fs::exists(candidate, missing)) continue;
    SoughtFiles::note(candidate);
    return candidate;
  }
  fail("its virtual source file '{}' is missing", name);
}

// In a source's name, %b stands for a block's number and %% for a percent sign.
std::string name_of_block(const std::string& pattern, const auto& block) {
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool escape = pattern[i] == '%' && i + 1 < pattern.size();
    i += escape ? 1 : 0;
    name += escape && pattern[i] == 'b' ? fmt::to_string(block) : std::string(1, pattern[i]);
  }
  return name;
}

bool has_blocks(const std::string& pattern) { return name_of_block(pattern, 0) != name_of_block(pattern, 1); }

// What can be read from `names` where `pattern` has its first %b. Digits of the pattern's own may follow that.
std::set<std::size_t> numbers_in(const Strings& names, const std::string& pattern) {
  constexpr std::size_t kMostDigits = 18;
  const std::string zero = name_of_block(pattern, 0);
  const std::string start(zero.begin(), std::ranges::mismatch(zero, name_of_block(pattern, 1)).in1);
  std::set<std::size_t> numbers;
  for (const std::string& name : names) {
    if (!name.starts_with(start)) continue;
    std::size_t number = 0;
    for (const char digit : name.substr(start.size(), kMostDigits)) {
      if (digit < '0' || digit > '9') break;
      numbers.insert(number = (10 * number) + static_cast<std::size_t>(digit - '0'));
    }
  }
  return numbers;
}

// The selection along each axis, if it is one range or evenly spaced indices. An unlimited one reaches to the end.
std::optional<std::vector<Picks>> picks_of(hid_t space, const Shape& shape, bool& is_unlimited) {
  std::vector<Picks> picks;
  if (H5Sget_select_type(space) == H5S_SEL_ALL) {
    for (const Index size : shape) picks.push_back(Picks::all(size));
    return picks;
  }
  if (H5Sget_select_type(space) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(space) <= 0 ||
      H5Sget_simple_extent_ndims(space) != std::ssize(shape)) {
    return std::nullopt;
  }
  std::vector<hsize_t> start(shape.size());
  std::vector<hsize_t> stride = start;
  std::vector<hsize_t> count = start;
  std::vector<hsize_t> block = start;
  h5::check(H5Sget_regular_hyperslab(space, start.data(), stride.data(), count.data(), block.data()));
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const bool is_range = count[i] == 1 || stride[i] == block[i];
    const bool is_endless = count[i] == H5S_UNLIMITED || block[i] == H5S_UNLIMITED;
    is_unlimited = is_unlimited || is_endless;
    if (!is_range && block[i] != 1) return std::nullopt;
    Picks& axis = picks.emplace_back(Picks{static_cast<Index>(start[i]), is_range ? 1 : static_cast<Index>(stride[i])});
    const Index room = ceil_div(std::max<Index>(0, shape[i] - axis.start), axis.step);
    axis.count = is_endless ? room : static_cast<Index>(count[i] * block[i]);
    if (axis.count > room) return std::nullopt;
  }
  return picks;
}

Shape lengths_above_one(const std::vector<Picks>& picks) {
  Shape lengths;
  for (const Picks& axis : picks) {
    if (axis.count != 1) lengths.push_back(axis.count);
  }
  return lengths;
}

class Mappings {
 public:
  Mappings(hid_t dataset, const std::string& field, OpenedDataset& whole, int depth)
      : file_(h5::file_of(dataset)), properties_(H5Dget_create_plist(dataset)) {
    if (depth > kMaxVirtualDepth) fail("its virtual sources are nested more than {} deep", kMaxVirtualDepth);
    std::size_t count = 0;
    h5::check(H5Pget_virtual_count(properties_, &count));
    std::set<fs::path> distinct;
    for (std::size_t i = 0; i < count; ++i) {
      const std::string file =
          h5::get_name([&](char* to, std::size_t size) { return H5Pget_virtual_filename(properties_, i, to, size); });
      const std::string name =
          h5::get_name([&](char* to, std::size_t size) { return H5Pget_virtual_dsetname(properties_, i, to, size); });
      const bool is_series = has_blocks(file) || has_blocks(name);
      std::size_t block = 0;
      for (; block == 0 || (is_series && exists(name_of_block(file, block), name_of_block(name, block))); ++block) {
        const OpenedDataset opened = open_dataset(find_source_file(file_, name_of_block(file, block)),
                                                  "/" + name_of_block(name, block), field, depth + 1);
        distinct.insert(opened.files.begin(), opened.files.end());
        whole.corrections.insert(opened.corrections.begin(), opened.corrections.end());
        names_itself_ = names_itself_ || (file != "." && fs::equivalent(opened.home, file_));
        if (block == 0) sources_.push_back(opened.source);
      }
      if (is_series) series_.push_back({i, block, file, name});
      if (has_blocks(file)) {
        SoughtFiles::note(find_source_file(file_, name_of_block(file, 0)).parent_path() /
                          fs::path(name_of_block(file, "[0-9]*")).filename());
      }
    }
    whole.files.insert(whole.files.end(), distinct.begin(), distinct.end());
    file_count_ = distinct.size();
  }

  /// libhdf5 opens all source files at once, and takes one that it cannot open for a missing one.
  void check_library_can_open_all() const {
    if (file_count_ > 2 * open_file_budget()) {
      fail(
          "its mappings are ones that only libhdf5 can follow, which opens all {} source files at once; raise 'ulimit "
          "-n' to {}",
          file_count_, 2 * file_count_ + 2);
    }
  }

  [[nodiscard]] bool names_itself() const { return names_itself_; }

  /// libhdf5 ends a series at its first gap, and fills it up as far as the longest series goes.
  void check_series(const Shape& shape) const {
    for (const auto& [mapping, blocks, file, name] : series_) {
      const h5::Handle space(H5Pget_virtual_vspace(properties_, mapping));
      std::vector<hsize_t> start(shape.size());
      std::vector<hsize_t> stride = start;
      std::vector<hsize_t> count = start;
      h5::check(H5Sget_regular_hyperslab(space, start.data(), stride.data(), count.data(), nullptr));
      const std::string missing = fmt::format("'{}' in '{}'", name_of_block(name, blocks), name_of_block(file, blocks));
      for (std::size_t i = 0; i < shape.size(); ++i) {
        if (count[i] == H5S_UNLIMITED && start[i] + (blocks * stride[i]) < static_cast<hsize_t>(shape[i]))
          fail("its virtual source {} is missing", missing);
      }
      for (const std::size_t later : listed_blocks(file, name)) {
        if (later > blocks && exists(name_of_block(file, later), name_of_block(name, later))) {
          fail(
              "its virtual source {} is missing, and those after the gap, such as '{}' in '{}', would be left out. "
              "Restore it, or move those away",
              missing, name_of_block(name, later), name_of_block(file, later));
        }
      }
    }
  }

  [[nodiscard]] bool is_unlimited() const {
    bool unlimited = !series_.empty();
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      const h5::Handle space(H5Pget_virtual_vspace(properties_, i));
      picks_of(space, Shape(h5::shape_of(space).size(), INT64_MAX / 2), unlimited);
    }
    return unlimited;
  }

  /// Nothing unless every mapping is simple, and needs no conversion.
  [[nodiscard]] std::optional<std::vector<Piece>> pieces(const Shape& shape, DType type) const {
    std::vector<Piece> pieces;
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      bool unlimited = false;
      auto place = picks_of(h5::Handle(H5Pget_virtual_vspace(properties_, i)), shape, unlimited);
      const auto taken =
          picks_of(h5::Handle(H5Pget_virtual_srcspace(properties_, i)), sources_[i]->info().shape, unlimited);
      if (!series_.empty() || !place || !taken || sources_[i]->info().type != type) return std::nullopt;
      for (std::size_t k = 0; unlimited && place->size() == taken->size() && k < place->size(); ++k) {
        (*place)[k].count = std::min((*place)[k].count, (*taken)[k].count);  // A source may be shorter than the others.
      }
      if (lengths_above_one(*place) != lengths_above_one(*taken)) return std::nullopt;
      pieces.push_back({selected(sources_[i], *taken), *place});
    }
    return pieces;
  }

  [[nodiscard]] Element fill(const h5::ElementType& element) const {
    Element value;
    H5D_fill_value_t status = H5D_FILL_VALUE_UNDEFINED;
    h5::check(H5Pfill_value_defined(properties_, &status));
    if (status == H5D_FILL_VALUE_USER_DEFINED)
      h5::check(H5Pget_fill_value(properties_, element.memory, value.bytes.data()));
    if (element.is_swapped) swap_bytes(value.bytes.data(), element.type, 1);
    return value;
  }

 private:
  struct Series {
    std::size_t mapping;
    std::size_t blocks;
    std::string file;
    std::string name;
  };

  // The numbers that a series may have, going by the names beside that of its first block.
  [[nodiscard]] std::set<std::size_t> listed_blocks(const std::string& file, const std::string& name) const {
    fs::path first = find_source_file(file_, name_of_block(file, 0));
    if (!has_blocks(file))
      return numbers_in(h5::dataset_paths(h5::open_file(first)), "/" + join(split(name, "/"), "/"));
    const Strings steps = split(file, "/");
    const auto numbered = std::ranges::find_if(steps, has_blocks);
    for (auto step = numbered; step != steps.end(); ++step) first = first.parent_path();
    Strings names;
    std::error_code unlisted;
    for (const auto& entry : fs::directory_iterator(first.empty() ? "." : first, unlisted))
      names.push_back(entry.path().filename());
    return numbers_in(names, *numbered);
  }

  // A file that is there and does not open is no end of a series, but an error.
  [[nodiscard]] bool exists(const std::string& file, const std::string& name) const {
    fs::path path;
    try {
      path = find_source_file(file_, file);
    } catch (const Error&) {
      return false;
    }
    const h5::Handle opened = h5::open_file(path);
    try {
      h5::find_dataset(opened, name);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  fs::path file_;
  h5::Handle properties_;
  std::vector<SourcePtr> sources_;  // For each mapping.
  std::vector<Series> series_;
  bool names_itself_ = false;
  std::size_t file_count_ = 0;
};

}  // namespace

SourcePtr open_virtual(hid_t dataset, const std::string& field, OpenedDataset& opened, int depth) {
  const Mappings mappings(dataset, field, opened, depth);
  if (mappings.is_unlimited()) mappings.check_library_can_open_all();  // It does so to work out the shape.
  const Shape shape = h5::shape_of(h5::Handle(H5Dget_space(dataset)));
  mappings.check_series(shape);
  const h5::ElementType element = h5::element_type(h5::Handle(H5Dget_type(dataset)), field);
  auto pieces = element.axes.empty() ? mappings.pieces(shape, element.type) : std::nullopt;
  if (mappings.names_itself() && (!pieces || mappings.is_unlimited()))
    opened.corrections.insert(Correction::kVirtualSourceByName);
  if (pieces) return mosaic(shape, element.type, std::move(*pieces), mappings.fill(element));
  mappings.check_library_can_open_all();
  return nullptr;
}

}  // namespace ferry::detail
