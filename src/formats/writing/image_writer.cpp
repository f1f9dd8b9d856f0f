#include "formats/writing/image_writer.hpp"

#include <fcntl.h>
#include "core/error.hpp"
#include "formats/json_attributes.hpp"
#include "formats/tiff/ome_xml.hpp"
#include "formats/writing/chunk_file_writer.hpp"
#include "formats/writing/series.hpp"

namespace ferry::detail {
namespace {

class ImageWriter final : public ChunkFileWriter {
 public:
  ImageWriter(const OutputPaths& paths, std::vector<OutputDataset> datasets, ImageEncoder encoder)
      : ChunkFileWriter(paths, std::move(datasets)),
        series_(path_, datasets_[0]),
        encoder_(std::move(encoder)),
        first_(work() / "0") {}

  void open(const Start& start, const WriterContext& context) override {
    ChunkFileWriter::open(start, context);
    for (std::size_t i = 0; i < descriptions_.size(); ++i) {
      look_again_for(description_file(i));
      descriptions_.at(i) = read_file(description_file(i));
    }
    run_ = text_of(attributes_of_image(descriptions_[1]), "ferry_fingerprint");
  }

  // The first file stays as it is listed, in case the work is resumed.
  void complete(const Completion& completion) override {
    if (completion.is_amended && context().rank == 0) {
      look_again_for(file_of({0, 0}));
      if (fs::exists(file_of({0, 0}))) {
        std::string bytes = read_file(file_of({0, 0}));
        encoder_.redescribe(bytes, encoder_.describe(series_.image(), completion.layout));
        if (ImageSeal::of(file_of({0, 0}))) seal_image(bytes, run_, 0, series_.count());
        write(first_ = work() / "first", bytes);
      }
    }
    sync();
  }

  // Old files go first, so that old and new ones are never there together.
  void publish() override {
    const std::vector<fs::path> beyond = fs::exists(file_of({0, 0})) ? series_.stale_files() : std::vector<fs::path>{};
    for (auto file = beyond.rbegin(); file != beyond.rend(); ++file) fs::remove(*file);
    for (Index i = 0; series_.count() > 1 && i < series_.count(); ++i) {
      if (fs::exists(file_of({0, i}))) fs::remove(series_.file(i));
    }
    for (Index i = series_.count(); i-- > 0;) {
      if (i == 0) File(path_.parent_path(), O_RDONLY).sync();
      if (!fs::exists(file_of({0, i})) && fs::exists(series_.file(i))) continue;
      i == 0 ? rename_durably(first_, series_.file(i)) : rename_file(file_of({0, i}), series_.file(i));
    }
    fs::remove_all(work());
  }

 private:
  [[nodiscard]] fs::path description_file(std::size_t number) const {
    return work(fmt::format(".chunks/description{}", number));
  }

  void lay_out(const OutputLayout& layout) override {
    write(description_file(0), encoder_.describe(series_.image(), layout));
    OutputLayout brief{layout.datasets,
                       layout.coordinates,
                       {.fingerprint = layout.provenance.fingerprint, .corrections = layout.provenance.corrections}};
    write(description_file(1), encoder_.describe(series_.image(), brief));
  }

  [[nodiscard]] fs::path file_of(const ChunkId& id) const override { return work() / std::to_string(id.chunk); }
  [[nodiscard]] fs::path published_file_of(const ChunkId& id) const override { return series_.file(id.chunk); }

  [[nodiscard]] std::string encoded(const ChunkId& id, std::span<const std::byte> cell) const override {
    std::string bytes = encoder_.encode(series_.image(), descriptions_.at(id.chunk == 0 ? 0 : 1), cell);
    seal_image(bytes, run_, id.chunk, series_.count());
    return bytes;
  }

  Series series_;
  ImageEncoder encoder_;
  fs::path first_;
  std::string run_;
  std::array<std::string, 2> descriptions_;  // Of the first file, and of the others.
};

}  // namespace

std::string describe_image(const OutputDataset& image, const Attributes& attributes) {
  return fmt::format(R"({{"shape": {}, "dims": {}, "attrs": {}}})", json_text(image.info.shape), json_text(image.dims),
                     json_text(json_of(attributes)));
}

Attributes attributes_of_image(std::string_view description) {
  const nlohmann::json all =
      parse_python_json(tiff::is_ome(description) ? tiff::own_annotation(description) : description);
  Strings unreadable;
  return all.contains("attrs") ? attributes_in(all["attrs"], unreadable) : Attributes{};
}

Attributes all_attributes(const OutputLayout& layout) {
  Attributes all = layout.attributes;
  for (const Attributes& more : {layout.datasets[0].attributes, attributes_of(layout.provenance)})
    all.insert(all.end(), more.begin(), more.end());
  return all;
}

std::unique_ptr<OutputWriter> image_writer(const OutputPaths& paths, std::vector<OutputDataset> datasets,
                                           ImageEncoder encoder) {
  return std::make_unique<ImageWriter>(paths, std::move(datasets), std::move(encoder));
}

}  // namespace ferry::detail
