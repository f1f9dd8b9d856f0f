#include "program/kernel_text.hpp"

#include <array>

namespace ferry::detail {

std::string value_type(DType type) {
  // In DType's order.
  // clang-format off
  constexpr std::array kNames{"bool", "int8_t", "int16_t", "int32_t", "int64_t", "uint8_t", "uint16_t", "uint32_t",
                              "uint64_t", "float", "float", "double", "fx::Complex<float>", "fx::Complex<double>"};
  // clang-format on
  return kNames.at(static_cast<std::size_t>(type));
}

std::string storage_type(DType type) {
  return type == DType::kBool ? "uint8_t" : type == DType::kFloat16 ? "fx::Half" : value_type(type);
}

std::string struct_of(const Reducer& reducer, DType type) {
  return reducer.type ? reducer.struct_name : fmt::format("{}<{}>", reducer.struct_name, storage_type(type));
}

std::string include_kernel(std::string_view name) { return fmt::format("#include \"kernels/{}.cuh\"\n", name); }

void KernelParameters::add_array(const std::string& name, const std::string& element, const Argument& argument) {
  const char* qualifier = argument.parameter.is_const ? "const " : "";
  args_.push_back(argument);
  declarations_.push_back(fmt::format("{}void* __restrict__ {}_", qualifier, name));
  pointers_ += fmt::format("auto* __restrict__ {0} = static_cast<{1}{2}*>({0}_);\n", name, qualifier, element);
}

void KernelParameters::add_number(const std::string& name, const Argument& argument) {
  args_.push_back(argument);
  declarations_.push_back(argument.parameter.spelling + " " + name);
}

std::string KernelParameters::kernel_text(const KernelForm& form, const std::string& body,
                                          const std::string& before) const {
  const std::string flat = fmt::format(
      "{}#include <ferry/compute.h>\n{}{}{}) {{\n{}{}}}\n", form.is_for_gpu ? "#define FERRY_FOR_GPU 1\n" : "", before,
      form.block > 0 ? fmt::format("__global__ void __launch_bounds__({}) compute(", form.block)
                     : "__attribute__((noinline, flatten)) static void compute(long block, long blocks, ",
      join(declarations_), pointers_, body);
  std::string text;
  std::size_t depth = 0;
  for (const std::string& line : split(flat, "\n")) {
    if (line.starts_with('}')) --depth;
    text += std::string(line.starts_with('#') ? 0 : 2 * depth, ' ') + line + "\n";
    if (line.ends_with('{')) ++depth;
  }
  return text;
}

}  // namespace ferry::detail
