#include "formats/tiff/ome_reader.hpp"

#include "core/error.hpp"
#include "core/promotion.hpp"
#include "formats/tiff/header.hpp"
#include "formats/tiff/ome_planes.hpp"
#include "formats/tiff/reader.hpp"

namespace ferry::detail::tiff {
namespace {

// An acquisition may have been cut short, but a header that lacks more than this is not believed.
constexpr Index kMostAbsentPlanes = 100'000;

/// One of an image's files.
struct SetMember {
  fs::path path;
  std::vector<std::size_t> directories;  // Of all its pages.
  Shape used;                            // The numbers of those that are the image's.
};

class ImageOpener {
 public:
  ImageOpener(const OmeSet& set, std::size_t number) : set_(set), number_(number), image_(set.images()[number]) {}

  OpenedImage open(bool is_unpacked) {
    find_members();
    find_kind_of_page();
    list_planes();
    open_members(is_unpacked);
    for (const char axis : image_.order) add_axis(axis);
    table_.stack = shape_;
    for (const Scale& scale : opened_.scales) table_.dims.push_back(scale.name);
    note_oddities();
    if (page_[0] > 1) add_axis("s", page_[0], {});
    add_axis("y", page_[1], image_.calibration.at('y'));
    add_axis("x", page_[2], image_.calibration.at('x'));
    if (page_[3] > 1) add_axis("s", page_[3], {});

    opened_.home = set_.path();
    opened_.files = {set_.path(), set_.master()};
    for (const SetMember& member : members_) opened_.files.push_back(member.path);
    std::ranges::sort(opened_.files);
    opened_.files.erase(std::unique(opened_.files.begin(), opened_.files.end()), opened_.files.end());
    if (opened_.files.size() > 1) opened_.set = fmt::format("{} {}", true_path(members_[0].path).string(), number_);
    opened_.files.insert(opened_.files.end(), mask_files_.begin(), mask_files_.end());
    table_.file = set_.path();
    std::vector<Piece> absent = table_.absent_pieces({shape_, type_});
    opened_.source = reshaped(source_of_planes(std::move(table_)), shape_);
    return {std::move(opened_), std::move(absent), std::move(raster_)};
  }

 private:
  void find_members() {
    std::map<std::pair<std::string, std::string>, std::size_t> by_name;
    std::map<fs::path, std::size_t> by_path;
    for (const TiffData& data : image_.data) {
      const auto [named, is_new] = by_name.try_emplace({data.uuid, data.file});
      if (is_new) {
        const fs::path path = set_.file_of(data);
        named->second = by_path.try_emplace(true_path(path), members_.size()).first->second;
        if (named->second == members_.size())
          members_.push_back({path, within(path, [&] { return directories_of(path); })});
      }
      member_of_.push_back(named->second);
    }
  }

  template <class Body>
  std::invoke_result_t<Body> within(const fs::path& member, const Body& body) const try {
    return body();
  } catch (const Error& error) {
    if (member == set_.path()) throw;
    fail("as for '{}', which is one of its set of files, {}", member.string(), error.message());
  }

  // How many of its pages a TiffData is about.
  [[nodiscard]] Index pages_of(std::size_t i) const {
    const TiffData& data = image_.data[i];
    const SetMember& member = members_[member_of_[i]];
    const Index pages = std::ssize(member.directories);
    if (data.page + std::max<Index>(data.count, 1) > pages) {
      fail("its OME-XML needs {} in '{}', which has {}", counted(data.page + std::max<Index>(data.count, 1), "page"),
           member.path.filename().string(), pages);
    }
    return data.count == 0 ? pages - data.page : data.count;
  }

  void find_kind_of_page() {
    static_cast<void>(pages_of(0));
    const SetMember& first = members_[0];
    const DatasetInfo info = within(first.path, [&] {
                               return open_pages_at(first.path, first.directories, {image_.data[0].page});
                             }).stored->info();
    page_.assign(info.shape.begin() + 1, info.shape.end());
    type_ = info.type;
    const Index samples = page_[0] * page_[3];
    if (page_[1] != image_.size.at('y') || page_[2] != image_.size.at('x') || image_.samples > samples) {
      fail("its OME-XML has planes of {} x {} x {}, but its pages are {} x {} x {}", image_.size.at('y'),
           image_.size.at('x'), image_.samples, page_[1], page_[2], samples);
    }
    size_ = image_.size;
    if (size_['c'] % samples == 0) size_['c'] /= samples;
  }

