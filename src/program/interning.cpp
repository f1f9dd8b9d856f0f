#include "program/interning.hpp"

#include <bit>
#include <utility>

namespace ferry::detail {
namespace {

// Fibonacci hashing: the high bits of the product depend on all bits of the word.
class Hasher {
 public:
  template <class Word>
  void add(Word word) {
    state_ = (std::rotl(state_, 29) ^ static_cast<std::uint64_t>(word)) * 0x9E3779B97F4A7C15U;
  }
  template <class Word>
  void add(const std::vector<Word>& words) {
    add(words.size());
    for (const Word word : words) add(word);
  }
  void add_address(const void* address) { add(reinterpret_cast<std::uintptr_t>(address)); }
  [[nodiscard]] std::uint64_t state() const { return state_; }

 private:
  std::uint64_t state_ = 1;
};

Integer bits_of(const Number& number) {
  const auto* real = std::get_if<double>(&number);
  return real == nullptr ? std::get<Integer>(number) : Integer{std::bit_cast<std::uint64_t>(*real)};
}

}  // namespace

std::uint64_t hash_of(const Term& term) {
  Hasher hasher;
  hasher.add(term.form);
  hasher.add(term.type);
  hasher.add(term.weak);
  hasher.add(term.dims);
  hasher.add(bits_of(term.number));
  hasher.add(term.array);
  for (const auto& dim : term.along) hasher.add(dim.value_or(SIZE_MAX));
  for (const Shift& shift : term.shifts) {
    hasher.add(shift.axis);
    hasher.add(shift.distance);
  }
  hasher.add_address(term.primitive);
  hasher.add(term.operands);
  hasher.add(term.node);
  hasher.add(term.result);
  return hasher.state();
}

std::uint64_t hash_of(const HeavyNode& node) {
  Hasher hasher;
  hasher.add_address(node.primitive);
  hasher.add(node.operands);
  hasher.add(node.attributes.dims);
  hasher.add(node.attributes.into);
  hasher.add(node.attributes.numbers);
  hasher.add(node.attributes.offsets);
  hasher.add_address(node.attributes.reducer);
  return hasher.state();
}

bool operator==(const Term& a, const Term& b) {
  const auto fields = [](const Term& term) {
    return std::tie(term.form, term.type, term.weak, term.dims, term.literal, term.array, term.along, term.shifts,
                    term.picks, term.field, term.primitive, term.operands, term.node, term.result);
  };
  return fields(a) == fields(b) && a.number.index() == b.number.index() && bits_of(a.number) == bits_of(b.number);
}

void InternTable::grow() {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(std::max<std::size_t>(64, 2 * slots_.size())));
  for (const Slot& slot : old) {
    if (slot.position == kEmpty) continue;
    std::size_t i = slot.tag;
    while (slots_[i & (slots_.size() - 1)].position != kEmpty) ++i;
    slots_[i & (slots_.size() - 1)] = slot;
  }
}

}  // namespace ferry::detail
