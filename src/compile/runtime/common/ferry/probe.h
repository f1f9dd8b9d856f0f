// Makes the compiler spell out a function's parameters: the mangled name of ferry_signature<FERRY_DESCRIBE(f)> holds
// each one's type and size, whatever typedefs, macros and templates the source uses.
#pragma once

template <class Type, unsigned long long kBytes>
struct ferry_parameter {};
template <class... Parameters>
struct ferry_parameters {};

namespace ferry_probe {

template <class Type, class = void>
struct SizeOf {
  static constexpr unsigned long long kBytes = 0;
};
template <class Type>
struct SizeOf<Type, decltype(void(sizeof(Type[1])))> {
  static constexpr unsigned long long kBytes = sizeof(Type);
};

template <class Type, bool kEnum = __is_enum(Type)>
struct Describe {
  using Result = ferry_parameter<Type, SizeOf<Type>::kBytes>;
};
template <class Type>
struct Describe<Type, true> : Describe<__underlying_type(Type)> {};
template <class Type>
struct Describe<Type*, false> {
  using Result = ferry_parameter<Type*, SizeOf<Type>::kBytes>;
};
template <class Type>
struct Describe<Type&, false> {
  using Result = ferry_parameter<Type&, SizeOf<Type>::kBytes>;
};
template <class Type, decltype(sizeof(0)) kLength>
struct Describe<Type (*)[kLength], false> {
  using Result = ferry_parameter<Type*, sizeof(Type) * kLength>;
};

template <class Returned, class... Types>
ferry_parameters<typename Describe<Types>::Result...> describe(Returned (*)(Types...));

}  // namespace ferry_probe

#define FERRY_DESCRIBE(...) decltype(ferry_probe::describe(&__VA_ARGS__))

#ifdef __CUDACC_RTC__
template <class Parameters>
__global__ void ferry_signature() {}
#else
template <class Parameters>
__attribute__((used)) void ferry_signature() {}
#endif
