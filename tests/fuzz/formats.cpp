// What ferry parses itself of Zarr, TIFF, netCDF-3 and CF's times. The first byte says which. Up to a zero byte the
// rest is text, and after that it is a chunk or a date.
#include <unistd.h>
#include <cstring>
#include <fstream>
#include "core/bytes.hpp"
#include "core/calendar.hpp"
#include "core/checked.hpp"
#include "core/error.hpp"
#include "formats/format.hpp"
#include "formats/netcdf3/header.hpp"
#include "formats/tiff/description.hpp"
#include "formats/tiff/gdal.hpp"
#include "formats/tiff/imagej.hpp"
#include "formats/tiff/ome_description.hpp"
#include "formats/tiff/ome_xml.hpp"
#include "formats/tiff/samples.hpp"
#include "formats/writing/image_writer.hpp"
#include "formats/zarr/chunks.hpp"
#include "formats/zarr/multiscales.hpp"
#include "metadata/references.hpp"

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
  const DType type = checked(find_dtype(choice % 2 == 0 ? Kind::kSigned : Kind::kUnsigned, bits > 8 ? 2 : 1));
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

// Four pages of 2 x 2 bytes, which all have that description.
std::string small_tiff(std::string_view description) {
  constexpr std::size_t kPages = 4;
  constexpr std::size_t kDirectoryBytes = 78;
  constexpr std::size_t kEnd = 8 + (kPages * kDirectoryBytes);
  std::string bytes("II*\0\10\0\0\0", 8);
  const auto add = [&](std::size_t number, std::size_t width) {
    bytes.append(reinterpret_cast<char*>(&number), width);
  };
  for (std::size_t page = 1; page <= kPages; ++page) {
    add(6, 2);
    using Entry = std::array<std::size_t, 4>;  // A tag, its type, its count and its value.
    for (const Entry& entry : {Entry{256, 4, 1, 2},
                               {257, 4, 1, 2},
                               {258, 3, 1, 8},
                               {270, 2, description.size() + 1, kEnd},
                               {273, 4, 1, page},
                               {279, 4, 1, 4}}) {
      for (std::size_t i = 0; i < entry.size(); ++i) add(entry[i], i < 2 ? 2 : 4);
    }
    add(page == kPages ? 0 : bytes.size() + 4, 4);
  }
  return bytes + std::string(description) + '\0';
}

struct ScratchFolder {
  fs::path path = fs::temp_directory_path() / fmt::format("ferry-fuzz-{}", ::getpid());

  ScratchFolder() { fs::create_directories(path / "a.zarr/0"); }
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
  void write(const char* name, std::string_view bytes) const { std::ofstream(path / name) << bytes; }
};

// The text is a header that leads to other pages and files. `second` is the header of the other file of a set.
void open_files(std::string_view text, std::string_view second, std::size_t choice) {
  static const ScratchFolder folder;
  folder.write("a.tif", small_tiff(text));
  folder.write("b.tif", small_tiff(second));
  folder.write("a.companion.ome", text);
  folder.write("b.tif.aux.xml", text);
  folder.write("a.zarr/.zgroup", "{}");
  folder.write("a.zarr/.zattrs", text);
  folder.write(
      "a.zarr/0/.zarray",
      R"({"zarr_format":2,"shape":[1,2],"chunks":[1,2],"order":"C","fill_value":0,"dtype":"|u1","compressor":null})");
  constexpr std::array kNames{"a.tif", "b.tif", "a.companion.ome", "a.zarr"};
  const fs::path file = folder.path / kNames.at(choice % kNames.size());
  const Format& format = format_of(file);
  if (&format == formats().back()) return;
  Strings names = format.datasets(file);
  names.resize(2, "/image");
  for (const std::string& name : names) {
    OpenedDataset opened = format.open(file, name, {});
    if (!opened.own_packing.empty()) opened = format.open(file, name, kUnpackedField);
    if (volume(opened.source->info().shape) <= 4096) read_all(*opened.source);
  }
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
  if (kind % 4 == 1 && kind >= 128) return open_files(text, rest, kind / 4);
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
