#include "formats/hdf5/virtual.hpp"

#include <set>

#include "core/checked.hpp"
#include "core/convert.hpp"
#include "formats/hdf5/lookup.hpp"
#include "formats/hdf5/open_dataset.hpp"
#include "formats/hdf5/stored_dataset.hpp"
#include "formats/hdf5/virtual_selections.hpp"
#include "formats/sought_files.hpp"
#include "io/absent.hpp"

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

std::vector<Picks> whole_place(const Shape& shape) {
  std::vector<Picks> picks;
  for (const Index size : shape) picks.push_back(Picks::all(size));
  return picks;
}

Shape lengths_above_one(const std::vector<Picks>& picks) {
  Shape lengths;
  for (const Picks& axis : picks) {
    if (axis.count != 1) lengths.push_back(axis.count);
  }
  return lengths;
}

// `source`, with absent parts where it is shorter than `shape`.
SourcePtr lengthened(const SourcePtr& source, const Shape& shape, const std::string& cause) {
  const DatasetInfo& info = source->info();
  std::vector<Piece> pieces{{source, whole_place(info.shape)}};
  for (std::size_t i = 0; i < shape.size(); ++i) {
    std::vector<Picks> place = whole_place(shape);
    place[i] = {info.shape[i], 1, shape[i] - info.shape[i]};
    pieces.push_back(absent_piece(info, place, {cause}));
  }
  return mosaic(shape, info.type, std::move(pieces));
}

class Mappings {
 public:
  Mappings(hid_t dataset, const std::string& field, std::string label, OpenedDataset& whole, int depth)
      : file_(h5::file_of(dataset)), label_(std::move(label)), properties_(H5Dget_create_plist(dataset)) {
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
      MappingSource& mapped = sources_.emplace_back();
      for (; block == 0 || (is_series && exists(name_of_block(file, block), name_of_block(name, block))); ++block) {
        OpenedDataset opened;
        try {
          opened = open_dataset(find_source_file(file_, name_of_block(file, block)), "/" + name_of_block(name, block),
                                field, depth + 1);
        } catch (const Error& error) {
          if (is_series || can_be_found(name_of_block(file, 0), name_of_block(name, 0))) throw;
          mapped.absence = {cause_for(error.message())};
          continue;
        }
        distinct.insert(opened.files.begin(), opened.files.end());
        whole.corrections.insert(opened.corrections.begin(), opened.corrections.end());
        names_itself_ = names_itself_ || (file != "." && fs::equivalent(opened.home, file_));
        const SourcePtr source = as_long_as_mapped(i, opened, name_of_block(name, block));
        if (block == 0) mapped.source = source;
        if (!mapped.absence) mapped.absence = absence_in(*source);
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

  /// What libhdf5 reads, with absent parts wherever it would give fill values for a source, or stop short.
  [[nodiscard]] SourcePtr with_absent_parts(const SourcePtr& by_library, const Shape& shape) const {
    const DatasetInfo& info = by_library->info();
    Shape whole = info.shape;
    std::vector<Piece> pieces{{by_library, whole_place(whole)}};
    const auto add = [&](std::vector<Picks> place, Absence absence) {
      for (std::size_t i = place.size(); i < whole.size(); ++i) place.push_back(Picks::all(whole[i]));
      for (std::size_t i = 0; i < whole.size(); ++i) whole[i] = std::max(whole[i], place[i].at(place[i].count - 1) + 1);
      pieces.push_back(absent_piece(info, std::move(place), std::move(absence)));
    };
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      if (const auto& absence = sources_[i].absence) add(absent_place(i, shape), *absence);
    }
    for (const Series& series : series_) find_end_of(series, shape, add);
    return pieces.size() == 1 ? by_library : mosaic(whole, info.type, std::move(pieces));
  }

  [[nodiscard]] bool is_unlimited() const {
    bool unlimited = !series_.empty();
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      const h5::Handle space(H5Pget_virtual_vspace(properties_, i));
      h5::picks_of(space, Shape(h5::shape_of(space).size(), INT64_MAX / 2), unlimited);
    }
    return unlimited;
  }

