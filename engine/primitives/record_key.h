#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/data/layout.h"
#include "engine/primitives/key_codec.h"

namespace penstock::engine {

// What a record keeps of its key: only what the resident key does not say. That is nothing for most
// integers, a flag for a nullable BIGINT, and the columns themselves for a hashed key. Immutable.
class RecordKey {
 public:
  RecordKey() = default;
  // Adds its fields to `layout`, which has none yet.
  RecordKey(KeyCodec codec, Layout& layout);

  // Into consecutive records. `columns` start with the key's.
  void Store(Columns columns, std::span<const uint32_t> rows, std::byte* first, size_t stride,
             TextArena& texts) const;
  // The key's columns, of at most kBatchRows pairs that have their resident keys.
  void Load(std::span<const Pair> pairs, std::span<Vector> out) const;
  // Of the rows whose resident key is that of records[row], lists those whose key is not, in any
  // order. Returns how many. Unless `all_found`, a record may be null, and is passed over.
  size_t FindCollisions(Columns columns, std::span<std::byte* const> records, bool all_found,
                        uint32_t* rows) const;

  const KeyCodec& codec() const { return codec_; }
  // Two records with one resident key have one key if they agree in these.
  const std::vector<Field>& fields() const { return fields_; }
  size_t bytes() const { return bytes_; }

 private:
  bool is_null_flag() const { return !keeps_columns_ && !fields_.empty(); }

  KeyCodec codec_;
  bool keeps_columns_ = false;
  std::vector<Field> fields_;
  size_t bytes_ = 0;
};

}  // namespace penstock::engine
