// A finished output records what it holds, so that a later run can tell whether it still does. docs/seals.md has the
// formats.
#pragma once

#include "formats/output.hpp"
#include "formats/writing/checksum.hpp"

namespace ferry::detail {

/// Every seal starts so.
inline constexpr std::string_view kSealMark = "ferry seal 1 ";

/// How a file or a store differs from what ferry wrote. Each text is an example, such as `'/y' is gone`, or empty.
struct OutputCondition {
  std::string lost;    ///< A part is gone or cut short.
  std::string edited;  ///< Values differ.
  std::string added;   ///< There is more in it, or its attributes differ.

  /// Keeps the first examples.
  void merge(const OutputCondition& other);
};

/// A group, dataset or link of an output, without a dataset's values.
struct OutputPart {
  std::string form;        ///< A digest of its kind, type and shape.
  std::string attributes;  ///< A digest of those.
};

/// By path, from `/`.
using OutputParts = std::map<std::string, OutputPart>;

inline constexpr const char* kPartsAttribute = "ferry_parts";
Attribute attribute_of(const OutputParts& parts);
/// Nothing if the output's attributes have no such record.
std::optional<OutputParts> parts_in(const Attributes& attributes);
OutputCondition compare_parts(const OutputParts& then, const OutputParts& now);

/// The seal of a TIFF or PNG file, which lies just after its header, and covers all of its other bytes.
struct ImageSeal {
  std::string run;   ///< The fingerprint that its run began with.
  Index number = 0;  ///< In its series.
  std::size_t file_bytes = 0;
  Checksum checksum = 0;
  std::size_t end = 0;  ///< Where it ends in its file.
  Index count = 1;      ///< The files of its series. An earlier ferry did not say.

  /// The room that an encoder leaves for it: a whole chunk of PNG's.
  static std::string blank();
  /// Fills it into the room in `start`, the first bytes of a file. `rest` is the checksum of those after the room.
  void write(std::string& start, Checksum rest) const;
  /// Nothing if the file has none.
  static std::optional<ImageSeal> of(const fs::path& path);
  [[nodiscard]] OutputCondition condition_of(const fs::path& path, const ReadingContext& context) const;
};

/// Fills in the seal of a whole file's `bytes`.
void seal_image(std::string& bytes, const std::string& run, Index number, Index count = 1);

/// A number of a seal, which is hexadecimal. 0 if it is none.
std::uint64_t seal_number(std::string_view text);

}  // namespace ferry::detail
