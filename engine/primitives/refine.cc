#include "engine/primitives/refine.h"

#include <algorithm>

#include "engine/primitives/grouping.h"
#include "engine/primitives/maintenance.h"
#include "engine/primitives/record_value.h"

namespace penstock::engine {
namespace {

template <typename T>
int Compare(const T& a, const T& b) {
  if constexpr (std::is_same_v<T, double>) {
    return Compare(OrderedBits(CanonicalReal(a)), OrderedBits(CanonicalReal(b)));
  } else {
    return a < b ? -1 : b < a ? 1 : 0;
  }
}

int CompareRecords(std::span<const OrderKey> keys, const Pair& a, const Pair& b) {
  for (const OrderKey& key : keys) {
    if (const int order = CompareField(key, a.record, b.record); order != 0) return order;
  }
  return 0;
}

// A quick way to see that there is no collision, for most keys that have no long string.
bool NeighboursHaveSameBytes(std::span<const Pair> pairs, size_t bytes) {
  if (bytes < sizeof(uint64_t)) return false;
  const size_t count = pairs.size();
  uint64_t differences = 0;
  // Two words in each pass, which at the end overlap those before.
  for (size_t next = 0; next < bytes && differences == 0; next += 2 * sizeof(uint64_t)) {
    const size_t first = std::min(next, bytes - sizeof(uint64_t));
    const size_t second = std::min(next + sizeof(uint64_t), bytes - sizeof(uint64_t));
    uint64_t before[3] = {~pairs[0].key};
    for (size_t i = 0; i < count; ++i) {
      const uint64_t words[3] = {pairs[i].key, LoadUnaligned<uint64_t>(pairs[i].record + first),
                                 LoadUnaligned<uint64_t>(pairs[i].record + second)};
      differences |= ((words[1] ^ before[1]) | (words[2] ^ before[2])) & -uint64_t{words[0] == before[0]};
      std::copy_n(words, 3, before);
    }
  }
  return differences == 0;
}

// Whether some record differs from the one before it, although their resident keys are equal.
bool HasCollision(std::span<const Pair> pairs, const RecordKey& key) {
  if (NeighboursHaveSameBytes(pairs, key.bytes())) return false;
  return std::any_of(key.fields().begin(), key.fields().end(), [&](const Field& field) {
    return WithReader(field, [&]<typename T>(T, auto read) {
      for (size_t i = 1; i < pairs.size(); ++i) {
        // Long strings stay in the order in which they came, so each is a cache miss.
        if constexpr (std::is_same_v<T, Text>) {
          if (const std::byte* ahead = pairs[std::min(i + Text::kPrefetchAhead, pairs.size() - 1)].record;
              !field.IsNull(ahead))
            read(ahead).Prefetch();
        }
        if (pairs[i].key != pairs[i - 1].key || !key.codec().IsAmbiguous(pairs[i].key)) continue;
        const std::byte* a = pairs[i - 1].record;
        const std::byte* b = pairs[i].record;
        if (field.IsNull(a) != field.IsNull(b) || (!field.IsNull(a) && !SameKey(read(a), read(b))))
          return true;
      }
      return false;
    });
  });
}

void SplitCollisions(Groups& groups, const RecordKey& key, Workspace& workspace) {
  std::vector<OrderKey> order;
  order.reserve(key.fields().size());
  for (const Field& field : key.fields()) order.push_back({field});
  std::vector<uint32_t> starts;
  for (size_t group = 0; group < groups.size(); ++group) {
    starts.push_back(groups.starts[group]);
    const std::span<Pair> pairs = groups[group];
    if (!HasCollision(pairs, key)) continue;
    const uint64_t resident = pairs[0].key;
    Refine(pairs, order, workspace);
    for (uint32_t i = 0; i < pairs.size(); ++i) {
      pairs[i].key = resident;
      if (i > 0 && CompareRecords(order, pairs[i - 1], pairs[i]) != 0)
        starts.push_back(groups.starts[group] + i);
    }
  }
  starts.push_back(groups.starts.back());
  groups.starts = std::move(starts);
}

}  // namespace

int CompareField(const OrderKey& key, const std::byte* record, const std::byte* other_record) {
  const bool null = key.field.IsNull(record);
  const bool other_null = key.field.IsNull(other_record);
  if (null || other_null) return null == other_null ? 0 : null == key.nulls_first ? -1 : 1;
  const int order =
      WithReader(key.field, [&](auto, auto read) { return Compare(read(record), read(other_record)); });
  return key.descending ? -order : order;
}

void Refine(std::span<Pair> pairs, std::span<const OrderKey> keys, Workspace& workspace, size_t needed) {
  if (pairs.size() < 2 || keys.empty() || needed == 0) return;
  const OrderKey& key = keys[0];
  const auto needed_from = [&](const Pair* first) {
    return needed - std::min<size_t>(needed, first - pairs.data());
  };

  std::span<Pair> values = pairs;
  if (key.field.nullable()) {
    const auto comes_first = [&](const Pair& pair) {
      return key.field.IsNull(pair.record) == key.nulls_first;
    };
    const auto middle = std::partition(pairs.begin(), pairs.end(), comes_first);
    std::span<Pair> nulls(pairs.begin(), middle);
    values = {middle, pairs.end()};
    if (!key.nulls_first) std::swap(nulls, values);
    Refine(nulls, keys.subspan(1), workspace, needed_from(nulls.data()));
  }

  const bool exact = KeySwap(values, key.field, key.descending);
  Sort(values, workspace);
  if (exact && keys.size() == 1) return;
  for (size_t first = 0, end = 0; first < values.size() && needed_from(&values[first]) > 0; first = end) {
    for (end = first + 1; end < values.size() && values[end].key == values[first].key;) ++end;
    const std::span<Pair> tied = values.subspan(first, end - first);
    if (exact) {
      Refine(tied, keys.subspan(1), workspace, needed_from(tied.data()));
    } else {
      std::sort(tied.begin(), tied.end(),
                [&](const Pair& a, const Pair& b) { return CompareRecords(keys, a, b) < 0; });
    }
  }
}

Groups FindGroups(Kpa sorted, const RecordKey& key, Workspace& workspace) {
  if (sorted.size() > UINT32_MAX) throw Error("one partition of a window has more than 4 billion rows");
  Groups groups{std::move(sorted)};
  const std::span<const Pair> pairs = groups.kpa.pairs();
  if (pairs.empty()) return groups;
  // Branch-free: every index is written, and kept only if a group starts there.
  groups.starts.resize(pairs.size() + 1);
  uint32_t* const starts = groups.starts.data();
  size_t count = 1;
  const size_t size = pairs.size();
#pragma GCC unroll 4
  for (size_t i = 1; i < size; ++i) {
    starts[count] = static_cast<uint32_t>(i);
    count += pairs[i].key != pairs[i - 1].key;
  }
  starts[count] = static_cast<uint32_t>(pairs.size());
  groups.starts.resize(count + 1);
  if (key.codec().exact()) return groups;

  for (size_t group = 0; group < count && !groups.any_ambiguous; ++group) {
    groups.any_ambiguous = key.codec().IsAmbiguous(groups.first(group).key);
  }
  if (groups.any_ambiguous && HasCollision(pairs, key)) SplitCollisions(groups, key, workspace);
  return groups;
}

}  // namespace penstock::engine
