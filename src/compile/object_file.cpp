#include "compile/object_file.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "core/error.hpp"

namespace ferry::detail {

ObjectFile::ObjectFile(const fs::path& path) {
  const std::string bytes = read_file(path);
  const auto load = [&]<class Record>(Record record, std::size_t offset) {
    if (!bytes.starts_with(ELFMAG) || offset + sizeof record > bytes.size()) {
      fail("the compiler did not write an ELF object; check the step's 'flags'");
    }
    std::memcpy(&record, bytes.data() + offset, sizeof record);
    return record;
  };
  const auto header = load(Elf64_Ehdr{}, 0);
  const auto section_at = [&](std::size_t i) { return load(Elf64_Shdr{}, header.e_shoff + (i * header.e_shentsize)); };
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = section_at(i);
    if ((section.sh_flags & SHF_EXECINSTR) != 0) code_alignment = std::max(code_alignment, section.sh_addralign);
    const std::string name = &bytes.at(section_at(header.e_shstrndx).sh_offset + section.sh_name);
    const bool is_kept = header.e_machine == EM_CUDA && (name.starts_with(".nv.info") || name.starts_with(".text"));
    sections[name] = {section.sh_size, is_kept ? bytes.substr(section.sh_offset, section.sh_size) : ""};
    if (section.sh_type != SHT_SYMTAB) continue;
    const std::size_t names = section_at(section.sh_link).sh_offset;
    for (std::size_t at = 0; at < section.sh_size; at += sizeof(Elf64_Sym)) {
      const auto symbol = load(Elf64_Sym{}, section.sh_offset + at);
      const auto type = ELF64_ST_TYPE(symbol.st_info);
      if (type == STT_FILE || type == STT_SECTION) continue;
      symbols.push_back({&bytes.at(names + symbol.st_name), symbol.st_size, symbol.st_shndx != SHN_UNDEF,
                         type == STT_FUNC, type == STT_TLS, at / sizeof(Elf64_Sym)});
    }
  }
}

const ObjectFile::Symbol* ObjectFile::find(std::string_view part) const {
  const auto found = std::find_if(symbols.begin(), symbols.end(),
                                  [&](const Symbol& symbol) { return symbol.name.find(part) != std::string::npos; });
  return found == symbols.end() ? nullptr : &*found;
}

}  // namespace ferry::detail
