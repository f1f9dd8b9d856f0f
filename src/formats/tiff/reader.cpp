#include "formats/tiff/reader.hpp"

#include <fcntl.h>
#include "codecs/filters.hpp"
#include "core/convert.hpp"
#include "core/error.hpp"
#include "formats/chunked_reading.hpp"
#include "formats/tiff/description.hpp"
#include "formats/tiff/directory.hpp"
#include "formats/tiff/handle.hpp"
#include "formats/tiff/header.hpp"
#include "formats/tiff/raster.hpp"
#include "formats/tiff/samples.hpp"
#include "formats/writing/image_writer.hpp"
#include "io/mosaic.hpp"
#include "io/raw_array.hpp"
#include "io/selection.hpp"

namespace ferry::detail::tiff {
namespace {

// Without cutting strips up, and without reading their positions before they are needed.
constexpr const char* kReading = "rmcO";
// With no directory read, libtiff goes to a page without counting those before it.
constexpr const char* kReadingOnePage = "rmcOh";
constexpr ttag_t kMetaMorphPlanes = 33629;
constexpr Index kChunkBytes = Index{1} << 20U;

/// What all pages have in common.
struct PageForm {
  DType type = DType::kUint8;
  Shape shape;            // Planes, rows, columns and samples.
  Index packed_bits = 0;  // Of a sample that does not fill whole bytes.

  bool operator==(const PageForm&) const = default;
  [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(volume(shape)) * size_of(type); }
  [[nodiscard]] std::string str() const {
    return fmt::format("{}{} of {} x {} x {}", packed_bits > 1 ? fmt::format("{}-bit ", packed_bits) : "",
                       name_of(type), shape[1], shape[2], shape[0] * shape[3]);
  }
};

struct Page {
  std::size_t directory = 0;
  std::optional<std::size_t> data;  // If its elements are there as they are, in one piece.
  Element fill;                     // Of its absent strips or tiles.
};

DType type_of_samples(const Handle& tiff) {
  const auto bits = tiff.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const auto format = tiff.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  if (bits == 1) return DType::kBool;
  const Kind kind = format == SAMPLEFORMAT_INT             ? Kind::kSigned
                    : format == SAMPLEFORMAT_IEEEFP        ? Kind::kFloat
                    : format == SAMPLEFORMAT_COMPLEXIEEEFP ? Kind::kComplex
                                                           : Kind::kUnsigned;
  const bool is_whole = bits % 8 == 0 || (bits < 16 && (kind == Kind::kSigned || kind == Kind::kUnsigned));
  const auto type = is_whole && format != SAMPLEFORMAT_COMPLEXINT ? find_dtype(kind, (bits + 7) / 8) : std::nullopt;
  if (!type) fail("its samples have {} bits and the format {}, which is no dtype of ferry's", bits, format);
  return *type;
}

PageForm form_of(const Handle& tiff) {
  const Index samples = tiff.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const bool is_planar = tiff.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  PageForm form{type_of_samples(tiff),
                {is_planar ? samples : 1, tiff.field<std::uint32_t>(TIFFTAG_IMAGELENGTH),
                 tiff.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH), is_planar ? 1 : samples}};
  if (const auto bits = tiff.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE); bits % 8 != 0) form.packed_bits = bits;
  if (volume(form.shape) == 0 || volume(form.shape) >= Index{1} << 40U) fail("a page claims to be {}", form.str());
  if (tiff.field<std::uint32_t>(TIFFTAG_IMAGEDEPTH) > 1) fail("its pages are volumes, which ferry does not read");
  return form;
}

// The shape of a strip or a tile.
Shape segment_of(const Handle& tiff, const PageForm& form) {
  Shape shape{1, std::min<Index>(form.shape[1], tiff.field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP)), form.shape[2],
              form.shape[3]};
  if (TIFFIsTiled(tiff) != 0)
    shape = {1, tiff.field<std::uint32_t>(TIFFTAG_TILELENGTH), tiff.field<std::uint32_t>(TIFFTAG_TILEWIDTH),
             form.shape[3]};
  if (volume(shape) == 0) fail("its strips or tiles are empty");
  return shape;
}

