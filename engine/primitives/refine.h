#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/primitives/key_codec.h"
#include "engine/primitives/kpa.h"

// Where 64 bits of key are not enough: ordering pairs by what their records hold. This one step
// serves hash collisions, NULLs and secondary order.
namespace penstock::engine {

struct OrderKey {
  Field field;
  bool descending = false;
  bool nulls_first = true;
};

// Negative, zero or positive. The fields may be of different layouts, but have one type.
int CompareFields(const OrderKey& key, const std::byte* record, const Field& other_field,
                  const std::byte* other_record);

// Orders pairs by `keys`, with KeySwap and Sort, and so overwrites their resident keys. Only the
// first `needed` are sure to be in their final places.
void Refine(std::span<Pair> pairs, std::span<const OrderKey> keys, Workspace& workspace,
            size_t needed = SIZE_MAX);

// Pairs in the order of their resident keys, cut into groups whose records have one key. Two groups
// may have one resident key; they are then neighbours.
struct Groups {
  Kpa kpa;
  std::vector<uint32_t> starts = {0};  // And the end of the last.

  size_t size() const { return starts.size() - 1; }
  std::span<Pair> operator[](size_t group) {
    return kpa.pairs().subspan(starts[group], starts[group + 1] - starts[group]);
  }
  std::span<const Pair> operator[](size_t group) const {
    return kpa.pairs().subspan(starts[group], starts[group + 1] - starts[group]);
  }
  const Pair& first(size_t group) const { return kpa.pairs()[starts[group]]; }
};

Groups FindGroups(Kpa sorted, const RecordKey& key, Workspace& workspace);

}  // namespace penstock::engine
