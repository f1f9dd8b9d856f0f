#pragma once

#include "store/bindings.hpp"
#include "store/cached_source.hpp"
#include "store/card_space.hpp"

namespace ferry::detail {

/// Makes and drops a plan's caches, and puts each in the place of the contents that it copies. All ranks use it
/// together.
class ArrayCaches {
 public:
  /// It borrows all four. `contents` are the first ones now.
  ArrayCaches(const Program& program, const Session& session, CardSpace& space, std::vector<SourcePtr>& contents);

  /// The program has become its job's next segment, and the contents are its first ones. Caches of inputs stay.
  void begin_segment();

  /// What `open` would like on the card.
  [[nodiscard]] std::size_t wanted_bytes(const Pass& pass) const;
  /// Makes those of the pass's that are not there, as far as they have room, and loads all that it does not load
  /// itself.
  void open(const Pass& pass);
  void drop(ArrayId id, bool is_of_version);
  /// Drops the one that takes most of the card, for good. False if none takes any.
  bool evict();

  /// Whether the array's present contents are a cache.
  [[nodiscard]] bool stands_for(ArrayId id) const;
  /// The arrays whose contents it has replaced since the last call.
  std::set<ArrayId> take_changed() { return std::exchange(changed_, {}); }

 private:
  using Key = std::pair<ArrayId, bool>;
  struct Entry {
    ArrayCache plan;
    SourcePtr origin;
    std::shared_ptr<CachedSource> source;  ///< Null if it has found no room.
  };

  /// Null if no array has those contents now.
  [[nodiscard]] SourcePtr origin_of(const ArrayCache& cache) const;
  [[nodiscard]] std::vector<ArrayId> with_aliases(ArrayId id) const;
  void replace(ArrayId id, const SourcePtr& old, const SourcePtr& by);
  void make(Entry& entry, const Pass& pass);
  void load_all(CachedSource& source, const Pass& pass) const;

  const Program& program_;
  const Session& session_;
  CardSpace& space_;
  std::vector<SourcePtr>& contents_;
  std::vector<SourcePtr> first_contents_;
  std::multimap<ArrayId, ArrayId> aliases_;
  std::map<Key, Entry> entries_;
  std::set<ArrayId> changed_;
};

}  // namespace ferry::detail