void check_segment_fits(const Shape& segment, DType type) {
  if (volume(segment) > INT32_MAX / static_cast<Index>(size_of(type)))
    fail("a strip or tile of it would have 2 GiB or more");
}

Page current_page(const Handle& tiff, const PageForm& form, std::size_t file_bytes) {
  const auto compression = tiff.field<std::uint16_t>(TIFFTAG_COMPRESSION);
  if (TIFFIsCODECConfigured(compression) == 0) fail("it has the compression {}, which this libtiff lacks", compression);
  const Grid segments(form.shape, segment_of(tiff, form));
  if (static_cast<std::size_t>(segments.count()) > file_bytes)
    fail("it claims to have {} strips or tiles", segments.count());
  const bool is_subsampled = tiff.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR;
  if (is_subsampled && compression != COMPRESSION_JPEG) fail("it has YCbCr colours, which ferry reads only from JPEG");
  bool is_plain = compression == COMPRESSION_NONE && TIFFIsTiled(tiff) == 0 && form.packed_bits == 0 &&
                  tiff.field<std::uint16_t>(TIFFTAG_FILLORDER) == FILLORDER_MSB2LSB;
  const std::size_t first = TIFFGetStrileOffset(tiff, 0);
  std::size_t next = first;
  for (Index i = 0; i < segments.count(); ++i) {
    int offset_error = 0;
    int count_error = 0;
    const std::size_t offset = TIFFGetStrileOffsetWithErr(tiff, i, &offset_error);
    const std::size_t bytes = TIFFGetStrileByteCountWithErr(tiff, i, &count_error);
    tiff.check(offset_error == 0 && count_error == 0);
    if (offset > file_bytes || bytes > file_bytes - offset) fail("it is cut short: it ends within a page's data");
    if (offset == 0 && bytes > 0) fail("it is damaged: a strip or tile has no place");
    is_plain = is_plain && offset == next && offset > 0;
    if (is_plain) next += segments.clipped_cell(i).count() * size_of(form.type);
  }
  if (is_plain && next > file_bytes) fail("it is cut short: it ends within a page's data");
  if (!is_plain) check_segment_fits(segments.cell_shape(), form.type);
  return {TIFFCurrentDirOffset(tiff), is_plain ? std::optional(first) : std::nullopt};
}

// libtiff undoes a predictor only for whole bytes. This gives whether there is one, and has libtiff leave it.
bool take_predictor(const Handle& tiff) {
  constexpr std::array kWithPredictor{COMPRESSION_LZW, COMPRESSION_ADOBE_DEFLATE, COMPRESSION_DEFLATE, COMPRESSION_ZSTD,
                                      COMPRESSION_LZMA};
  return std::ranges::count(kWithPredictor, tiff.field<std::uint16_t>(TIFFTAG_COMPRESSION)) > 0 &&
         tiff.field<std::uint16_t>(TIFFTAG_PREDICTOR) == PREDICTOR_HORIZONTAL &&
         TIFFSetField(tiff, TIFFTAG_PREDICTOR, PREDICTOR_NONE) != 0;
}

// libtiff stops when it has enough bytes, before the checksum. This gives whether they are the samples themselves.
bool inflate_segment(const Handle& tiff, const File& file, Index number, std::size_t bytes, const Bytes& room) {
  const auto compression = tiff.field<std::uint16_t>(TIFFTAG_COMPRESSION);
  if ((compression != COMPRESSION_ADOBE_DEFLATE && compression != COMPRESSION_DEFLATE) ||
      tiff.field<std::uint16_t>(TIFFTAG_FILLORDER) != FILLORDER_MSB2LSB)
    return false;
  const Bytes stored(TIFFGetStrileByteCount(tiff, number));
  file.read(stored.data(), stored.size(), TIFFGetStrileOffset(tiff, number));
  if (decode_filter({Filter::kDeflate}, stored.span(), room.span()) < bytes) fail("a strip or tile is cut short");
  return tiff.field<std::uint16_t>(TIFFTAG_PREDICTOR) == PREDICTOR_NONE && TIFFIsByteSwapped(tiff) == 0;
}

