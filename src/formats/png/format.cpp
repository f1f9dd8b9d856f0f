#include "formats/png/format.hpp"

#include <fcntl.h>
#include <png.h>
#include "core/error.hpp"
#include "formats/json_attributes.hpp"
#include "formats/png/chunk.hpp"
#include "formats/writing/image_writer.hpp"
#include "formats/writing/series.hpp"

namespace ferry::detail {
namespace {

// libpng leaves by a long jump, which must pass no destructor.
bool write_png(png_structp png, png_infop info, const OutputDataset& image, png_text* text, const std::byte* elements) {
  if (setjmp(png_jmpbuf(png)) != 0) return false;  // NOLINT(cert-err52-cpp)
  const Shape& shape = image.info.shape;
  const std::size_t width = size_of(image.info.type);
  png_set_user_limits(png, INT32_MAX, INT32_MAX);
  png_set_IHDR(png, info, shape[1], shape[0], static_cast<int>(8 * width), PNG_COLOR_TYPE_GRAY, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_set_compression_level(png, image.compression.level == 0 ? 4 : image.compression.level);
  if (text->text[0] != '\0') png_set_text(png, info, text, 1);
  png_write_info(png, info);
  png_set_swap(png);
  for (Index row = 0; row < shape[0]; ++row)
    png_write_row(png, reinterpret_cast<png_const_bytep>(elements + (row * shape[1] * width)));
  png_write_end(png, nullptr);
  return true;
}

void keep_quiet(png_structp /*png*/, png_const_charp /*message*/) {}
[[noreturn]] void jump_out(png_structp png, png_const_charp /*message*/) { png_longjmp(png, 1); }

bool read_png_header(png_structp png, png_infop info) {
  if (setjmp(png_jmpbuf(png)) != 0) return false;  // NOLINT(cert-err52-cpp)
  png_set_user_limits(png, INT32_MAX, INT32_MAX);
  png_read_info(png, info);
  return true;
}

struct PngHeader {
  std::string summary = "damaged";
  std::string description;
};

PngHeader header_of_png(const fs::path& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) fail("cannot open '{}': {}", path.string(), os_error(errno));
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, jump_out, keep_quiet);
  png_infop info = png_create_info_struct(png);
  png_init_io(png, file.get());
  PngHeader header;
  if (info != nullptr && read_png_header(png, info)) {
    header.summary = fmt::format("{}-bit, with the shape ({}, {})", png_get_bit_depth(png, info),
                                 png_get_image_height(png, info), png_get_image_width(png, info));
    if (png_textp text = nullptr; png_get_text(png, info, &text, nullptr) > 0) header.description = text->text;
  }
  png_destroy_read_struct(&png, &info, nullptr);
  return header;
}

// The signature and the chunk IHDR.
constexpr std::size_t kPngHeaderBytes = 33;

void redescribe_png(std::string& bytes, const std::string& description) {
  const std::string key("Description\0", 12);
  const std::size_t at = bytes.find("tEXt" + key) - 4;
  const std::size_t length = png_get_uint_32(reinterpret_cast<png_const_bytep>(bytes.data() + at));
  bytes.replace(at, length + 12, png_chunk("tEXt", key + description));
}

class PngFormat final : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return "PNG"; }
  [[nodiscard]] bool recognises(const fs::path& /*path*/, std::string_view start) const override {
    return start.starts_with("\x89PNG");
  }
  [[nodiscard]] bool is_named_by(std::string_view ending) const override { return ending == ".png"; }
  [[nodiscard]] bool always_compresses() const override { return true; }
  [[nodiscard]] bool is_for_images() const override { return true; }

  [[nodiscard]] OpenedDataset open(const fs::path& file, const std::string& /*name*/,
                                   const std::string& /*field*/) const override {
    fail("'{}' is a PNG image ({}), which ferry writes but does not read; use TIFF", file.string(),
         header_of_png(file).summary);
  }

  [[nodiscard]] Strings datasets(const fs::path& /*file*/) const override { return {"/image"}; }

  [[nodiscard]] std::optional<Provenance> provenance(const fs::path& path) const override {
    return provenance_in(attributes_of_image(header_of_png(path).description));
  }

  [[nodiscard]] OutputCondition condition_of_storage(const fs::path& path,
                                                     const ReadingContext& /*context*/) const override {
    return {.lost = read_file(path).ends_with(png_chunk("IEND", "")) ? "" : "it is cut short"};
  }

  [[nodiscard]] Shape chunk_for(const fs::path& path, const OutputDataset& dataset,
                                const Shape& /*usual*/) const override {
    const Series series(path, dataset);
    if (dataset.info.type != DType::kUint8 && dataset.info.type != DType::kUint16)
      fail("PNG holds uint8 or uint16, not {}; scale the values and give a 'dtype', or write TIFF",
           name_of(dataset.info.type));
    if (const Strings& dims = series.image().dims; dims.size() != 2)
      fail("a PNG file has two dims, not [{}]{}", join(dims),
           dims.size() > 2 ? fmt::format("; for a file for each index, put {{{}:04}} in its name", dims[0]) : "");
    if (dataset.compression.codec != Compression::Codec::kNone &&
        dataset.compression.codec != Compression::Codec::kGzip)
      fail("PNG's only compression is gzip");
    return series.chunk();
  }

  [[nodiscard]] std::unique_ptr<OutputWriter> writer(const OutputPaths& paths,
                                                     std::vector<OutputDataset> datasets) const override {
    return image_writer(paths, std::move(datasets), {encode_png, redescribe_png});
  }
};

}  // namespace

std::string encode_png(const OutputDataset& image, const std::string& description,
                       std::span<const std::byte> elements) {
  std::string bytes;
  std::string key = "Description";
  std::string value = description;
  png_text text{.compression = PNG_TEXT_COMPRESSION_NONE, .key = key.data(), .text = value.data()};
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, jump_out, keep_quiet);
  png_infop info = png_create_info_struct(png);
  const auto append = [](png_structp own, png_bytep data, std::size_t size) {
    static_cast<std::string*>(png_get_io_ptr(own))->append(reinterpret_cast<const char*>(data), size);
  };
  png_set_write_fn(png, &bytes, append, [](png_structp) {});
  const bool is_written = info != nullptr && write_png(png, info, image, &text, elements.data());
  png_destroy_write_struct(&png, &info);
  if (!is_written) fail("libpng could not encode an image of the shape ({})", fmt::join(image.info.shape, ", "));
  return bytes.insert(kPngHeaderBytes, ImageSeal::blank());
}

const Format& png_format() {
  static const PngFormat format;
  return format;
}

}  // namespace ferry::detail
