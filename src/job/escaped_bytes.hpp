#pragma once

#include <string>

namespace ferry::detail {

/// Lets a job's double-quoted strings have `\udc80` to `\udcff` for the bytes 0x80 to 0xff, which is how Python writes
/// a file name that is not UTF-8. yaml-cpp refuses surrogates, so it is given characters for private use in their
/// place. Their escapes are as long, so every place in the text stays where it is.
class EscapedBytes {
 public:
  explicit EscapedBytes(std::string text);

  /// What yaml-cpp is to parse.
  [[nodiscard]] const std::string& text() const { return text_; }
  /// A scalar of that, as the user meant it.
  [[nodiscard]] std::string restored(std::string scalar) const;

 private:
  std::string text_;
  bool is_changed_ = false;
};

}  // namespace ferry::detail
