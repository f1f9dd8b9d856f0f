#include "io/recipe.hpp"

#include "core/error.hpp"
#include "io/absent.hpp"
#include "io/format.hpp"

namespace ferry::detail {

Recipe Source::recipe() const { fail("only what is read from files has a recipe"); }

SourcePtr source_from(const Recipe& recipe) {
  if (recipe.kind == Recipe::Kind::kStored)
    return (*std::ranges::find(formats(), recipe.stored.format, &Format::name))->reopen(recipe.info, recipe.stored);
  if (recipe.kind == Recipe::Kind::kSelection) return selected(source_from(recipe.parts[0]), recipe.picks[0]);
  if (recipe.kind == Recipe::Kind::kAbsent) return absent(recipe.info, recipe.absence);
  std::vector<Piece> pieces;
  pieces.reserve(recipe.parts.size());
  for (std::size_t i = 0; i < recipe.parts.size(); ++i)
    pieces.push_back({source_from(recipe.parts[i]), recipe.picks[i]});
  return mosaic(recipe.info.shape, recipe.info.type, std::move(pieces), recipe.fill);
}

}  // namespace ferry::detail
