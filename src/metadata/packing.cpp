#include "metadata/packing.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include "core/checked.hpp"
#include "core/error.hpp"
#include "core/promotion.hpp"

namespace ferry::detail {
namespace {

long double exact(const Number& number) {
  return std::visit([](auto value) { return static_cast<long double>(value); }, number);
}

// CDL and C end a number with a letter for its type.
std::optional<Number> number_in_attribute(std::string_view word) {
  if (const auto number = parse_number(word)) return number;
  return parse_number(word.substr(0, word.find_last_not_of("bBsSlLuUfFdD") + 1));
}

class PackingReader {
 public:
  explicit PackingReader(const OpenedDataset& dataset) : dataset_(dataset), stored_(dataset.source->info().type) {
    packing_.raw = packing_.result = stored_;
    read_scaling();
    if (!dataset.padding.empty() &&
        (stored_ == DType::kBool || is_complex(stored_) || !dataset.source->info().record.empty()))
      packing_.refusal = "no mark for its padding: " + dataset.padding;
    if (stored_ == DType::kBool || !dataset.source->info().record.empty()) {
      if (packing_.is_scaled()) packing_.refusal = join(packing_.coding) + ", since the values are not numbers";
      return;
    }
    read_unsigned();
    read_missing();
    read_range();
    if (is_complex(stored_)) {
      if (!packing_.limits.empty()) packing_.refusal = join(packing_.limits) + ", since complex numbers have no order";
      if (packing_.is_scaled() || packing_.has_marks()) packing_.corrections.insert(Correction::kUnpackingRules);
      return;
    }
    read_default_fill();
    if (!packing_.is_scaled() && !packing_.has_marks()) {
      if (scaling_ != nullptr) packing_.corrections.insert(Correction::kUnpackingRules);
      return;
    }
    choose_result();
  }

  [[nodiscard]] const Packing& packing() const { return packing_; }

 private:
  [[nodiscard]] const Attribute* find(std::string_view name) const { return find_attribute(dataset_.attributes, name); }

  [[nodiscard]] bool is_unreadable(const std::string& name) const {
    return std::ranges::count(dataset_.unreadable_attributes, name) > 0;
  }

  void leave_out(const std::string& name, const std::string& cause) {
    packing_.warnings.push_back(fmt::format("its attribute {} marks nothing, because {}", name, cause));
  }

  // Text counts if it is numbers.
  std::vector<Number> numbers_in(const std::string& name) {
    if (is_unreadable(name) && is_complex(stored_)) {
      packing_.refusal = name + ", which holds no real number";
    } else if (is_unreadable(name)) {
      leave_out(name, "it holds no number");
    }
    const Attribute* attribute = find(name);
    if (attribute == nullptr) return {};
    std::vector<Number> numbers = attribute->numbers;
    const std::string text = join(attribute->texts);
    const Strings words = split(text, ", \t[]()");
    for (const std::string& word : words) {
      if (const auto number = number_in_attribute(word)) numbers.push_back(*number);
      if (!parse_number(word) && number_in_attribute(word)) packing_.corrections.insert(Correction::kUnpackingRules);
    }
    if (attribute->texts.empty() || (!words.empty() && numbers.size() == words.size())) return numbers;
    if (text.find_first_of("0123456789") == std::string::npos) {
      leave_out(name, fmt::format("'{}' is no number", text));
    } else {
      packing_.refusal = fmt::format("{}='{}', which is not just numbers", name, text);
    }
    return {};
  }

  // It may be of another type, and under _Unsigned may be written with or without the sign.
  [[nodiscard]] std::optional<long double> as_raw(const Number& number) const {
    const auto element = to_element(number, stored_) ? to_element(number, stored_) : to_element(number, packing_.raw);
    return element ? std::optional(exact(to_number(*element, packing_.raw))) : std::nullopt;
  }

  // The raw values, perhaps between integers, that unpack to `number` but for rounding.
  [[nodiscard]] std::pair<long double, long double> packed(const Number& number, DType type) const {
    const long double value = exact(number);
    const long double raw = (value - packing_.offset) / packing_.scale;
    if (!std::isfinite(raw)) return {raw, raw};
    const long double rounding = type == DType::kFloat32 || scaling_->type == DType::kFloat32 ? 0x1p-23L : 0x1p-51L;
    long double slack = rounding * (std::abs(value) + std::abs(packing_.offset)) / std::abs(packing_.scale);
    if (is_integer(stored_)) slack = std::min(slack, 0.25L);
    return {raw - slack, raw + slack};
  }

