// What a Zarr output records of its parts and their chunks.
#pragma once

#include <nlohmann/json.hpp>
#include "formats/writing/seal.hpp"

namespace ferry::detail::zarr {

/// In each array's folder, where Zarr's readers pass it over.
inline constexpr const char* kSealFile = "ferry.seal";

/// Of an array or a group, from its `zarr.json`.
OutputPart part_of(const nlohmann::json& metadata);
/// A seal is `kSealMark`, and then such a line for each chunk.
std::string seal_line(const std::string& key, std::size_t bytes, Checksum checksum);

/// A store without seals is judged by its arrays' metadata, since ferry writes every chunk.
OutputCondition condition_of_store(const fs::path& store, const std::optional<OutputParts>& recorded,
                                   const ReadingContext& context);

}  // namespace ferry::detail::zarr