/// Its axes are those that count pages, and then a page's four.
class Pages final : public Source {
 public:
  Pages(DatasetInfo info, fs::path path, PageForm form, std::vector<Page> pages, bool is_swapped)
      : Source(std::move(info)),
        path_(std::move(path)),
        form_(std::move(form)),
        pages_(std::move(pages)),
        is_swapped_(is_swapped) {}

  void read(const Box& box, std::byte* to, const ReadContext& context) const override {
    const File file(path_, O_RDONLY);
    if (!info().chunk.empty()) {
      const auto decode = [&](const Box& cell, std::byte* room) {
        read_page(file, number_of(cell.start), within_page(cell), room);
      };
      return read_chunks(number_, {info().shape, info().chunk}, size_of(info().type), decode, box, to, context);
    }
    const Box part = within_page(box);
    const Box stack{{box.start.begin(), box.start.end() - 4}, {box.size.begin(), box.size.end() - 4}};
    context.thread_pool.for_each(stack.count(), [&](std::size_t i) {
      read_page(file, number_of(position_in(stack, static_cast<Index>(i))), part,
                to + (i * part.count() * size_of(form_.type)));
    });
  }

 private:
  static Box within_page(const Box& box) {
    return {{box.start.end() - 4, box.start.end()}, {box.size.end() - 4, box.size.end()}};
  }

  [[nodiscard]] Index number_of(const Shape& position) const {
    Index number = 0;
    for (std::size_t i = 0; i + 4 < info().shape.size(); ++i) number = (number * info().shape[i]) + position[i];
    return number;
  }

  void read_page(const File& file, Index number, const Box& part, std::byte* to) const try {
    // Beyond those that are listed, pages follow each other without a directory.
    const Index listed = std::min(number, std::ssize(pages_) - 1);
    const Page& page = pages_[listed];
    if (!page.data) return decode(file, page, part, to);
    RawArray{file, *page.data + ((number - listed) * form_.bytes()), Box::whole(form_.shape), size_of(form_.type)}.read(
        to, part);
    if (is_swapped_) swap_bytes(to, form_.type, part.count());
  } catch (const Error& error) {
    fail("cannot read page {} of '{}': {}", number, path_.string(), error.message());
  }

  void decode(const File& file, const Page& page, const Box& part, std::byte* to) const {
    Handle tiff(Handle::Storage::of(file), kReadingOnePage);
    tiff.check(TIFFSetSubDirectory(tiff, page.directory) != 0);
    if (tiff.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR)
      TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    const Grid segments(form_.shape, segment_of(tiff, form_));
    const bool is_tiled = TIFFIsTiled(tiff) != 0;
    const Bytes data(segments.cell(0).count() * size_of(form_.type));
    const bool are_differences = form_.packed_bits != 0 && take_predictor(tiff);
    for (const Index i : segments.touching(intersect(part, Box::whole(form_.shape)))) {
      const Box cell = is_tiled ? segments.cell(i) : segments.clipped_cell(i);
      const PackedSamples packed{form_.packed_bits, form_.type,   cell.size[1],
                                 cell.size[2],      cell.size[3], are_differences};
      const auto bytes = static_cast<tmsize_t>(packed.bits != 0 ? packed.rows * packed.row_bytes()
                                                                : cell.count() * size_of(form_.type));
      const bool is_absent = TIFFGetStrileOffset(tiff, i) == 0 && TIFFGetStrileByteCount(tiff, i) == 0;
      if (is_absent) {
        fill_elements(data.data(), cell.count(), page.fill, size_of(form_.type));
      } else if (!inflate_segment(tiff, file, i, bytes, data)) {
        tiff.decode([&] {
          return (is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, i, data.data(), bytes) == bytes;
        });
      }
      if (packed.bits != 0 && !is_absent) packed.widen(data.data());
      copy_overlap(to, part, data.data(), cell, size_of(form_.type));
    }
  }

  fs::path path_;
  PageForm form_;
  std::vector<Page> pages_;
  bool is_swapped_;
  std::size_t number_ = new_dataset_number();
};

