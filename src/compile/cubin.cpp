#include "compile/cubin.hpp"

#include <elf.h>
#include <algorithm>
#include <cstring>
#include <map>
#include "compile/object_file.hpp"

namespace ferry::detail {
namespace {

// A record of an `.nv.info` section is a byte for its format, one for its attribute, and two for a value. In the
// format kSized that value is the length of what follows. These numbers are those that `cuobjdump -elf` names.
constexpr char kSized = 4;
constexpr char kMaxThreads = 0x05;
constexpr char kRequiredThreads = 0x10;
constexpr char kRegisterCount = 0x2f;

void for_each_record(const std::string& section,
                     const std::function<void(char, const std::vector<std::uint32_t>&)>& visit) {
  for (std::size_t at = 0; at + 4 <= section.size();) {
    std::uint16_t bytes = 0;
    if (section[at] == kSized) std::memcpy(&bytes, &section[at + 2], sizeof bytes);
    const std::string payload = section.substr(at + 4, bytes);
    std::vector<std::uint32_t> words(payload.size() / 4);
    std::copy_n(payload.data(), 4 * words.size(), reinterpret_cast<char*>(words.data()));
    visit(section[at + 1], words);
    at += 4 + bytes;
  }
}

}  // namespace

KernelResources resources_of(const Binary& binary) {
  KernelResources resources;
  resources.constant_bytes.resize(binary.symbols.size(), SIZE_MAX);
  if (!read_file(binary.file).starts_with(ELFMAG)) return resources;
  resources.is_known = true;
  ObjectFile cubin(binary.file);
  const auto symbol_named = [&](const std::string& name) {
    return std::ranges::find(cubin.symbols, name, &ObjectFile::Symbol::name);
  };
  const auto kernel = symbol_named(binary.entry);
  if (kernel == cubin.symbols.end()) fail("the code has no kernel '{}'; built C++ needs extern \"C\"", binary.entry);
  for_each_record(cubin.sections[".nv.info"].contents, [&](char attribute, const auto& words) {
    if (attribute == kRegisterCount && words.size() == 2 && words[0] == kernel->number) resources.registers = words[1];
  });
  for_each_record(cubin.sections[".nv.info." + binary.entry].contents, [&](char attribute, const auto& words) {
    if ((attribute == kMaxThreads || attribute == kRequiredThreads) && words.size() == 3)
      resources.launch_bound = volume(Dim3{words[0], words[1], words[2]});
  });
  // From sm_90 on, the section starts with the KiB that CUDA keeps for itself, which the limits leave out.
  const Index reserved = cubin.sections.contains(".nv.shared.reserved.0") ? 1024 : 0;
  resources.shared_bytes =
      std::max<Index>(0, static_cast<Index>(cubin.sections[".nv.shared." + binary.entry].bytes) - reserved);
  for (std::size_t i = 0; i < binary.symbols.size(); ++i) {
    if (const auto symbol = symbol_named(binary.symbols[i]); symbol != cubin.symbols.end())
      resources.constant_bytes[i] = symbol->bytes;
  }
  return resources;
}

std::string instructions_of(const Binary& binary) {
  std::string image = read_file(binary.file);
  if (!image.starts_with(ELFMAG)) return image;
  return ObjectFile(binary.file).sections[".text." + binary.entry].contents;
}

// From the table of compute capabilities in the CUDA programming guide.
Index shared_bytes_per_block(int capability) {
  static const std::map<int, Index> kibibytes{{50, 48}, {52, 48},  {53, 48}, {60, 48},  {61, 48},
                                              {62, 48}, {70, 96},  {72, 96}, {75, 64},  {80, 163},
                                              {86, 99}, {87, 163}, {89, 99}, {120, 99}, {121, 99}};
  return kibibytes.contains(capability) ? 1024 * kibibytes.at(capability) : kMaxSharedBytes;
}

// A block has at most 64 Ki registers, a quarter from each part of a multiprocessor. A warp gets them in 256s.
BlockLimits limits_on(int capability, const KernelResources& resources) {
  const Index warps = 4 * (16384 / round_up(32 * std::max<Index>(1, resources.registers), 256));
  return {std::min({kMaxBlockThreads, resources.launch_bound, 32 * warps}),
          shared_bytes_per_block(capability) - resources.shared_bytes};
}

}  // namespace ferry::detail
