#include "formats/writing/seal.hpp"

#include <fcntl.h>
#include <charconv>
#include "core/error.hpp"
#include "formats/json_attributes.hpp"
#include "formats/png/chunk.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kImageSealText = 100;
constexpr std::size_t kBeforeSealText = 8;
constexpr std::size_t kAfterSealMark = kImageSealText + 4;
// Where the bytes before the seal count as lying. Those after it start at 0, as the elements of a TIFF file do.
constexpr std::size_t kHeaderPosition = std::size_t{1} << 62U;

std::string seal_chunk(std::string_view words) {
  return png_chunk("feRY", fmt::format("{:{}}", std::string(kSealMark).append(words), kImageSealText));
}

}  // namespace

void OutputCondition::merge(const OutputCondition& other) {
  for (const auto text : {&OutputCondition::lost, &OutputCondition::edited, &OutputCondition::added}) {
    if ((this->*text).empty()) this->*text = other.*text;
  }
}

Attribute attribute_of(const OutputParts& parts) {
  nlohmann::json json = nlohmann::json::object();
  for (const auto& [path, part] : parts) json[path] = part.form + " " + part.attributes;
  return {kPartsAttribute, {json_text(json)}};
}

std::optional<OutputParts> parts_in(const Attributes& attributes) {
  if (find_attribute(attributes, kPartsAttribute) == nullptr) return std::nullopt;
  const nlohmann::json json = parse_python_json(text_of(attributes, kPartsAttribute));
  OutputParts parts;
  if (!json.is_object()) return parts;
  for (const auto& [path, text] : json.items()) {
    const Strings words = text.is_string() ? split(text.get<std::string>(), " ") : Strings{};
    if (words.size() == 2) parts[path] = {words[0], words[1]};
  }
  return parts;
}

OutputCondition compare_parts(const OutputParts& then, const OutputParts& now) {
  OutputCondition condition;
  for (const auto& [path, part] : then) {
    const auto found = now.find(path);
    if (found == now.end()) {
      condition.merge({.lost = fmt::format("'{}' is gone", path)});
    } else if (found->second.form != part.form) {
      condition.merge({.edited = fmt::format("'{}' has been edited", path)});
    } else if (found->second.attributes != part.attributes) {
      condition.merge({.added = fmt::format("the attributes of '{}' have been edited", path)});
    }
  }
  for (const auto& entry : now) {
    if (!then.contains(entry.first)) condition.merge({.added = fmt::format("'{}' has been added", entry.first)});
  }
  return condition;
}

std::string ImageSeal::blank() { return seal_chunk(""); }

void ImageSeal::write(std::string& start, Checksum rest) const {
  const std::size_t at = start.find(kSealMark) - kBeforeSealText;
  const Checksum sum = rest + checksum_of(std::string_view(start).substr(0, at), kHeaderPosition);
  const std::string chunk = seal_chunk(
      fmt::format("{} {:x}{} {:x} {:x}", run, number, count > 1 ? fmt::format("/{:x}", count) : "", file_bytes, sum));
  start.replace(at, chunk.size(), chunk);
}

std::optional<ImageSeal> ImageSeal::of(const fs::path& path) {
  const std::string start = first_bytes_of(path, 160);
  const std::size_t at = start.find(kSealMark);
  if (at == std::string::npos || at < kBeforeSealText || at + kAfterSealMark > start.size()) return std::nullopt;
  const Strings words = split(start.substr(at + kSealMark.size(), kImageSealText - kSealMark.size()), " ");
  if (words.size() != 4) return std::nullopt;
  const Strings place = split(words[1], "/");
  return ImageSeal{words[0],
                   static_cast<Index>(seal_number(words[1])),
                   seal_number(words[2]),
                   seal_number(words[3]),
                   at + kAfterSealMark,
                   place.size() == 2 ? static_cast<Index>(seal_number(place[1])) : 1};
}

OutputCondition ImageSeal::condition_of(const fs::path& path, const ReadingContext& context) const {
  const File file(path, O_RDONLY);
  if (file.size() < file_bytes) return {.lost = "it is cut short"};
  const Checksum header = checksum_of(first_bytes_of(path, end - kAfterSealMark - kBeforeSealText), kHeaderPosition);
  if (file.size() == file_bytes && header + checksum_of(file, end, 0, context) == checksum) return {};
  return {.edited = "it has been edited"};
}

void seal_image(std::string& bytes, const std::string& run, Index number, Index count) {
  const std::string_view rest = std::string_view(bytes).substr(bytes.find(kSealMark) + kAfterSealMark);
  ImageSeal{.run = run, .number = number, .file_bytes = bytes.size(), .count = count}.write(bytes,
                                                                                            checksum_of(rest, 0));
}

std::uint64_t seal_number(std::string_view text) {
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, 16);
  return number;
}

}  // namespace ferry::detail