  /// Nothing unless every mapping is simple, and needs no conversion.
  [[nodiscard]] std::optional<std::vector<Piece>> pieces(const Shape& shape, DType type) const {
    std::vector<Piece> pieces;
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      auto piece = simple_piece(i, shape, type);
      if (!piece || piece->source->info().type != type) return std::nullopt;
      pieces.push_back(std::move(*piece));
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

  struct MappingSource {
    SourcePtr source;  // Null if it cannot be found.
    std::optional<Absence> absence;
  };

  [[nodiscard]] std::string cause_for(const std::string& problem) const {
    return fmt::format("cannot read {}: {}", label_, problem);
  }

  [[nodiscard]] std::string without_label(const std::string& cause) const {
    return cause.substr(cause.starts_with(cause_for("")) ? cause_for("").size() : 0);
  }

  [[nodiscard]] h5::Handle place_of(std::size_t i) const { return h5::Handle(H5Pget_virtual_vspace(properties_, i)); }
  [[nodiscard]] h5::Handle taken_by(std::size_t i) const { return h5::Handle(H5Pget_virtual_srcspace(properties_, i)); }

  [[nodiscard]] SourcePtr as_long_as_mapped(std::size_t i, const OpenedDataset& opened, const std::string& name) const {
    const Shape& shape = opened.source->info().shape;
    const Shape wanted = h5::shape_mapped_from(taken_by(i), place_of(i), shape);
    if (wanted == shape) return opened.source;
    return lengthened(
        opened.source, wanted,
        cause_for(fmt::format("its virtual source '{}' in '{}' has only ({}) of ({}), so a part is missing", name,
                              opened.home.string(), fmt::join(shape, ", "), fmt::join(wanted, ", "))));
  }

  [[nodiscard]] std::optional<Piece> simple_piece(std::size_t i, const Shape& shape, DType type) const {
    const auto& [source, absence] = sources_[i];
    bool unlimited = false;
    auto place = h5::picks_of(place_of(i), shape, unlimited);
    if (!series_.empty() || !place) return std::nullopt;
    if (!source) return absent_piece({.type = type}, absent_place(i, shape), checked(absence));
    const auto taken = h5::picks_of(taken_by(i), source->info().shape, unlimited);
    if (!taken) return std::nullopt;
    for (std::size_t k = 0; unlimited && place->size() == taken->size() && k < place->size(); ++k) {
      (*place)[k].count = std::min((*place)[k].count, (*taken)[k].count);  // A source may be shorter than the others.
    }
    if (lengths_above_one(*place) != lengths_above_one(*taken)) return std::nullopt;
    return Piece{selected(source, *taken), *place};
  }

  // All of a mapping, but for the first frames of a source that is only short. libhdf5 cannot read those either if the
  // mapping is of the whole source.
  [[nodiscard]] std::vector<Picks> absent_place(std::size_t i, const Shape& shape) const {
    std::vector<Picks> place = h5::picks_around(place_of(i), shape);
    // The shape of an unlimited dataset leaves out what it lacks.
    if (std::ranges::count(place, 0, &Picks::count) > 0) fail("{}", without_label(checked(sources_[i].absence).cause));
    const bool has_start = sources_[i].source && H5Sget_select_type(taken_by(i)) != H5S_SEL_ALL;
    const auto piece = has_start ? simple_piece(i, shape, {}) : std::nullopt;
    const auto range = piece ? present_range(*squeezed(piece->source)) : std::nullopt;
    if (!range || range->axis != 0 || range->start != 0) return place;
    place = piece->place;
    Picks& frames = *std::ranges::find_if(place, [](const Picks& axis) { return axis.count != 1; });
    frames = {frames.at(range->end), frames.step, frames.count - range->end};
    return place;
  }

  // libhdf5 ends a series at its first gap, and fills it up as far as the longest series goes.
  void find_end_of(const Series& series, const Shape& shape,
                   const std::function<void(std::vector<Picks>, Absence)>& add) const {
    const auto& [mapping, blocks, file, name] = series;
    std::vector<hsize_t> start(shape.size());
    std::vector<hsize_t> stride = start;
    std::vector<hsize_t> count = start;
    h5::check(H5Sget_regular_hyperslab(place_of(mapping), start.data(), stride.data(), count.data(), nullptr));
    const auto axis = static_cast<std::size_t>(std::ranges::find(count, H5S_UNLIMITED) - count.begin());
    if (axis == shape.size()) return;
    const std::string missing = cause_for(fmt::format("its virtual source '{}' in '{}' is missing",
                                                      name_of_block(name, blocks), name_of_block(file, blocks)));
    if (const auto end = static_cast<Index>(start[axis] + (blocks * stride[axis])); end < shape[axis]) {
      std::vector<Picks> place = h5::picks_around(place_of(mapping), shape);
      const Index step = place[axis].step;
      place[axis] = {end, step, ceil_div(shape[axis] - end, step)};
      add(place, {missing});
    }
    for (const std::size_t later : listed_blocks(file, name)) {
      if (later <= blocks || !exists(name_of_block(file, later), name_of_block(name, later))) continue;
      std::vector<Picks> place = whole_place(shape);
      place[axis] = {shape[axis], 1, 1};
      return add(place,
                 {fmt::format("{}, and those after the gap, such as '{}' in '{}', would be left out. Restore it, "
                              "or move those away",
                              missing, name_of_block(name, later), name_of_block(file, later)),
                  true});
    }
  }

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

  [[nodiscard]] bool can_be_found(const std::string& file, const std::string& name) const try {
    return exists(file, name);
  } catch (const Error&) {
    return false;
  }

  fs::path file_;
  std::string label_;
  h5::Handle properties_;
  std::vector<MappingSource> sources_;  // For each mapping.
  std::vector<Series> series_;
  bool names_itself_ = false;
  std::size_t file_count_ = 0;
};

}  // namespace

SourcePtr open_virtual(hid_t dataset, const std::string& field, const std::string& label, OpenedDataset& opened,
                       int depth, const std::function<SourcePtr()>& by_library) {
  const Mappings mappings(dataset, field, label, opened, depth);
  if (mappings.is_unlimited()) mappings.check_library_can_open_all();  // It does so to work out the shape.
  const Shape shape = h5::shape_of(h5::Handle(H5Dget_space(dataset)));
  const h5::ElementType element = h5::element_type(h5::Handle(H5Dget_type(dataset)), field);
  auto pieces = element.axes.empty() ? mappings.pieces(shape, element.type) : std::nullopt;
  if (mappings.names_itself() && (!pieces || mappings.is_unlimited()))
    opened.corrections.insert(Correction::kVirtualSourceByName);
  if (pieces) return mosaic(shape, element.type, std::move(*pieces), mappings.fill(element));
  mappings.check_library_can_open_all();
  return mappings.with_absent_parts(by_library(), shape);
}

}  // namespace ferry::detail
