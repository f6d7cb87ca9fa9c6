#include "engine/primitives/record_key.h"

#include <algorithm>

#include "engine/data/fields.h"
#include "engine/primitives/record_value.h"

namespace penstock::engine {
namespace {

// Nearly always so, and quick to see, but for long strings and the types that records hold narrower.
template <typename T>
bool HaveSameBytes(const Field& field, const T* values, std::span<std::byte* const> records) {
  if constexpr (sizeof(T) % sizeof(uint64_t) == 0) {
    if (field.width != sizeof(T)) return false;
    const size_t count = records.size();
    const size_t offset = field.offset;
    const bool nullable = field.nullable();
    uint64_t differences = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) {
      const std::byte* stored = records[i] + offset;
      for (size_t word = 0; word < sizeof(T); word += sizeof(uint64_t)) {
        differences |= LoadUnaligned<uint64_t>(stored + word) ^
                       LoadUnaligned<uint64_t>(reinterpret_cast<const std::byte*>(values + i) + word);
      }
      if (nullable) differences |= static_cast<uint64_t>(stored[sizeof(T)]);
    }
    return differences == 0;
  }
  return false;
}

bool HaveSameTexts(const Field& field, const Text* values, std::span<std::byte* const> records) {
  const auto stored = [&, offset = field.offset](size_t i) {
    return LoadUnaligned<Text>(records[i] + offset);
  };
  constexpr size_t kAhead = Text::kPrefetchAhead;
  bool same = true;
  for (size_t ahead = 0; ahead < records.size() + kAhead; ++ahead) {
    if (ahead < records.size()) stored(ahead).Prefetch();
    if (ahead < kAhead) continue;
    const size_t i = ahead - kAhead;
    same &= stored(i) == values[i] && !field.IsNull(records[i]);
  }
  return same;
}

}  // namespace

RecordKey::RecordKey(KeyCodec codec, Layout& layout)
    : codec_(std::move(codec)), keeps_columns_(!codec_.reversible()) {
  PENSTOCK_CHECK(layout.stride == 0);
  if (keeps_columns_) {
    for (const KeyCodec::Part& part : codec_.parts()) layout.Add(part.type, part.nullable);
  } else if (!codec_.exact()) {
    layout.Add(Type::kBoolean, false);
  }
  fields_ = layout.fields;
  bytes_ = layout.stride;
}

void RecordKey::Store(Columns columns, std::span<const uint32_t> rows, std::byte* first, size_t stride,
                      TextArena& texts) const {
  if (!is_null_flag()) {
    for (size_t c = 0; c < fields_.size(); ++c)
      StoreField(fields_[c], *columns[c], rows, first, stride, texts);
  } else if (columns[0]->may_have_nulls()) {
    const uint8_t* nulls = columns[0]->nulls();
    for (size_t i = 0; i < rows.size(); ++i) first[i * stride] = std::byte{nulls[rows[i]]};
  } else {
    const size_t count = rows.size();
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) first[i * stride] = std::byte{0};
  }
}

void RecordKey::Load(std::span<const Pair> pairs, std::span<Vector> out) const {
  if (keeps_columns_) {
    for (size_t c = 0; c < fields_.size(); ++c) LoadField(fields_[c], pairs, out[c]);
    return;
  }
  codec_.Decode(pairs, out);
  if (!is_null_flag()) return;
  const int64_t* values = out[0].values<int64_t>();
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (values[i] == KeyCodec::kNullStandIn && *pairs[i].record != std::byte{0}) out[0].SetNull(i);
  }
}

size_t RecordKey::FindCollisions(Columns columns, std::span<std::byte* const> records, bool all_found,
                                 uint32_t* rows) const {
  size_t count = 0;
  uint8_t listed[kBatchRows] = {};
  const auto list_if = [&](auto differs) {
    for (uint32_t i = 0; i < records.size(); ++i) {
      if (records[i] != nullptr && differs(i) && std::exchange(listed[i], 1) == 0) [[unlikely]] {
        rows[count++] = i;
      }
    }
  };
  for (size_t c = 0; c < fields_.size(); ++c) {
    const Field field = fields_[c];
    const uint8_t* nulls = columns[c]->nulls();
    if (is_null_flag()) {
      list_if([=](size_t i) { return *records[i] != std::byte{nulls[i]}; });
      break;
    }
    WithReader(field, [&]<typename T>(T, auto read) {
      const T* values = columns[c]->values<T>();
      if (all_found && !columns[c]->may_have_nulls()) {
        if constexpr (std::is_same_v<T, Text>) {
          if ((values[0].is_inline() && HaveSameBytes(field, values, records)) ||
              HaveSameTexts(field, values, records))
            return;
        } else if (HaveSameBytes(field, values, records)) {
          return;
        }
      }
      if (!field.nullable()) return list_if([=](size_t i) { return !SameKey(values[i], read(records[i])); });
      list_if([=](size_t i) {
        return records[i][field.null_offset] != std::byte{nulls[i]} ||
               (nulls[i] == 0 && !SameKey(values[i], read(records[i])));
      });
    });
  }
  return count;
}

}  // namespace penstock::engine