  void read_unsigned() {
    const Attribute* attribute = find("_Unsigned");
    if (kind_of(stored_) != Kind::kSigned || (attribute == nullptr && !is_unreadable("_Unsigned"))) return;
    const std::string text = attribute == nullptr ? "" : lower_case(trim(join(attribute->texts)));
    if (text == "true") {
      packing_.result = packing_.raw = checked(find_dtype(Kind::kUnsigned, size_of(stored_)));
      packing_.coding.emplace_back("_Unsigned=true");
    } else if (text != "false") {
      packing_.refusal = "_Unsigned, which is neither 'true' nor 'false'";
    }
  }

  void read_scaling() {
    for (const auto& [name, value, neutral] :
         {std::tuple{"scale_factor", &packing_.scale, 1.0}, {"add_offset", &packing_.offset, 0.0}}) {
      if (is_unreadable(name)) packing_.refusal = fmt::format("{}, which holds no number", name);
      const Attribute* attribute = find(name);
      if (attribute == nullptr) continue;
      const std::vector<Number>& numbers = attribute->numbers;
      if (numbers.empty()) {
        packing_.refusal =
            packing_.coding.emplace_back(fmt::format("{}='{}'", name, join(attribute->texts))) + ", which is text";
        continue;
      }
      if (std::adjacent_find(numbers.begin(), numbers.end(), std::not_equal_to()) != numbers.end())
        packing_.refusal = fmt::format("{}, which has {} different values", name, numbers.size());
      *value = to_double(numbers[0]);
      if (scaling_ == nullptr) scaling_ = attribute;
      is_scaling_precise_ = is_scaling_precise_ || attribute->type != DType::kFloat32;
      if (*value != neutral) packing_.coding.push_back(fmt::format("{}={}", name, *value));
    }
  }

  // A mark that no raw value equals may have the other signedness, or be in unpacked units.
  [[nodiscard]] std::optional<long double> as_raw_otherwise(const Number& number, DType type) const {
    if (!is_integer(stored_)) return std::nullopt;
    if (const auto bits = to_element(number, type); bits && is_integer(type) && size_of(type) == size_of(stored_))
      return exact(to_number(*bits, packing_.raw));
    if (!packing_.is_scaled()) return std::nullopt;
    const auto [low, high] = packed(number, type);
    const Number whole = static_cast<double>(std::ceil(low));
    return exact(whole) <= high && to_element(whole, packing_.raw) ? std::optional(exact(whole)) : std::nullopt;
  }

  void read_missing() {
    for (const std::string name : {"_FillValue", "missing_value"}) {
      for (const Number& number : numbers_in(name)) {
        if (std::isnan(to_double(number))) continue;
        const auto raw = as_raw(number) ? as_raw(number) : as_raw_otherwise(number, find(name)->type);
        if (!raw) {
          leave_out(name, fmt::format("no {} is {}", name_of(packing_.raw), to_string(number)));
          continue;
        }
        packing_.missing.push_back(*raw);
        packing_.coding.push_back(fmt::format("{}={}", name, to_string(number)));
        if (!find(name)->texts.empty()) packing_.corrections.insert(Correction::kMissingValues);
        if (!as_raw(number)) packing_.corrections.insert(Correction::kUnpackingRules);
      }
    }
  }

  void read_range() {
    const bool has_range = read_limits("valid_range", {true, false});
    const std::pair range(packing_.least, packing_.most);
    read_limits("valid_min", {true});
    read_limits("valid_max", {false});
    if (has_range && range != std::pair(packing_.least, packing_.most))
      packing_.refusal = join(packing_.limits) + ", which contradict each other";
    if (packing_.least > packing_.most) packing_.refusal = join(packing_.limits) + ", which leaves no value valid";
    // A range that holds every value leaves integers as they are.
    const auto bits = static_cast<int>(8 * size_of(stored_));
    const long double lowest = is_inexact(stored_)                      ? -HUGE_VALL
                               : kind_of(packing_.raw) == Kind::kSigned ? -std::ldexp(1.0L, bits - 1)
                                                                        : 0;
    const long double highest = is_inexact(stored_) ? INFINITY : lowest + std::ldexp(1.0L, bits) - 1;
    if (!(packing_.least > lowest || packing_.most < highest)) return packing_.limits.clear();
    packing_.corrections.insert(Correction::kMissingValues);
  }

