// What ferry parses itself of Zarr, TIFF, netCDF-3 and CF's times. The first byte says which. Up to a zero byte the
// rest is text, and after that it is a chunk or a date.
#include <cstring>
#include "core/bytes.hpp"
#include "core/calendar.hpp"
#include "core/error.hpp"
#include "io/netcdf3/header.hpp"
#include "io/references.hpp"
#include "io/tiff/description.hpp"
#include "io/tiff/gdal.hpp"
#include "io/tiff/imagej.hpp"
#include "io/tiff/ome_description.hpp"
#include "io/tiff/ome_xml.hpp"
#include "io/tiff/samples.hpp"
#include "io/writing/image_writer.hpp"
#include "io/zarr/chunks.hpp"
#include "io/zarr/multiscales.hpp"

namespace ferry::detail {
namespace {

void read_zarr(std::string_view metadata, std::string_view chunk) {
  const zarr::Metadata array = zarr::parse_metadata(metadata, metadata);
  if (volume(array.chunk) > 4096) return;
  const ConstBytes stored = std::as_bytes(std::span(chunk));
  if (array.text != zarr::Metadata::Text::kNone) {
    zarr::decode_strings(array, stored);
    return;
  }
  const Bytes room(volume(array.chunk) * array.element_bytes);
  zarr::decode(array, array.codecs, array.chunk, stored, room.data());
}

// What ferry would write of a band's packing must read as the same.
void read_gdal(std::string_view xml, std::string_view no_data, std::size_t choice) {
  constexpr std::array kTypes{DType::kUint8, DType::kInt64, DType::kFloat16, DType::kFloat32, DType::kFloat64};
  const DType type = kTypes.at(choice % kTypes.size());
  const tiff::PagePacking page = tiff::parse_gdal({std::string(xml), std::string(no_data)}, xml, type, 3);
  Attributes attributes;
  tiff::set_packing(page.of(0), type, attributes);
  const tiff::PagePacking again = tiff::parse_gdal(tiff::gdal_tags_for(attributes, type), "", type, 1);
  if (!again.damage.empty() || again.of(0).scale != page.of(0).scale) std::abort();
}

void widen_samples(std::string_view data, std::size_t choice) {
  const auto bits = static_cast<Index>(1 + (choice % 15));
  const auto size = static_cast<Index>(data.size());
  const DType type = find_dtype(choice % 2 == 0 ? Kind::kSigned : Kind::kUnsigned, bits > 8 ? 2 : 1).value();
  const tiff::PackedSamples samples{bits, type, 1 + (size % 3), 1 + (size % 11), 1 + (size % 4), choice > 31};
  std::vector<std::byte> room(static_cast<std::size_t>(samples.rows * samples.columns * samples.per_pixel) *
                              size_of(type));
  data.copy(reinterpret_cast<char*>(room.data()), room.size());
  samples.widen(room.data());
}

void read_microscopes(std::string_view text) {
  const tiff::ImageJ imagej(text, 1);
  Shape shape = imagej.stack();
  shape.insert(shape.end(), {2, 2});
  OpenedDataset pages{.source = constant({shape, DType::kUint16}, {}), .scales = std::vector<Scale>(shape.size())};
  imagej.describe(pages, false, {2, 3});
  if (tiff::is_ome(text)) {
    tiff::restore_own_dims(pages, text);
    tiff::parse_ome(text);
  }
  zarr::parse_multiscale(text);
}

void read_times(std::string_view units, std::string_view date, std::size_t calendar) {
  constexpr std::array kCalendars{"standard", "julian", "noleap", "all_leap", "360_day", "proleptic_gregorian"};
  const TimeUnits times({{"units", {std::string(units)}}, {"calendar", {kCalendars.at(calendar % kCalendars.size())}}});
  double value = 0;
  date.copy(reinterpret_cast<char*>(&value), sizeof value);
  if (const auto instant = times.instant_of(value); instant && times.field_of("dayofyear", *instant) > 366)
    std::abort();
  if (const auto [start, end] = times.period_of(std::string(date)); end < start) std::abort();
}

// What is left of an attribute once some variables are gone names only the others.
void read_references(const std::string& text, std::size_t choice) {
  constexpr std::array kNames{"coordinates", "grid_mapping", "formula_terms"};
  const auto left = renamed({kNames.at(choice % kNames.size()), {text}}, [](const std::string& name) {
    return name.size() % 2 == 0 ? std::nullopt : std::optional<std::string>("kept");
  });
  for (const std::string& name : left ? names_in(*left) : Strings{}) {
    if (name != "kept") std::abort();
  }
}

void read_any(std::size_t kind, std::string_view all) {
  const std::string_view text = all.substr(0, all.find('\0'));
  const std::string_view rest = all.substr(std::min(all.size(), text.size() + 1));
  if (kind % 4 == 0) read_zarr(text, rest);
  if (kind % 4 == 1) {
    tiff::parse_description(text);
    attributes_of_image(text);
    read_gdal(text, rest, kind / 4);
    widen_samples(rest, kind / 4);
    read_microscopes(text);
  }
  if (kind % 4 == 2)
    netcdf3::check_header(
        all.size(), [&](void* to, std::size_t bytes, std::size_t at) { std::memcpy(to, all.data() + at, bytes); });
  if (kind % 4 == 3) read_references(std::string(text), kind / 4);
  if (kind % 4 == 3) read_times(text, rest, kind / 4);
}

}  // namespace
}  // namespace ferry::detail

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  if (size > 0) ferry::detail::read_any(data[0], {reinterpret_cast<const char*>(data + 1), size - 1});
  return 0;
} catch (const ferry::detail::Error&) {
  return 0;
}
