#include "formats/tiff/raster.hpp"

#include <cmath>
#include <cstring>
#include <ranges>
#include <set>
#include "core/convert.hpp"
#include "core/error.hpp"
#include "core/grid.hpp"
#include "formats/json_attributes.hpp"
#include "metadata/packing.hpp"

namespace ferry::detail::tiff {
namespace {

using PagePackings = std::vector<std::shared_ptr<const PagePacking>>;

// Whether a tag comes with a count depends on whether this libtiff knows it.
std::string text_in_tag(const Handle& tiff, ttag_t tag) {
  const TIFFField* field = TIFFFindField(tiff, tag, TIFF_ANY);
  if (field == nullptr || TIFFFieldDataType(field) != TIFF_ASCII) return "";
  const char* text = nullptr;
  std::uint32_t count = UINT32_MAX;
  TIFFFieldPassCount(field) != 0 ? TIFFGetField(tiff, tag, &count, &text) : TIFFGetField(tiff, tag, &text);
  return text == nullptr ? "" : std::string(text, strnlen(text, count));
}

GdalTags gdal_tags_of(const Handle& tiff) { return {text_in_tag(tiff, kGdalMetadata), text_in_tag(tiff, kGdalNoData)}; }

bool are_alike(const PagePacking& a, const PagePacking& b, Index band_count) {
  return a.damage == b.damage && std::ranges::all_of(std::views::iota(Index{0}, band_count),
                                                     [&](Index band) { return a.of(band) == b.of(band); });
}

class UnpackedBands final : public Source {
 public:
  UnpackedBands(SourcePtr stored, DType type, PagePackings packings, std::map<Index, SourcePtr> masks)
      : Source(stored->info().as(type)),
        stored_(std::move(stored)),
        packings_(std::move(packings)),
        masks_(std::move(masks)) {}

  // In slabs within a page, so that the stored copy stays small.
  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    const Shape& shape = info().shape;
    const Shape& chunk = info().chunk;
    Shape slab = Grid::of_slabs({shape.end() - 4, shape.end()}, Index{1} << 18U,
                                chunk.empty() ? Shape{} : Shape(chunk.end() - 4, chunk.end()))
                     .cell_shape();
    slab.insert(slab.begin(), shape.size() - 4, 1);
    const Grid slabs(shape, slab);
    const std::vector<Index> numbers = slabs.touching(box);
    context.thread_pool.for_each(numbers.size(), [&](std::size_t i) {
      const Box part = intersect(slabs.cell(numbers[i]), box);
      const std::vector<double> values = values_in(part, context);
      const Bytes result(values.size() * size_of(info().type));
      convert(result.data(), info().type, reinterpret_cast<const std::byte*>(values.data()), DType::kFloat64,
              values.size());
      copy_overlap(to, box, result.data(), part, size_of(info().type));
    });
  }

 private:
  static std::vector<double> doubles_in(const Source& source, const Box& box, const ReadContext& context) {
    const Bytes stored(box.count() * size_of(source.info().type));
    source.read(box, stored.data(), context);
    std::vector<double> values(box.count());
    convert(reinterpret_cast<std::byte*>(values.data()), DType::kFloat64, stored.data(), source.info().type,
            values.size());
    return values;
  }

  [[nodiscard]] std::vector<double> values_in(const Box& part, const ReadContext& context) const {
    Index page = 0;
    for (std::size_t i = 0; i + 4 < part.start.size(); ++i) page = (page * info().shape[i]) + part.start[i];
    const PagePacking& packing = *packings_[std::min(page, std::ssize(packings_) - 1)];
    const auto mask = masks_.find(page);
    const Box own{{part.start.end() - 4, part.start.end()}, {part.size.end() - 4, part.size.end()}};
    const Index pixels = own.size[1] * own.size[2];
    std::vector<double> values = doubles_in(*stored_, part, context);
    std::vector<double> valid;
    for (Index i = 0; i < own.size[0] * own.size[3]; ++i) {
      const Index plane = i / own.size[3];
      const Index sample = i % own.size[3];
      const Index band = own.start[0] + plane + own.start[3] + sample;
      if (mask != masks_.end()) {
        const Shape& has = mask->second->info().shape;
        if (valid.empty() || has[0] * has[3] > 1)
          valid = doubles_in(*mask->second,
                             {{has[0] > 1 ? band : 0, own.start[1], own.start[2], has[3] > 1 ? band : 0},
                              {1, own.size[1], own.size[2], 1}},
                             context);
      }
      unpack_band(values.data() + (plane * pixels * own.size[3]) + sample, pixels, own.size[3], packing.of(band),
                  valid);
    }
    return values;
  }

  // As in GDAL, a mask takes the place of the no-data value.
  static void unpack_band(double* values, Index count, Index stride, const BandPacking& band,
                          const std::vector<double>& valid) {
    std::vector<double> marks;
    std::ranges::transform(band.marks, std::back_inserter(marks), to_double);
    const double offset = band.offset == 0 ? -0.0 : band.offset;  // It keeps a zero's sign.
    for (Index i = 0; i < count; ++i) {
      double& value = values[i * stride];
      const bool is_missing = valid.empty() ? std::ranges::count(marks, value) > 0 : valid[i] == 0;
      value = is_missing ? NAN : (value * band.scale) + offset;
    }
  }

  SourcePtr stored_;
  PagePackings packings_;
  std::map<Index, SourcePtr> masks_;
};

}  // namespace