// `stack` is the axes that count the pages.
SourcePtr source_of_pages(const fs::path& path, const Handle& tiff, const Shape& stack, const PageForm& form,
                          const Shape& segment, std::vector<Page> pages) {
  DatasetInfo info{stack, form.type};
  info.shape.insert(info.shape.end(), form.shape.begin(), form.shape.end());
  if (!std::ranges::all_of(pages, [](const Page& page) { return page.data.has_value(); })) {
    const Shape chunk =
        Grid::of_slabs(form.shape, kChunkBytes / static_cast<Index>(size_of(form.type)), segment).cell_shape();
    check_segment_fits(chunk, form.type);
    info.chunk.assign(stack.size(), 1);
    info.chunk.insert(info.chunk.end(), chunk.begin(), chunk.end());
  }
  return std::make_shared<Pages>(info, path, form, std::move(pages), TIFFIsByteSwapped(tiff) != 0);
}

SourcePtr source_of_current_page(const fs::path& path, const Handle& tiff, std::size_t file_bytes) {
  const PageForm form = form_of(tiff);
  return source_of_pages(path, tiff, {}, form, segment_of(tiff, form), {current_page(tiff, form, file_bytes)});
}

// GDAL keeps a mask that is not in the file itself in another TIFF file.
SourcePtr mask_in(const fs::path& path) try {
  const File file(path, O_RDONLY);
  return source_of_current_page(path, {Handle::Storage::of(file), kReading}, file.size());
} catch (const Error& error) {
  fail("of its mask '{}', {}", path.string(), error.message());
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// The axes that count pages, and the whole shape.
std::pair<Shape, Shape> shapes_of(const Description& said, const PageForm& form, const std::vector<Page>& pages,
                                  std::size_t file_bytes) {
  Shape page{form.shape[1], form.shape[2]};
  if (form.shape[0] > 1) page.insert(page.begin(), form.shape[0]);
  if (form.shape[3] > 1) page.push_back(form.shape[3]);

  Shape stack = said.stack;
  const Shape lengths = without_ones(said.shape);
  const Shape tail = without_ones(page);
  const bool is_shaped =
      !said.shape.empty() && lengths.size() >= tail.size() && std::equal(tail.rbegin(), tail.rend(), lengths.rbegin());
  if (is_shaped) stack.assign(lengths.begin(), lengths.end() - std::ssize(tail));
  const Index count = volume(stack);
  if (count > std::ssize(pages)) {
    const auto& data = pages[0].data;
    if (pages.size() > 1 || !data || static_cast<std::size_t>(count) > (file_bytes - *data) / form.bytes())
      fail("it is cut short: its description says {}, and it does not hold them", counted(count, "page"));
  } else if (count < std::ssize(pages)) {
    stack = {std::ssize(pages)};
  }
  if (is_shaped && volume(stack) == count) return {stack, said.shape};
  page.insert(page.begin(), stack.begin(), stack.end());
  return {stack, page};
}

std::string description_of(const Handle& tiff) {
  const char* text = tiff.field<const char*>(TIFFTAG_IMAGEDESCRIPTION);
  return text == nullptr ? "" : text;
}

}  // namespace

std::string read_description(const fs::path& path) {
  const File file(path, O_RDONLY);
  return description_of({Handle::Storage::of(file), kReading});
}

