#pragma once

#include <string>
#include <vector>

#include <map>
#include "system/file.hpp"

namespace ferry::detail {

/// What ferry reads back from an ELF file that a compiler has written: a host object, or a cubin.
struct ObjectFile {
  struct Symbol {
    std::string name;
    std::size_t bytes = 0;
    bool is_defined = false;
    bool is_function = false;
    bool is_thread_local = false;
    std::size_t number = 0;  ///< In the symbol table.
  };
  struct Section {
    std::size_t bytes = 0;
    std::string contents;  ///< Only of a cubin's `.nv.info` and `.text` sections.
  };
  std::vector<Symbol> symbols;
  std::map<std::string, Section> sections;
  std::size_t code_alignment = 0;  ///< The largest of any section of code.

  explicit ObjectFile(const fs::path& path);

  /// The first symbol whose name holds `part`, or null.
  [[nodiscard]] const Symbol* find(std::string_view part) const;
};

}  // namespace ferry::detail
