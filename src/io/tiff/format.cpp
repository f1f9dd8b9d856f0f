#include "io/tiff/format.hpp"

#include "core/error.hpp"
#include "io/json_attributes.hpp"
#include "io/tiff/reader.hpp"
#include "io/tiff/writer.hpp"
#include "io/writing/image_writer.hpp"
#include "io/writing/series.hpp"

namespace ferry::detail {
namespace {

class TiffFormat final : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return "TIFF"; }

  [[nodiscard]] bool recognises(const fs::path& /*path*/, std::string_view start) const override {
    using std::literals::operator""sv;
    return std::ranges::count(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}, start.substr(0, 4)) > 0;
  }

  [[nodiscard]] bool is_named_by(std::string_view ending) const override {
    return ending == ".tif" || ending == ".tiff";
  }
  [[nodiscard]] bool is_for_images() const override { return true; }

  // Its one dataset has any name.
  [[nodiscard]] OpenedDataset open(const fs::path& file, const std::string& name,
                                   const std::string& field) const override try {
    if (!field.empty() && field != kUnpackedField) fail("it has no records, and so no field '{}'", field);
    OpenedDataset opened = tiff::open_pages(file, field == kUnpackedField);
    opened.source = with_recipe(opened.source, file, name, file, field);
    return opened;
  } catch (const Error& error) {
    fail("cannot read '{}': {}", file.string(), error.message());
  }

  [[nodiscard]] Strings datasets(const fs::path& /*file*/) const override { return {"/image"}; }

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
    const Shape& shape = series.image().info.shape;
    if (shape.size() < 2) fail("a TIFF file has two dims or more, not [{}]", join(series.image().dims));
    if (std::max(shape.back(), shape[shape.size() - 2]) > INT32_MAX)
      fail("a TIFF page has fewer than 2^31 rows and columns");
    if (dataset.info.type == DType::kBool) fail("TIFF is not written from bool; give it 'dtype: uint8'");
    if (dataset.compression.codec == Compression::Codec::kLz4) fail("TIFF has no lz4; use gzip or zstd");
    return series.is_numbered()                                     ? series.chunk()
           : dataset.compression.codec == Compression::Codec::kNone ? Shape{}
                                                                    : tiff::page_of(shape);
  }

  [[nodiscard]] std::unique_ptr<OutputWriter> writer(const fs::path& path,
                                                     std::vector<OutputDataset> datasets) const override {
    if (Series(path, datasets[0]).is_numbered())
      return image_writer(path, std::move(datasets), {tiff::encode_file, tiff::redescribe_file});
    return tiff::stack_writer(path, std::move(datasets));
  }
};

}  // namespace

const Format& tiff_format() {
  static const TiffFormat format;
  return format;
}

}  // namespace ferry::detail