  // Here a plane's page is its number in its file. As in tifffile and Bio-Formats, a later TiffData overrules others.
  void list_planes() {
    const Index count = volume({size_['t'], size_['c'], size_['z']});
    Index stored = 0;
    Index listed = 0;
    for (const SetMember& member : members_) stored += std::ssize(member.directories);
    for (std::size_t i = 0; i < image_.data.size(); ++i) listed += std::min(count, pages_of(i));
    if (count > std::min(stored, listed) + kMostAbsentPlanes || listed > (2 * stored) + std::ssize(image_.data)) {
      fail("its OME-XML has {} x {} x {} planes along t, c and z, and places {}, but there are {}", size_['t'],
           size_['c'], size_['z'], listed, counted(stored, "page"));
    }
    table_.planes.resize(count);
    for (std::size_t i = 0; i < image_.data.size(); ++i) {
      const TiffData& data = image_.data[i];
      Index first = 0;
      for (const char axis : image_.order) {
        if (data.first.at(axis) >= size_[axis])
          fail("its OME-XML places a plane at {}={}, on an axis of {}", axis, data.first.at(axis), size_[axis]);
        first = (first * size_[axis]) + data.first.at(axis);
      }
      // Pages without any numbers are in their order only if they are all there.
      if (image_.data.size() == 1 && data.count == 0 && pages_of(i) < count - first)
        fail("its OME-XML has {}, but there are {}", counted(count, "plane"), counted(pages_of(i), "page"));
      for (Index k = std::min(pages_of(i), count - first); k-- > 0;)
        table_.planes[first + k] = {member_of_[i], data.page + k};
    }
  }

  void open_members(bool is_unpacked) {
    for (std::optional<PlaneAt>& plane : table_.planes) {
      if (!plane) continue;
      SetMember& member = members_[plane->member];
      member.used.push_back(plane->page);
      plane->page = std::ssize(member.used) - 1;
    }
    for (SetMember& member : members_) {
      // All its planes may have been overruled.
      const Shape numbers = member.used.empty() ? Shape{0} : member.used;
      within(member.path, [&] {
        const OpenedPages pages = open_pages_at(member.path, member.directories, numbers);
        const DatasetInfo& info = pages.stored->info();
        if (info.type != type_ || Shape(info.shape.begin() + 1, info.shape.end()) != page_)
          fail("its pages differ from the image's first in size or type");
        table_.members.push_back(is_unpacked ? pages.raster.unpacked(pages.stored) : pages.stored);
        if (member.used.empty()) return;
        mask_files_.insert(mask_files_.end(), pages.mask_files.begin(), pages.mask_files.end());
        if (raster_) return raster_->append(pages.raster);
        raster_ = pages.raster;
      });
    }
    // Only some of the files may have a scale, which makes their values wider.
    type_ = table_.members[0]->info().type;
    for (const SourcePtr& member : table_.members) type_ = promote(type_, member->info().type);
    for (SourcePtr& member : table_.members) member = converted(member, type_);
  }

  void add_axis(const std::string& name, Index size, Calibration calibration) {
    shape_.push_back(size);
    opened_.scales.push_back({.name = name, .calibration = std::move(calibration), .is_implied = true});
  }

  void add_axis(char axis) {
    const Index size = size_[axis];
    if (size == 1) return;
    const Modulo inner = image_.modulo.contains(axis) ? image_.modulo.at(axis) : Modulo{};
    if (size % inner.size != 0)
      fail("its OME-XML divides the {} planes along {} into groups of {}", size, axis, inner.size);
    if (inner.size == 1)
      return add_axis(std::string{axis}, size,
                      axis == 'c' ? labelled_by(image_.channels, size) : image_.calibration.at(axis));
    if (size > inner.size) add_axis(std::string{axis}, size / inner.size, {});
    add_axis(inner.name, inner.size, {});
  }

  void note_oddities() {
    const std::string name = set_.path().string();
    const SetMember& first = members_[0];
    if (set_.images().size() == 1 && members_.size() == 1 && first.used.size() < first.directories.size()) {
      opened_.warnings.push_back(
          fmt::format("the OME-XML of '{}' uses only {} of its {} pages; 'dataset: pages' reads them without it", name,
                      first.used.size(), first.directories.size()));
    }
    // Earlier releases gave the pages of the one file, along one axis.
    const bool are_all_in_order = first.used.size() == first.directories.size() &&
                                  std::ranges::adjacent_find(first.used, std::greater_equal()) == first.used.end();
    if (members_.size() > 1 || first.path != set_.path() || !are_all_in_order || shape_.size() > 1)
      opened_.corrections.insert(Correction::kMicroscopeAxes);
  }

  const OmeSet& set_;
  std::size_t number_;
  const OmeImage& image_;
  std::vector<SetMember> members_;
  std::vector<std::size_t> member_of_;  // For each TiffData.
  Shape page_;                          // Planes of samples, rows, columns and samples.
  DType type_ = DType::kUint8;
  std::map<char, Index> size_;  // Without the samples.
  PlaneTable table_;
  Shape shape_;
  OpenedDataset opened_;
  std::optional<Raster> raster_;
  std::vector<fs::path> mask_files_;
};

}  // namespace

OpenedImage open_ome(const OmeSet& set, std::size_t number, bool is_unpacked) {
  return ImageOpener(set, number).open(is_unpacked);
}

}  // namespace ferry::detail::tiff
