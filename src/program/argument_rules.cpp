#include "program/argument_rules.hpp"

#include "core/checked.hpp"

namespace ferry::detail {
namespace {

std::optional<Mismatch> check_pointer(const Parameter& parameter) {
  if (parameter.is_opaque) return Mismatch::kOpaque;
  return parameter.is_pointer ? std::nullopt : std::optional(Mismatch::kNotAPointer);
}

}  // namespace

std::optional<Mismatch> check_array(const Parameter& parameter, DType type, Index elements) {
  if (const auto mismatch = check_pointer(parameter)) return mismatch;
  if (!parameter.points_to(type)) return Mismatch::kElementType;
  if (elements % static_cast<Index>(parameter.vector_width(type)) != 0) return Mismatch::kVectorLength;
  return std::nullopt;
}

std::optional<Mismatch> check_records(const Parameter& parameter, std::size_t record_bytes) {
  if (const auto mismatch = check_pointer(parameter)) return mismatch;
  if (parameter.bytes != 0 && (parameter.type || parameter.bytes != record_bytes)) return Mismatch::kRecordSize;
  return std::nullopt;
}

std::optional<Mismatch> check_number(const Parameter& parameter) {
  if (parameter.is_opaque) return Mismatch::kOpaque;
  if (!parameter.is_pointer || (parameter.is_const && parameter.type && parameter.bytes == size_of(*parameter.type)))
    return std::nullopt;
  return Mismatch::kNotANumber;
}

std::optional<Mismatch> check_stream(const Parameter& parameter) {
  return parameter.is_pointer ? std::nullopt : std::optional(Mismatch::kNotAPointer);
}

// cuComplex is float2.
DType number_type_of(const Parameter& parameter) {
  const bool is_pair = !parameter.is_pointer && parameter.bytes == 2 * size_of(checked(parameter.type));
  return is_pair ? checked(find_dtype(Kind::kComplex, parameter.bytes)) : checked(parameter.type);
}

}  // namespace ferry::detail