Raster::Raster(const Handle& tiff, const fs::path& path, DType type, const Shape& page)
    : type_(type), page_(page), first_tags_(gdal_tags_of(tiff)) {
  // Signed and floating-point samples are measurements, although tifffile calls any three of them RGB.
  is_colour_ = type == DType::kBool || (kind_of(type) == Kind::kUnsigned &&
                                        tiff.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC) > PHOTOMETRIC_MINISBLACK);
  first_ = std::make_shared<PagePacking>(parse_gdal(first_tags_, "", type, band_count()));
  const fs::path sidecar = path.string() + ".aux.xml";
  if (std::error_code missing; is_colour_ || path.empty() || !fs::is_regular_file(sidecar, missing)) return;
  if (fs::file_size(sidecar) > std::size_t{256} << 20U) fail("its .aux.xml file has more than 256 MiB");
  // Viewers save statistics there, which must not make an output out of date.
  PagePacking amended = parse_gdal(first_tags_, read_file(sidecar), type, band_count());
  if (are_alike(amended, *first_, band_count())) return;
  first_ = std::make_shared<PagePacking>(std::move(amended));
  sidecars_ = {sidecar};
}

Element Raster::add_page(const Handle& tiff) {
  // tifffile writes such tags once for all pages. GDAL's own pages each have a place on the map.
  constexpr ttag_t kTiePoints = 33922;
  const GdalTags tags = gdal_tags_of(tiff);
  const bool is_as_first =
      tags == first_tags_ || (tags == GdalTags{} && TIFFFindField(tiff, kTiePoints, TIFF_ANY) == nullptr);
  packings_.push_back(is_as_first ? first_ : std::make_shared<PagePacking>(parse_gdal(tags, "", type_, band_count())));
  const std::vector<Number>& marks = packings_.back()->of(0).marks;
  return marks.empty() ? Element{} : to_element(marks[0], type_).value_or(Element{});
}

void Raster::add_mask(const SourcePtr& mask) {
  const Shape& shape = mask->info().shape;
  const Index bands = shape[0] * shape[3];
  if (shape[1] == page_[1] && shape[2] == page_[2] && (bands == 1 || bands == band_count()))
    masks_.try_emplace(std::ssize(packings_) - 1, mask);
}

void Raster::append(const Raster& other) {
  for (const auto& [page, mask] : other.masks_) masks_.emplace(std::ssize(packings_) + page, mask);
  packings_.insert(packings_.end(), other.packings_.begin(), other.packings_.end());
  sidecars_.insert(sidecars_.end(), other.sidecars_.begin(), other.sidecars_.end());
}

void Raster::describe(OpenedDataset& dataset) const {
  if (is_colour_) return;
  dataset.files.insert(dataset.files.end(), sidecars_.begin(), sidecars_.end());
  const bool is_uniform = first_->is_alike_in(band_count()) && std::ranges::all_of(packings_, [&](const auto& page) {
                            return page == first_ || (page->damage.empty() && page->is_alike_in(band_count()) &&
                                                      page->of(0) == first_->of(0));
                          });
  if (!is_uniform || !masks_.empty() || !first_->damage.empty()) {
    dataset.own_packing = !masks_.empty() ? "a mask" : is_uniform ? "damaged metadata" : "a packing for each band";
    dataset.corrections.insert(Correction::kTiffUnpacking);
    set_packing({}, type_, dataset.attributes);
    constexpr std::size_t kMostListed = 256;
    std::vector<BandPacking> distinct;
    const auto list = [&](const BandPacking& band) {
      if (distinct.size() == kMostListed || std::ranges::count(distinct, band) > 0) return;
      distinct.push_back(band);
      dataset.applied.push_back({band.scale, band.offset, band.marks});
    };
    for (std::size_t i = 0; i < packings_.size(); ++i) {
      if (i > 0 && packings_[i] == first_) continue;
      list(packings_[i]->of(0));
      for (const auto& [number, band] : packings_[i]->bands) list(band);
    }
    return;
  }
  if (first_tags_ == GdalTags{} && sidecars_.empty()) return;
  const auto meaning = [&] {
    const Packing packing = packing_of(dataset);
    return std::tuple(packing.scale, packing.offset, std::set(packing.missing.begin(), packing.missing.end()));
  };
  const auto before = meaning();
  // Ferry's earlier outputs have their scale only in the description, which GDAL keeps when it adds a no-data value.
  BandPacking band = first_->of(0);
  const auto made = provenance_in(dataset.attributes);
  if (made && made->corrections < static_cast<int>(Correction::kTiffUnpacking) && band.scale == 1 && band.offset == 0)
    std::tie(band.scale, band.offset, std::ignore) = before;
  set_packing(band, type_, dataset.attributes);
  if (meaning() != before) dataset.corrections.insert(Correction::kTiffUnpacking);
}

SourcePtr Raster::unpacked(const SourcePtr& stored) const {
  constexpr std::string_view kRemedy = "'unpack: false' gives the stored values";
  if (kind_of(type_) == Kind::kComplex) fail("its complex bands have masks or packings of their own; {}", kRemedy);
  bool is_scaled = false;
  for (const auto& page : packings_) {
    if (!page->damage.empty()) fail("{}; {}", page->damage, kRemedy);
    for (const auto& [number, band] : page->bands) is_scaled = is_scaled || band.scale != 1 || band.offset != 0;
  }
  const DType type = is_scaled            ? DType::kFloat64
                     : is_inexact(type_)  ? type_
                     : size_of(type_) > 2 ? DType::kFloat64
                                          : DType::kFloat32;
  return std::make_shared<UnpackedBands>(stored, type, packings_, masks_);
}

}  // namespace ferry::detail::tiff
