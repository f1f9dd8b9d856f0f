#include "formats/tiff/format.hpp"

#include "core/error.hpp"
#include "formats/json_attributes.hpp"
#include "formats/tiff/ome_description.hpp"
#include "formats/tiff/ome_reader.hpp"
#include "formats/tiff/reader.hpp"
#include "formats/tiff/writer.hpp"
#include "formats/writing/image_writer.hpp"
#include "formats/writing/series.hpp"

namespace ferry::detail {
namespace {

// By this field another rank opens the part of an image that lies under its absent planes.
constexpr const char* kPresentField = "#present";
constexpr const char* kPresentUnpackedField = "#present unpacked";

// Listing a plate opens each of its thousands of series in turn, so the last file's XML is not parsed again.
std::shared_ptr<const tiff::OmeSet> parsed_set(const fs::path& file, const std::string& text) {
  thread_local std::shared_ptr<const tiff::OmeSet> last;
  thread_local std::string last_text;
  thread_local std::string last_stamp;
  const auto stamp = [] { return file_stamp(true_path(last->master())); };
  if (last && last->path() == file && last_text == text && last_stamp == stamp()) return last;
  last = std::make_shared<tiff::OmeSet>(file, text);
  last_text = text;
  last_stamp = stamp();
  return last;
}

// Nothing unless it is OME-TIFF whose XML can be used. Opening the file says what is wrong with any other.
std::optional<tiff::OmeSet> ome_set_of(const fs::path& file) try {
  const std::string text = tiff::header_text(file);
  return tiff::is_ome(text) ? std::optional(tiff::OmeSet(file, text)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

tiff::OpenedImage open_image(const fs::path& file, const std::string& name, bool is_unpacked) {
  const std::string text = name == tiff::kPlainPages ? "" : tiff::header_text(file);
  if (!tiff::is_ome(text)) return {tiff::open_pages(file, is_unpacked), {}};
  const auto with_advice = [&](const auto& body) {
    try {
      return body();
    } catch (const Error& error) {
      if (tiff::is_companion(file)) throw;
      fail("{}. 'dataset: pages' reads its own pages without the OME-XML", error.message());
    }
  };
  const auto set = with_advice([&] { return parsed_set(file, text); });
  const std::size_t number = set->choose(name);
  tiff::OpenedImage image = with_advice([&] { return tiff::open_ome(*set, number, is_unpacked); });
  if (image.absent.empty()) tiff::restore_own_dims(image.dataset, text);
  if (image.raster) image.raster->describe(image.dataset);
  return image;
}

class TiffFormat final : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return "TIFF"; }

  [[nodiscard]] bool recognises(const fs::path& path, std::string_view start) const override {
    if (tiff::is_companion(path) && (start.starts_with('<') || start.starts_with("\xef\xbb\xbf<"))) return true;
    using std::literals::operator""sv;
    return std::ranges::count(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}, start.substr(0, 4)) > 0;
  }

  [[nodiscard]] bool is_named_by(std::string_view ending) const override {
    return ending == ".tif" || ending == ".tiff";
  }
  [[nodiscard]] bool is_for_images() const override { return true; }

  // A file's only image has any name.
  [[nodiscard]] OpenedDataset open(const fs::path& file, const std::string& name,
                                   const std::string& field) const override try {
    const bool is_present_part = field == kPresentField || field == kPresentUnpackedField;
    const bool is_unpacked = field == kUnpackedField || field == kPresentUnpackedField;
    if (!field.empty() && !is_present_part && !is_unpacked) fail("it has no records, and so no field '{}'", field);
    tiff::OpenedImage image = open_image(file, name, is_unpacked);
    OpenedDataset opened = std::move(image.dataset);
    const char* present_field = is_unpacked ? kPresentUnpackedField : kPresentField;
    opened.source = with_recipe(opened.source, file, name, file, image.absent.empty() ? field : present_field);
    if (image.absent.empty() || is_present_part) return opened;
    const DatasetInfo info = opened.source->info();
    Piece present{opened.source, {}};
    for (const Index length : info.shape) present.place.push_back(Picks::all(length));
    image.absent.insert(image.absent.begin(), std::move(present));
    opened.source = mosaic(info.shape, info.type, std::move(image.absent));
    return opened;
  } catch (const Error& error) {
    fail("cannot read '{}': {}", file.string(), error.message());
  }

  [[nodiscard]] Strings datasets(const fs::path& file) const override {
    const auto set = ome_set_of(file);
    return set ? set->datasets() : Strings{"/image"};
  }

  [[nodiscard]] Strings find(const fs::path& file, const std::string& name) const override {
    const auto set = ome_set_of(file);
    return set && set->images().size() > 1 && set->find(name) ? Strings{name} : Format::find(file, name);
  }

  [[nodiscard]] std::optional<Provenance> provenance(const fs::path& path) const override try {
    return provenance_in(attributes_of_image(tiff::read_description(path)));
  } catch (const Error&) {
    return std::nullopt;
  }

  [[nodiscard]] OutputCondition condition_of_storage(const fs::path& path,
                                                     const ReadingContext& /*context*/) const override try {
    static_cast<void>(tiff::open_pages(path));
    return {};
  } catch (const Error& error) {
    return {.lost = error.message()};
  }

  [[nodiscard]] Shape chunk_for(const fs::path& path, const OutputDataset& dataset,
                                const Shape& /*usual*/) const override {
    const Series series(path, dataset);
    const tiff::Paging paging(path, series.image());
    if (std::max(paging.length('y'), paging.length('x')) > INT32_MAX)
      fail("a TIFF page has fewer than 2^31 rows and columns");
    if (dataset.info.type == DType::kBool) fail("TIFF is not written from bool; give it 'dtype: uint8'");
    if (dataset.compression.codec == Compression::Codec::kLz4) fail("TIFF has no lz4; use gzip or zstd");
    if (series.is_numbered()) return series.chunk();
    return dataset.compression.codec == Compression::Codec::kNone && paging.is_in_order() ? Shape{} : paging.page();
  }

  [[nodiscard]] std::unique_ptr<OutputWriter> writer(const OutputPaths& paths,
                                                     std::vector<OutputDataset> datasets) const override {
    const fs::path& path = paths.name;
    if (chunk_for(path, datasets[0], {}) != datasets[0].info.chunk)
      fail("'{}' is reached by a link, and only one of the two names is OME-TIFF's", path.string());
    if (Series(path, datasets[0]).is_numbered()) return tiff::series_writer(paths, std::move(datasets));
    return tiff::stack_writer(paths, std::move(datasets));
  }
};

}  // namespace

const Format& tiff_format() {
  static const TiffFormat format;
  return format;
}

}  // namespace ferry::detail