  // CF wants limits in packed units. Some files give them unpacked, which shows in their type, or as no raw value is
  // equal.
  [[nodiscard]] bool is_in_unpacked_units(const Attribute& limit, const std::vector<Number>& numbers) const {
    if (!packing_.is_scaled()) return false;
    if (limit.texts.empty() && limit.type == scaling_->type && limit.type != stored_ && limit.type != packing_.raw)
      return true;
    return is_integer(stored_) && std::ranges::any_of(numbers, [&](const Number& number) {
             return std::holds_alternative<double>(number) && std::isfinite(to_double(number)) && !as_raw(number);
           });
  }

  bool read_limits(const std::string& name, const std::vector<bool>& are_lower) {
    const std::vector<Number> numbers = numbers_in(name);
    if (numbers.empty()) return false;
    if (numbers.size() != are_lower.size()) {
      packing_.refusal =
          fmt::format("{}, which has {} and needs {}", name, counted(std::ssize(numbers), "value"), are_lower.size());
      return false;
    }
    const bool is_unpacked = is_in_unpacked_units(*find(name), numbers);
    if (is_unpacked) packing_.corrections.insert(Correction::kUnpackingRules);
    Strings texts;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const bool is_lower = are_lower[i] != (is_unpacked && packing_.scale < 0);
      const long double raw = as_raw(numbers[i]).value_or(exact(numbers[i]));
      const auto [low, high] = is_unpacked ? packed(numbers[i], find(name)->type) : std::pair(raw, raw);
      if (!std::isnan(raw)) (is_lower ? packing_.least : packing_.most) = is_lower ? low : high;
      texts.push_back(to_string(numbers[i]));
    }
    packing_.limits.push_back(name + "=" + join(texts, ":"));
    return true;
  }

  // It turns integers into floats only where some are known to be missing: beyond the end of a short variable.
  void read_default_fill() {
    if (dataset_.default_fill && (is_inexact(stored_) || scaling_ != nullptr || packing_.has_marks())) {
      packing_.missing.push_back(exact(to_number(*dataset_.default_fill, packing_.raw)));
      packing_.corrections.insert(Correction::kMissingValues);
    }
    if (dataset_.padding.empty()) return;
    const long double pad = exact(to_number(dataset_.pad, packing_.raw));
    if (std::isnan(pad) || std::ranges::count(packing_.missing, pad) > 0) return;
    packing_.missing.push_back(pad);
    packing_.corrections.insert(Correction::kUnpackingRules);
  }

  // As in xarray: float32 where the data and the attributes are no more precise than that.
  void choose_result() {
    if (is_inexact(stored_) && !packing_.is_scaled()) {
      if (is_scaling_precise_ || stored_ == DType::kFloat16) packing_.corrections.insert(Correction::kUnpackingRules);
      return;
    }
    const bool needs_double = is_scaling_precise_ || size_of(stored_) > (is_inexact(stored_) ? 4 : 2);
    packing_.result = needs_double ? DType::kFloat64 : DType::kFloat32;
    if (is_integer(stored_) && size_of(stored_) == 8 && !packing_.is_scaled())
      packing_.corrections.insert(Correction::kUnpackingRules);
  }

  const OpenedDataset& dataset_;
  DType stored_;
  Packing packing_;
  const Attribute* scaling_ = nullptr;  // `scale_factor`, or else `add_offset`.
  bool is_scaling_precise_ = false;
};

}  // namespace

bool Packing::is_missing(const Element& element) const {
  const long double value = exact(to_number(element, raw));
  return is_inexact(result) && (std::isnan(value) || value < least || value > most || is_mark(element));
}

bool Packing::is_mark(const Element& element) const {
  return std::ranges::count(missing, exact(to_number(element, raw))) > 0;
}

Packing packing_of(const OpenedDataset& dataset) { return PackingReader(dataset).packing(); }

}  // namespace ferry::detail
