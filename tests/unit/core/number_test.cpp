#include "core/number.hpp"
#include "core/checked.hpp"

#include <boost/test/unit_test.hpp>
#include <cmath>

#include "core/half.hpp"

namespace ferry::detail {

BOOST_AUTO_TEST_CASE(numbers_are_read_as_people_mean_them) {
  for (const auto& [text, expected] : {std::pair{"010", "10"},
                                       {"-0x1f", "-31"},
                                       {"1e-6", "1e-06"},
                                       {"+.5", "0.5"},
                                       {"18446744073709551615", "18446744073709551615"},
                                       {"-.inf", "-inf"},
                                       {"true", "1"}}) {
    BOOST_TEST(to_string(checked(parse_number(text))) == expected);
  }
  for (const char* text : {"", "n", "y", "1,5", "1.2.3", "--1", "0x", "1 "}) BOOST_TEST(!parse_number(text), text);
}

BOOST_AUTO_TEST_CASE(a_number_fits_a_type_only_if_it_keeps_its_value) {
  BOOST_TEST(to_element(Integer{2147483647}, DType::kInt32).has_value());
  BOOST_TEST(!to_element(Integer{2147483648}, DType::kInt32));
  BOOST_TEST(!to_element(Integer{-1}, DType::kUint64));
  BOOST_TEST(to_element(1e9, DType::kInt32).has_value());
  BOOST_TEST(!to_element(2.5, DType::kInt32));
  BOOST_TEST(!to_element(1e39, DType::kFloat32));
  BOOST_TEST(!to_element(70000.0, DType::kFloat16));
  BOOST_TEST(to_element(INFINITY, DType::kFloat32).has_value());
}

BOOST_AUTO_TEST_CASE(every_half_has_the_value_that_ieee_754_defines_and_ties_round_to_even) {
  for (unsigned short bits = 0; bits < 0x7c00; ++bits) {
    const int exponent = bits / 1024;
    const double value = exponent == 0 ? std::ldexp(bits, -24) : std::ldexp(1024 + (bits % 1024), exponent - 25);
    BOOST_REQUIRE_EQUAL(half_to_float(bits), value);
    BOOST_REQUIRE_EQUAL(half_from_double(-value), bits + 0x8000);
    const double tie = value + std::ldexp(1, std::max(exponent, 1) - 26);
    BOOST_REQUIRE_EQUAL(half_from_double(tie), bits + (bits % 2));
    BOOST_REQUIRE_EQUAL(half_from_double(std::nextafter(tie, 1e9)), bits + 1);
  }
  BOOST_TEST(std::isinf(half_to_float(0x7c00)));
  BOOST_TEST(std::isnan(half_to_float(half_from_double(NAN))));
}

}  // namespace ferry::detail