OpenedDataset open_pages(const fs::path& path, bool is_unpacked) {
  const File file(path, O_RDONLY);
  const std::size_t file_bytes = file.size();
  const Handle tiff(Handle::Storage::of(file), kReading);
  const std::string text = description_of(tiff);
  const PageForm form = form_of(tiff);
  const Shape segment = segment_of(tiff, form);
  auto tags = tag_counts(tiff, file);
  if (tags.contains(TIFFTAG_SUBIFD) && (tiff.field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0)
    fail("its first page is a thumbnail, with the image in a SubIFD, which ferry does not read");
  std::vector<Page> pages{current_page(tiff, form, file_bytes)};
  Raster raster(tiff, path, form.type, form.shape);
  pages.back().fill = raster.add_page(tiff);
  while (TIFFLastDirectory(tiff) == 0) {
    tiff.check(TIFFReadDirectory(tiff) != 0);
    const auto role = tiff.field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK);
    if (role == FILETYPE_MASK && raster.wants_masks()) raster.add_mask(source_of_current_page(path, tiff, file_bytes));
    if (role != 0) continue;
    if (const PageForm own = form_of(tiff); own != form)
      fail("its page {} is {}, but its first is {}", pages.size(), own.str(), form.str());
    pages.push_back(current_page(tiff, form, file_bytes));
    pages.back().fill = raster.add_page(tiff);
  }
  std::vector<fs::path> files{path};
  if (std::error_code missing;
      pages.size() == 1 && raster.wants_masks() && fs::is_regular_file(path.string() + ".msk", missing))
    raster.add_mask(mask_in(files.emplace_back(path.string() + ".msk")));

  if (pages.size() > 1) tag_counts(tiff, file);

  Description said = parse_description(text, form.shape[0] * form.shape[3]);
  if (const std::size_t planes = tags[kMetaMorphPlanes]; planes > 1 && pages.size() == 1)
    said = {{static_cast<Index>(std::min(planes, file_bytes))}};
  const auto [stack, shape] = shapes_of(said, form, pages, file_bytes);
  const SourcePtr stored = source_of_pages(path, tiff, stack, form, segment, std::move(pages));
  Piece all{is_unpacked ? raster.unpacked(stored) : stored, {}};
  for (const Index length : shape) all.place.push_back(Picks::all(length));

  OpenedDataset opened{.source = mosaic(shape, all.source->info().type, {all}),
                       .files = files,
                       .home = path,
                       .attributes = attributes_of_image(text)};
  raster.describe(opened);
  std::erase_if(opened.attributes, [](const Attribute& attribute) { return attribute.name.starts_with("ferry_"); });
  opened.scales.resize(shape.size());
  for (std::size_t i = 0; said.dims.size() == shape.size() && i < shape.size(); ++i)
    opened.scales[i].name = said.dims[i];
  if (ImageJ::has_written(text))
    ImageJ(text, form.shape[0] * form.shape[3]).describe(opened, form.shape[0] > 1, resolution_of(path));
  return opened;
}

OpenedPages open_pages_at(const fs::path& path, const std::vector<std::size_t>& directories, const Shape& numbers) {
  const File file(path, O_RDONLY);
  const std::size_t file_bytes = file.size();
  const auto with_page = [&](Index number, const auto& body) {
    const Handle tiff(Handle::Storage::of(file), kReadingOnePage);
    tiff.check(TIFFSetSubDirectory(tiff, directories[number]) != 0);
    return body(tiff);
  };
  Shape in_order = numbers;
  std::ranges::sort(in_order);
  // Tags that are written once are on the earliest page.
  return with_page(in_order[0], [&](const Handle& first) {
    const PageForm form = form_of(first);
    Raster raster(first, in_order[0] == 0 ? path : fs::path(), form.type, form.shape);
    std::vector<Page> pages;
    for (const Index number : numbers) {
      with_page(number, [&](const Handle& tiff) {
        if (const PageForm own = form_of(tiff); own != form)
          fail("one image's pages are both {} and {}", form.str(), own.str());
        pages.push_back(current_page(tiff, form, file_bytes));
        pages.back().fill = raster.add_page(tiff);
      });
      // Its mask and its overviews follow it.
      const auto belongs_to_it = [&](const Handle& tiff) {
        const auto role = tiff.field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK);
        if (role == FILETYPE_MASK) raster.add_mask(source_of_current_page(path, tiff, file_bytes));
        return role != 0;
      };
      for (Index next = number + 1; raster.wants_masks() && next < std::ssize(directories); ++next) {
        if (std::ranges::binary_search(in_order, next) || !with_page(next, belongs_to_it)) break;
      }
    }
    std::vector<fs::path> mask_files;
    if (std::error_code missing;
        numbers == Shape{0} && raster.wants_masks() && fs::is_regular_file(path.string() + ".msk", missing))
      raster.add_mask(mask_in(mask_files.emplace_back(path.string() + ".msk")));
    return OpenedPages{
        source_of_pages(path, first, {std::ssize(numbers)}, form, segment_of(first, form), std::move(pages)),
        std::move(raster), std::move(mask_files)};
  });
}

}  // namespace ferry::detail::tiff
