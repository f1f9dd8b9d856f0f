#include "formats/tiff/writer.hpp"

#include <fcntl.h>
#include "codecs/filters.hpp"
#include "core/checked.hpp"
#include "core/error.hpp"
#include "formats/tiff/gdal.hpp"
#include "formats/tiff/handle.hpp"
#include "formats/tiff/ome_description.hpp"
#include "formats/tiff/ome_xml.hpp"
#include "formats/tiff/reader.hpp"
#include "formats/writing/chunk_file_writer.hpp"
#include "formats/writing/image_writer.hpp"
#include "formats/writing/series.hpp"

namespace ferry::detail::tiff {
namespace {

// The header has 16 bytes at most, and the seal follows.
constexpr std::size_t kSealOffset = 16;
constexpr std::size_t kDataOffset = 128;

/// What one file holds.
struct PagedImage : OutputDataset {
  PagedImage(const fs::path& path, const OutputDataset& image) : OutputDataset(image), paging(path, image) {}

  Paging paging;
};

Index page_count(const PagedImage& image) { return image.paging.count(); }

std::size_t page_bytes(const PagedImage& image) {
  return static_cast<std::size_t>(volume(image.paging.page())) * size_of(image.info.type);
}

std::string description_for(const PagedImage& image, const OutputLayout& layout) {
  return image.paging.is_ome ? describe_ome(image.paging, image, layout)
                             : describe_image(image, all_attributes(layout));
}

std::string encode_strip(Compression compression, ConstBytes page) {
  const auto [codec, level] = compression;
  if (codec == Compression::Codec::kNone) return {reinterpret_cast<const char*>(page.data()), page.size()};
  std::string bytes(encoded_bound(page.size()), '\0');
  bytes.resize(compress(codec == Compression::Codec::kGzip ? Filter::kDeflate : Filter::kZstd, level, 1, page,
                        std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

// libtiff forgets a tag that is not its own after each page.
void set_text_tag(const Handle& tiff, ttag_t tag, const std::string& text) {
  if (text.empty()) return;
  const TIFFFieldInfo field{
      tag, TIFF_VARIABLE, TIFF_VARIABLE, TIFF_ASCII, FIELD_CUSTOM, 1, 0, const_cast<char*>("GDAL")};
  tiff.check(TIFFMergeFieldInfo(tiff, &field, 1) == 0 && TIFFSetField(tiff, tag, text.c_str()) != 0);
}

// `elements` are a part of the image with the shape `held`, and `page` counts within that.
std::string encode_page(const PagedImage& image, ConstBytes elements, const Shape& held, Index page) {
  if (image.paging.is_in_order())
    return encode_strip(image.compression, elements.subspan(page * page_bytes(image), page_bytes(image)));
  const std::string gathered = image.paging.gather(Grid(held, image.paging.page()).cell(page), elements.data(),
                                                   Box::whole(held), image.info.type);
  return encode_strip(image.compression, std::as_bytes(std::span(gathered)));
}

// Each page is one strip, whose stored bytes `strip_of` gives. All of those come to `data_bytes`, and are in one piece
// before the directories: tifffile supposes that of a small file, and can map it into memory.
void write_pages(Handle::Storage storage, const PagedImage& image, const std::string& description,
                 std::size_t data_bytes, const std::function<std::string_view(Index)>& strip_of) {
  const GdalTags gdal = gdal_tags_for(image.attributes, image.info.type);
  const std::size_t directory_bytes = 320 + gdal.metadata.size() + gdal.no_data.size();
  const bool is_big =
      kDataOffset + data_bytes + description.size() + (page_count(image) * directory_bytes) > UINT32_MAX;
  const std::string seal = ImageSeal::blank();
  storage.write(seal.data(), seal.size(), kSealOffset);
  Handle tiff(std::move(storage), is_big ? "w8" : "w");
  std::size_t end_of_data = kDataOffset;
  std::size_t end_of_directories = end_of_data + data_bytes;
  const Index rows = image.paging.length('y');
  const Index columns = image.paging.length('x');
  const Index samples = image.paging.length('s');
  const Index pages = page_count(image);
  const Kind kind = kind_of(image.info.type);
  const Compression::Codec codec = image.compression.codec;
  for (Index page = 0; page < pages; ++page) {
    const std::array<std::pair<ttag_t, std::uint32_t>, 9> tags{
        {{TIFFTAG_IMAGEWIDTH, columns},
         {TIFFTAG_IMAGELENGTH, rows},
         {TIFFTAG_ROWSPERSTRIP, rows},
         {TIFFTAG_SAMPLESPERPIXEL, samples},
         {TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG},
         {TIFFTAG_PHOTOMETRIC, samples > 1 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK},
         {TIFFTAG_BITSPERSAMPLE, 8 * size_of(image.info.type)},
         {TIFFTAG_SAMPLEFORMAT, kind == Kind::kSigned    ? SAMPLEFORMAT_INT
                                : kind == Kind::kFloat   ? SAMPLEFORMAT_IEEEFP
                                : kind == Kind::kComplex ? SAMPLEFORMAT_COMPLEXIEEEFP
                                                         : SAMPLEFORMAT_UINT},
         {TIFFTAG_COMPRESSION, codec == Compression::Codec::kNone   ? COMPRESSION_NONE
                               : codec == Compression::Codec::kGzip ? COMPRESSION_ADOBE_DEFLATE
                                                                    : COMPRESSION_ZSTD}}};
    for (const auto& [tag, value] : tags) tiff.check(TIFFSetField(tiff, tag, value) != 0);
    const std::uint16_t alpha = EXTRASAMPLE_UNASSALPHA;
    if (samples == 4) tiff.check(TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &alpha) != 0);
    if (page == 0) tiff.check(TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, description.c_str()) != 0);
    set_text_tag(tiff, kGdalMetadata, gdal.metadata);
    set_text_tag(tiff, kGdalNoData, gdal.no_data);
    const std::string_view strip = strip_of(page);
    tiff.add_at(end_of_data, [&] {
      return TIFFWriteRawStrip(tiff, 0, const_cast<char*>(strip.data()), std::ssize(strip)) == std::ssize(strip);
    });
    tiff.add_at(end_of_directories, [&] { return TIFFWriteDirectory(tiff) != 0; });
  }
}

Handle::Storage storage_in(std::string& bytes) {
  const auto read = [&](void* to, std::size_t count, std::size_t offset) {
    bytes.copy(static_cast<char*>(to), count, offset);
  };
  const auto write = [&](const void* from, std::size_t count, std::size_t offset) {
    bytes.resize(std::max(bytes.size(), offset));
    bytes.replace(offset, count, static_cast<const char*>(from), count);
  };
  return {read, write, bytes.size()};
}

// It goes at the end of the file, and the first page's tag is pointed there. libtiff would move the whole directory.
void redescribe(const Handle::Storage& storage, const std::string& description) {
  const auto number = [&](std::size_t at, std::size_t bytes) {
    std::size_t value = 0;
    storage.read(&value, bytes, at);
    return value;
  };
  const std::size_t word = number(2, 2) == TIFF_VERSION_BIG ? 8 : 4;
  std::size_t entry = number(word, word) + (word == 8 ? 8 : 2);
  while (number(entry, 2) != TIFFTAG_IMAGEDESCRIPTION) entry += 4 + (2 * word);
  const std::size_t count = description.size() + 1;
  const std::size_t offset = storage.size + (storage.size % 2);
  if (word == 4 && offset + count > UINT32_MAX) fail("a TIFF file of 4 GiB has no room left for its description");
  storage.write(description.c_str(), count, offset);
  storage.write(&count, word, entry + 4);
  storage.write(&offset, word, entry + 4 + word);
}

// `data` is the checksum of its strips, which come to `data_bytes`.
void seal_stack(const File& file, const std::string& run, Checksum data, std::size_t data_bytes,
                ThreadPool& thread_pool) {
  std::string start = first_bytes_of(file.path(), kSealOffset) + ImageSeal::blank();
  ImageSeal{run, 0, file.size()}.write(
      start, data + checksum_of(file, kDataOffset + data_bytes, data_bytes, {thread_pool, {}}));
  // Not the header again, which a crash could ruin.
  file.write(start.data() + kSealOffset, start.size() - kSealOffset, kSealOffset);
}

class PlainStackWriter final : public OutputWriter, Sink {
 public:
  PlainStackWriter(const OutputPaths& paths, const OutputDataset& image)
      : path_(paths.name), work_(paths.work()), image_(path_, image) {}

  [[nodiscard]] bool wants_checksums() const override { return true; }

  // libtiff writes the directories, and thinks that it writes the pages.
  Start create(const OutputLayout& layout) override {
    fs::remove_all(work_);
    const File file(work_, O_RDWR | O_CREAT | O_EXCL);
    const char absent{};
    Start start;
    Handle::Storage storage = Handle::Storage::of(file);
    storage.write = [&](const void* from, std::size_t bytes, std::size_t offset) {
      from == &absent ? start.offsets.push_back(offset) : file.write(from, bytes, offset);
    };
    write_pages(storage, image_, description_for(image_, layout), page_count(image_) * page_bytes(image_),
                [&](Index) { return std::string_view(&absent, page_bytes(image_)); });
    if (std::ssize(start.offsets) != page_count(image_)) fail("this libtiff does not write raw strips as they are");
    start.size = file.size();
    return start;
  }

  Start restore(const FileLengths& lengths, const CancelToken& /*cancel*/) override {
    const File file(work_, O_RDONLY);
    const Handle tiff(Handle::Storage::of(file), "rmc");
    Start start{lengths.at(""), {TIFFGetStrileOffset(tiff, 0)}};
    while (std::ssize(start.offsets) < page_count(image_)) {
      tiff.check(TIFFReadDirectory(tiff) != 0);
      start.offsets.push_back(TIFFGetStrileOffset(tiff, 0));
    }
    return start;
  }

  void open(const Start& start, const WriterContext& context) override {
    start_ = start;
    context_.emplace(context);
    file_.emplace(work_, shared_write_flags(path_.parent_path(), context.spans_nodes));
  }

  [[nodiscard]] Sink& sink(std::size_t /*dataset*/) override { return *this; }
  FileLengths sync() override {
    checked(file_).sync();
    return {};
  }
  void measure(FileLengths& lengths) override { lengths[""] = start_.size; }
  [[nodiscard]] bool is_in_place() const override { return checked(file_).is_at_its_path(); }
  [[nodiscard]] bool has_chunks() const override { return false; }
  void flush() override {}
  [[nodiscard]] std::vector<ChunkId> missing_chunks() const override { return {}; }
  void encode(const ChunkId& /*id*/) override {}

  void complete(const Completion& completion) override {
    // Work that an earlier release began under such a name has no OME-XML.
    if (context().rank == 0 && (completion.is_amended || (image_.paging.is_ome && !is_ome(read_description(work_))))) {
      checked(file_).truncate(start_.size);
      redescribe(Handle::Storage::of(checked(file_)), description_for(image_, completion.layout));
    }
    if (context().rank == 0 && !completion.checksums.empty())
      seal_stack(checked(file_), completion.run, completion.checksums[0], page_count(image_) * page_bytes(image_),
                 context().thread_pool);
    checked(file_).sync();
  }

  void publish() override { rename_durably(work_, path_); }

 private:
  /// Once it is open.
  [[nodiscard]] const WriterContext& context() const { return checked(context_); }

  void write(Index /*tile*/, const Box& core, const std::byte* data, const Box& data_box) override {
    const Grid pages(image_.info.shape, image_.paging.page());
    for (const Index page : pages.touching(core))
      RawArray{checked(file_), start_.offsets[page], pages.cell(page), size_of(image_.info.type)}.write(
          intersect(core, pages.cell(page)), data, data_box);
  }

  fs::path path_;
  fs::path work_;
  PagedImage image_;
  Start start_;
  std::optional<WriterContext> context_;
  std::optional<File> file_;
};

class EncodedStackWriter final : public ChunkFileWriter {
 public:
  EncodedStackWriter(const OutputPaths& paths, std::vector<OutputDataset> datasets)
      : ChunkFileWriter(paths, std::move(datasets)), image_(path_, datasets_[0]) {}

  void complete(const Completion& completion) override {
    sync();
    if (context().rank != 0) return;
    const File file(work() / "all", O_RDWR | O_CREAT | O_TRUNC);
    std::size_t bytes = 0;
    for (Index page = 0; page < page_count(image_); ++page) {
      look_again_for(file_of({0, page}));
      bytes += fs::file_size(file_of({0, page}));
    }
    std::string strip;
    std::size_t position = 0;
    Checksum data = 0;
    write_pages(Handle::Storage::of(file), image_, description_for(image_, completion.layout), bytes,
                [&](Index page) -> std::string_view {
                  strip = read_file(file_of({0, page}));
                  data += checksum_of(strip, std::exchange(position, position + strip.size()));
                  return strip;
                });
    seal_stack(file, completion.run, data, bytes, context().thread_pool);
    file.sync();
  }

  // Work that is half removed would be taken for damaged.
  void publish() override {
    rename_durably(work() / "all", path_);
    fs::remove_all(work(".old"));
    rename_durably(work(), work(".old"));
    fs::remove_all(work(".old"));
  }

 private:
  void lay_out(const OutputLayout& /*layout*/) override {}
  [[nodiscard]] fs::path file_of(const ChunkId& id) const override { return work() / std::to_string(id.chunk); }
  [[nodiscard]] std::string encoded(const ChunkId& /*id*/, ConstBytes cell) const override {
    return encode_page(image_, cell, image_.paging.page(), 0);
  }

  PagedImage image_;
};

std::string encode_file(const PagedImage& image, const std::string& description, ConstBytes elements) {
  std::string bytes;
  Strings strips;
  std::size_t data_bytes = 0;
  for (Index page = 0; page < page_count(image); ++page)
    data_bytes += strips.emplace_back(encode_page(image, elements, image.info.shape, page)).size();
  write_pages(storage_in(bytes), image, description, data_bytes,
              [&](Index page) -> std::string_view { return strips[page]; });
  return bytes;
}

}  // namespace

std::unique_ptr<OutputWriter> series_writer(const OutputPaths& paths, std::vector<OutputDataset> datasets) {
  const PagedImage image(paths.name, Series(paths.name, datasets[0]).image());
  return image_writer(
      paths, std::move(datasets),
      {[=](const OutputDataset&, const std::string& text, ConstBytes all) { return encode_file(image, text, all); },
       [](std::string& bytes, const std::string& text) { redescribe(storage_in(bytes), text); },
       [=](const OutputDataset&, const OutputLayout& layout) { return description_for(image, layout); }});
}

std::unique_ptr<OutputWriter> stack_writer(const OutputPaths& paths, std::vector<OutputDataset> datasets) {
  if (datasets[0].info.chunk.empty()) return std::make_unique<PlainStackWriter>(paths, datasets[0]);
  return std::make_unique<EncodedStackWriter>(paths, std::move(datasets));
}

}  // namespace ferry::detail::tiff
