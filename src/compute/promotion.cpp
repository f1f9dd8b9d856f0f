#include "compute/promotion.hpp"

#include <array>

namespace ferry::compute {
namespace {

// Bool, integer, floating point, complex.
int category(DType type) { return type == DType::kBool ? 0 : is_integer(type) ? 1 : is_complex(type) ? 3 : 2; }

DType sized(Kind kind, std::size_t bytes) { return find_dtype(kind, bytes).value(); }

}  // namespace

DType real_type(DType type) { return is_complex(type) ? sized(Kind::kFloat, size_of(type) / 2) : type; }

DType inexact_type(DType type) {
  return is_inexact(type) ? type : sized(Kind::kFloat, std::min<std::size_t>(8, 2 * size_of(type)));
}

DType promote(DType a, DType b) {
  if (category(a) < category(b) || (kind_of(a) == Kind::kUnsigned && kind_of(b) == Kind::kSigned)) std::swap(a, b);
  if (b == DType::kBool) return a;
  if (kind_of(a) == kind_of(b)) return size_of(a) >= size_of(b) ? a : b;
  if (is_integer(a))
    return b == DType::kUint64 ? DType::kFloat64 : sized(Kind::kSigned, std::max(size_of(a), 2 * size_of(b)));
  return sized(kind_of(a), std::max(size_of(a), size_of(inexact_type(b)) * (is_complex(a) ? 2 : 1)));
}

DType common_type(const Graph& graph, const std::vector<TermId>& ids, DType (*widen)(DType)) {
  std::optional<DType> strong;
  std::optional<DType> widened;
  DType weak = DType::kBool;
  for (const TermId id : ids) {
    const DType type = graph[id].type;
    if (graph[id].weak) {
      weak = promote(weak, type);
      continue;
    }
    strong = promote(strong.value_or(type), type);
    const DType wide = widen == nullptr ? type : widen(type);
    widened = promote(widened.value_or(wide), wide);
  }
  if (strong && category(weak) <= category(*strong)) return *widened;
  if (strong && is_complex(weak) && is_inexact(*strong)) return promote(*widened, DType::kComplex64);
  return widen == nullptr ? weak : widen(weak);
}

TermId cast(Graph& graph, TermId id, DType type) {
  const Term term = graph[id];
  if (term.type == type && !term.weak) return id;
  if (term.form == Term::Form::kConstant) {
    if (to_element(term.number, type)) return graph.constant(term.number, type, false, term.literal);
    if (term.weak && is_integer(type) && is_integer(term.type))
      fail("{} does not fit {}", to_string(term.number), name_of(type));
    if (term.weak)
      return cast(graph, graph.constant(to_double(term.number), DType::kFloat64, false, term.literal), type);
  }
  if (type == DType::kFloat16) return graph.apply(type, "fx::to_half({0})", {id});
  return graph.apply(type, fmt::format("fx::to<{}>({{0}})", value_type(type)), {id});
}

std::string value_type(DType type) {
  // In DType's order.
  constexpr std::array kNames{"bool",
                              "int8_t",
                              "int16_t",
                              "int32_t",
                              "int64_t",
                              "uint8_t",
                              "uint16_t",
                              "uint32_t",
                              "uint64_t",
                              "float",
                              "float",
                              "double",
                              "fx::Complex<float>",
                              "fx::Complex<double>"};
  return kNames.at(static_cast<std::size_t>(type));
}

std::string storage_type(DType type) {
  return type == DType::kBool ? "uint8_t" : type == DType::kFloat16 ? "fx::Half" : value_type(type);
}

}  // namespace ferry::compute
