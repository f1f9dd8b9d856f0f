#include "ops/reducers.hpp"

#include <cstring>

#include "ops/shared_code.hpp"

namespace ferry::detail::ops {
namespace {

// The type that generated code would use.
template <class T>
struct Computed {
  using Type = T;
};
template <>
struct Computed<Half> {
  using Type = float;
};
template <class Real>
struct Computed<std::complex<Real>> {
  using Type = fx::Complex<Real>;
};

template <template <class> class Code, bool kTakesComplex>
Reducer plain_reducer(const std::string& name, const std::string& struct_name, Opcode opcode) {
  const auto identity = [](DType type) {
    Element element;
    with_type(type, [&]<class T>(T value) {
      if constexpr (!kIsComplex<T>) {
        value = detail::cast<T>(Code<typename Computed<T>::Type>::identity());
      } else if constexpr (kTakesComplex) {
        value = Code<typename T::value_type>::identity();
      }
      std::memcpy(element.bytes.data(), &value, sizeof value);
    });
    return element;
  };
  const auto merge = [](DType type, std::byte* to, const std::byte* from, std::size_t bytes) {
    with_type(type, [&]<class T>(T) {
      using Value = typename Computed<T>::Type;
      const auto merge_all = [&]<class Stored>(Stored, auto both) {
        auto* totals = reinterpret_cast<Stored*>(to);
        std::transform(totals, totals + (bytes / sizeof(T)), reinterpret_cast<const Stored*>(from), totals, both);
      };
      if constexpr (std::is_same_v<T, Half>) {
        merge_all(T{}, [](T a, T b) {
          return detail::cast<T>(Code<Value>::merge(detail::cast<Value>(a), detail::cast<Value>(b)));
        });
      } else if constexpr (kTakesComplex || !kIsComplex<T>) {
        merge_all(Value{}, [](Value a, Value b) { return Code<Value>::merge(a, b); });
      }
    });
  };
  return {.name = name,
          .is_exact = !kTakesComplex,
          .struct_name = struct_name,
          .identity = identity,
          .merge = merge,
          .opcode = opcode};
}

}  // namespace

const Reducer& sum_reducer() {
  static const Reducer reducer = plain_reducer<fx::Sum, true>("sum", "fx::Sum", Opcode::kAdd);
  return reducer;
}

const Reducer& product_reducer() {
  static const Reducer reducer = plain_reducer<fx::Product, true>("product", "fx::Product", Opcode::kMultiply);
  return reducer;
}

const Reducer& min_reducer() {
  static const Reducer reducer = plain_reducer<fx::Min, false>("min", "fx::Min", Opcode::kMinimum);
  return reducer;
}

const Reducer& max_reducer() {
  static const Reducer reducer = plain_reducer<fx::Max, false>("max", "fx::Max", Opcode::kMaximum);
  return reducer;
}

const Reducer& first_nonzero_reducer() {
  static const Reducer reducer = plain_reducer<fx::FirstNonzero, false>("check", "fx::FirstNonzero", Opcode::kOther);
  return reducer;
}

const Reducer& reducer_for(ReduceOp op) {
  return op == ReduceOp::kSum ? sum_reducer() : op == ReduceOp::kMin ? min_reducer() : max_reducer();
}

}  // namespace ferry::detail::ops
